import numpy as np
import pytest

from inputs.faults import InputError
from teams.analysis.pools import Attempt, Axis, Comparison, Pool
from teams.analysis.report import build
from verifiers.config import Direction

SOLOS = list(range(1, 101))


def test_a_clear_lead_is_said_in_a_sentence(compare):
    answer = build([compare({1: SOLOS, 10: range(101, 111)})]).answer
    assert answer.sentence == (
        "“k10” is clearly ahead of “k1”. At 100 agents, 10 teams of 10 are expected to reach 110 "
        "against 100 for solos; higher is better."
    )
    assert (answer.certainty, answer.leader) == ("clear", "k10")


def test_with_few_teams_it_says_how_many_more_it_takes(compare):
    answer = build([compare({1: [1, 2, 3, 4], 2: [3, 5]})]).answer
    assert answer.certainty == "too_few"
    assert "can't tell" in answer.how_sure
    assert answer.more_teams >= 4


@pytest.mark.parametrize(
    "pools", [{1: []}, {1: [None], 2: [None]}, {1: [1, 2]}, {1: [7] * 6, 2: [7] * 3}]
)
def test_nothing_is_claimed_where_nothing_can_be_compared(compare, pools):
    assert build([compare(pools)]).answer.certainty == "no_comparison"


@pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])
def test_lift_is_over_the_best_of_as_many_solos_and_positive_for_the_better(
    compare, direction, sign
):
    pools = {1: sign * np.array([1, 2, 3, 4, 10]), 2: sign * np.array([7, 9]), 6: [sign * 9]}
    solos, pairs, six = build([compare(pools, direction=direction)]).problems[0].arms
    assert (solos.lift, pairs.lift, six.lift, six.sd) == (None, pytest.approx(2), None, None)
    assert "at least 6 solos" in six.no_lift
    assert pairs.curve[1].marginal_gain == pytest.approx(0.5)
    assert pairs.curve[1].normal_model == pytest.approx(sign * (8 + 2**0.5 * 0.564190))


def test_dollars_can_reverse_the_answer_in_agents(compare):
    priced = compare({1: SOLOS, 10: [93] * 5 + [94] * 5}, dollars={1: 1, 10: 100})
    assert build([priced], budget=10).answer.leader == "k10"
    assert build([priced], axis=Axis.DOLLARS, budget=100).answer.leader == "k1"
    with pytest.raises(InputError, match="no arm has a known spend in tokens"):
        build([priced], axis=Axis.TOKENS)


def test_an_outlier_and_few_teams_are_warned_of(compare):
    warnings = build([compare({1: [1, 2, 3, 2, 1, 50], 2: [1, 2]})]).problems[0].warnings
    assert any("“k1” has one outlier" in each.text for each in warnings)
    assert any("“k2” has only 2 teams" in each.text for each in warnings)


def test_problems_are_scaled_from_their_floor_to_the_best_of_ten_solos(compare):
    solos = list(range(1, 11))
    report = build(
        [
            compare({1: solos, 10: [20]}, name="a"),
            compare({1: [100 + s for s in solos], 10: [111]}, floor=100, name="b"),
            compare(
                {1: [50 - s for s in solos], 10: [45]}, direction="minimize", floor=50, name="c"
            ),
        ]
    )
    alone, teams = report.across.arms
    assert alone.curve[9].mean == pytest.approx(1)
    [point] = teams.curve
    assert (point.mean, point.median) == pytest.approx(((2 + 1.1 + 0.5) / 3, 1.1))
    assert (point.wins, point.compared, teams.wins, alone.wins) == (2, 3, 2, 1)


def test_failures_do_not_hide_an_outlier(compare):
    [problem] = build([compare({1: [50, 51, 49, 50, 52, 48, 110, None, None, None]})]).problems
    assert "has one outlier" in problem.warnings[0].text


def test_one_arm_of_solos_sets_the_scale_whatever_the_order():
    small, large = (Pool(name, 1, [Attempt(score)]) for name, score in (("s", 10), ("x", 20)))
    orders = {"a": [small, large], "b": [large, small]}
    across = build(
        [Comparison(n, Direction.MAXIMIZE, 0, pools) for n, pools in orders.items()]
    ).across
    assert {arm.name: arm.curve[0].mean for arm in across.arms} == {"s": 1, "x": 2}


def test_a_study_past_its_pools_says_that_too_few_teams_ran(compare):
    study = [compare({1: [1, 2], 2: [7, 8]}, name=name) for name in "ab"]
    assert build(study, budget=10).answer.more_teams == 2 * (8 + 3)
