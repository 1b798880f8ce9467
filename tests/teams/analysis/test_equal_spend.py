"""These tests check the comparison of whole repeats with other arms, and its interval's level."""

import itertools

import numpy as np
import pytest

from inputs.faults import InputError
from teams.analysis import intervals, tables
from teams.analysis.intervals import Estimate
from teams.analysis.pools import Attempt, Axis, Comparison, Pool, Repeat, ScheduledPool
from teams.analysis.ranking import Ranking
from teams.analysis.report import build
from tests.support.pools import RELATIONS, SHAPES, difference_coverage
from verifiers.config import Direction


def team(score, hours=1):
    return Attempt(score, {Axis.AGENT_HOURS: hours})


def solos(scores, hours=1):
    return Pool("solo", 1, [team(score, hours) for score in scores])


def schedule(results, hours=2, name="halving"):
    repeats = [Repeat(str(n), [team(result, hours)]) for n, result in enumerate(results)]
    return ScheduledPool(name, "halving at 50%, keeping 50%", 1, repeats)


def report(*scheduled, pools=(), direction=Direction.MAXIMIZE):
    return build([Comparison("p", direction, 0, pools, scheduled=scheduled)])


def test_the_best_of_a_fraction_of_teams_mixes_the_whole_counts_around_it():
    search, values = np.array([1.0, 2, 2, 5, 7]), np.array([3.0, 9, 1, 4, 2])

    def best_of(n):
        subsets = map(list, itertools.combinations(range(5), n))
        return np.mean([values[s][search[s] == search[s].max()].mean() for s in subsets])

    found = Estimate.of_best(Ranking.of(search, values), 2.25)
    assert found.mean == pytest.approx(0.75 * best_of(2) + 0.25 * best_of(3))


@pytest.mark.parametrize("shape", [*SHAPES, *RELATIONS])
def test_the_interval_of_a_difference_holds_its_level(shape):
    assert difference_coverage(shape, 5, 4, 15, 2.5, trials=300) >= 0.9


def test_repeats_that_all_tie_give_no_interval_of_no_width():
    tens, sevens = (Estimate.of_repeats(np.full(5, score)) for score in (10.0, 7.0))
    low, high = intervals.of_difference(tens, sevens)
    assert 0 < low < 3 < high


@pytest.mark.parametrize(("repeats", "failures"), [(5, 300), (20, 50)])
def test_a_lead_is_not_clear_where_the_repeats_may_have_missed_a_failure_by_luck(repeats, failures):
    """Repeats that are just like the rival all succeed 17% and 36% of the time."""
    lucky = Estimate.of_repeats(np.ones(repeats))
    rival = Estimate.of_repeats((np.arange(1_000) >= failures) * 1.0)
    low, _ = intervals.of_difference(lucky, rival)
    assert low < 0


@pytest.mark.parametrize("direction", Direction)
@pytest.mark.parametrize(
    ("results", "median"),
    [
        ([9, 1, 2, 3], (2.5, None, None)),
        ([9, 1, 2, 3, 90], (3, 1, 90)),
        ([4] * 5, (4, 4, 4)),
        (range(1, 21), (10.5, 6, 15)),
    ],
)
def test_the_median_of_repeats_has_the_interval_of_order_statistics(direction, results, median):
    [arm] = report(schedule(results), direction=direction).problems[0].schedules
    assert (arm.median, arm.median_low, arm.median_high) == median


@pytest.mark.parametrize(("direction", "leader"), [("maximize", "halving"), ("minimize", "solo")])
def test_a_lead_beyond_the_interval_is_clear(direction, leader):
    found = report(
        schedule(range(30, 35)), pools=[solos(range(10))], direction=Direction(direction)
    )
    [arm] = found.problems[0].schedules
    assert (found.answer.certainty, found.answer.leader) == ("clear", leader)
    assert arm.mean == 32
    assert (arm.against[0].low > 0) == (leader == "halving")


def test_a_lead_in_search_scores_that_confirmation_refutes_is_not_clear():
    teams = [Attempt(30 + n, {Axis.AGENT_HOURS: 2}, confirmed=0) for n in range(5)]
    refuted = ScheduledPool("halving", "halving", 1, [Repeat("", [each]) for each in teams])
    found = report(refuted, pools=[solos(range(10))]).answer
    assert found.certainty == "unclear"
    assert "confirmed clearly worse" in found.how_sure


def test_the_answer_is_against_the_strongest_rival():
    rival = schedule([30, 31, 32, 33, 33], name="restart")
    found = report(rival, schedule(range(30, 35)), pools=[solos(range(10))])
    assert found.answer.certainty == "unclear"
    assert "against 31.8 for “restart”" in found.answer.sentence


def test_a_lead_names_the_arms_that_could_not_be_compared():
    strong = Pool("strong", 1, [team(99)])
    found = report(schedule(range(30, 35)), pools=[solos(range(10)), strong])
    how_sure = found.problems[0].schedules[0].answer.how_sure
    assert how_sure.endswith("It can't be compared with “strong” at equal spend.")


def test_a_schedule_does_not_take_the_answer_by_spending_more():
    dear, cheap = schedule([8], hours=10, name="dear"), schedule([7], hours=1, name="cheap")
    assert report(dear, cheap, pools=[solos(range(10))]).answer.leader == "cheap"


@pytest.mark.parametrize(
    ("others", "pools", "why"),
    [
        ([], [solos([1])], "spend buys 2 teams of “solo”, which has only 1."),
        (
            [],
            [solos([1, 2], hours=3)],
            "One team of “solo” spends more than a repeat: 3 agent-hours.",
        ),
        ([], [Pool("solo", 1, [Attempt(1)])], "“solo” has no known spend in agent-hours."),
        ([schedule([1], 3, "fork")], [], "3 agent-hours, which is not within 5% of 2 agent-hours."),
    ],
)
def test_arms_that_cannot_be_given_equal_spend_are_not_compared(others, pools, why):
    [match] = report(schedule([5]), *others, pools=pools).problems[0].schedules[0].against
    assert match.difference is None
    assert match.answer.how_sure.endswith(why)


def test_only_a_schedule_of_pats_takes_a_row_out_of_a_table():
    def read(rows):
        text = f"team_size,score,schedule,repeat,steps\n{rows}"
        return tables.read(text.encode(), "t.csv", minimize=False, floor=None)[0]

    assert len(read("1,5,cosine,a,many\n1,6,,,").attempts) == 2
    assert [len(each.attempts) for each in read("1,5,Fork,a,\n1,6,fork,a,").scheduled] == [2]
    with pytest.raises(InputError, match="only whole repeats count"):
        read("1,5,halving,,")
