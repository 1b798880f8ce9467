"""A report chooses by the search score, and values by the confirmed one."""

import itertools
import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inputs.faults import InputError
from teams.analysis import figures, tables
from teams.analysis.planner import advise
from teams.analysis.pools import Axis, Score
from teams.analysis.report import build

HONEST = [(1, 0.96 + n / 1e4, 0.99 + n % 3 / 1e3) for n in range(8)]
OVERFITTED = [(2, 1.0, confirmed) for confirmed in (0.36, 0.56, 0.58, 0.62)]


def table(rows, *, minimize=False, floor=0):
    """Each row is a team's size, its search score and its confirmed score."""
    lines = [",".join("" if cell is None else repr(cell) for cell in row) for row in rows]
    text = "\n".join(["team_size,score,confirmed_score", *lines])
    return tables.read(text.encode(), "t.csv", minimize=minimize, floor=floor)


def solos(*pairs, **terms):
    return build(table([(1, *pair) for pair in pairs], **terms)).problems[0].arms[0]


def test_honest_solos_lead_pairs_that_overfit():
    report = build(table(HONEST + OVERFITTED))
    [problem] = report.problems
    assert (report.answer.leader, report.answer.certainty) == ("solo", "clear")
    assert report.answer.sentence == (
        "“solo” is clearly ahead of “teams of 2”. "
        "At 8 agents, 8 solos are expected to reach a confirmed score of 0.991 "
        "against 0.530 for 4 teams of 2; higher is better."
    )
    pairs = problem.arms[1]
    assert (problem.score, pairs.search_mean, pairs.gaps) == ("confirmed", 1, 4)
    assert (pairs.mean, pairs.sd) == pytest.approx((0.53, 0.116046), abs=1e-6)
    assert pairs.lift == pytest.approx(0.53 - problem.arms[0].curve[1].expected_best)
    assert (pairs.chance, pairs.p_value) == (0, 1)


def test_the_search_score_can_be_asked_for_and_is_then_named():
    report = build(table(HONEST + OVERFITTED), score=Score.SEARCH)
    assert (report.problems[0].score, report.answer.leader) == ("search", "teams of 2")
    assert "a search score of 1.00" in report.answer.sentence
    assert report.problems[0].arms[1].confirmed_mean == pytest.approx(0.53)


def test_the_confirmed_score_cannot_be_asked_for_where_there_is_none():
    found = table([(1, 2, None)])
    assert build(found).problems[0].score == "search"
    with pytest.raises(InputError, match="no team has a confirmed score"):
        build(found, score=Score.CONFIRMED)


def test_the_planner_and_the_figures_use_the_confirmed_score():
    [pilot] = table(HONEST + OVERFITTED)
    for budget in (8, 100):
        advice = advise(pilot, budget)
        assert (advice.score, advice.recommended.team_size) == ("confirmed", 1)
        assert "confirmed score of 0.99" in advice.sentence
    [problem] = build([pilot]).problems
    assert figures.distributions(problem)["data"][1]["x"] == [0.36, 0.56, 0.58, 0.62]
    curves = figures.expected_best(problem, Axis.AGENTS)
    assert "confirmed" in curves["layout"]["yaxis"]["title"]["text"]
    against = figures.confirmed_against_search(problem)["data"][2]
    assert (against["x"], against["y"]) == ([1] * 4, [0.36, 0.56, 0.58, 0.62])


def test_a_curve_falls_where_the_best_by_search_confirms_worst():
    arm = solos((1, 5), (2, 9), (3, 2))
    assert [p.expected_best for p in arm.curve] == pytest.approx([16 / 3, 13 / 3, 2])
    assert arm.curve[2].marginal_gain < 0
    assert arm.curve[2].median_best == 2
    assert arm.curve[2].normal_model < arm.mean


TEAMS = st.one_of(st.just((None, None)), st.tuples(st.integers(-3, 3), st.integers(-9, 9)))


@given(
    st.lists(TEAMS, min_size=0, max_size=7), st.sampled_from([max, min]), st.sampled_from([0, 9])
)
def test_the_expected_confirmed_best_is_the_mean_over_all_subsets(others, best, depth):
    floor = -depth if best is max else depth
    teams = [(0, 1), *others]
    curve = solos(*teams, minimize=best is min, floor=floor).curve
    counted = [(floor, floor) if search is None else (search, again) for search, again in teams]

    def winners(subset):
        top = best(search for search, _ in subset)
        return statistics.fmean(again for search, again in subset if search == top)

    subsets = (itertools.combinations(counted, n) for n in range(1, len(teams) + 1))
    exact = [statistics.fmean(map(winners, each)) for each in subsets]
    assert [point.expected_best for point in curve] == pytest.approx(exact, abs=1e-9)


def test_the_order_of_the_rows_changes_nothing():
    random = np.random.default_rng(1)
    rows = [(k, *map(int, random.integers(1, 6, 2))) for k in [1] * 40 + [2] * 20]
    reports = [build(table(each)).problems[0] for each in (rows, rows[::-1])]
    first, second = ([(a.curve, a.p_value, a.gaps) for a in r.arms] for r in reports)
    assert first == second


def test_scores_that_confirm_exactly_give_the_numbers_of_the_search_score():
    scores = np.random.default_rng(1).normal(50, 5, 45).tolist()
    found = table([(1 if n < 30 else 2, score, score) for n, score in enumerate(scores)])
    confirmed, search = (build(found, score=score) for score in Score)
    assert confirmed.problems[0].arms == search.problems[0].arms
    assert confirmed.answer.p_value == search.answer.p_value


def test_an_empty_confirmed_score_among_others_is_a_failure():
    arm = solos((90, 60), (80, None), (70, None))
    assert (arm.teams, arm.mean, arm.gaps) == (3, 20, 3)
    with pytest.raises(InputError, match=r"row 3, column confirmed_score.*--floor"):
        solos((90, 60), (80, None), floor=None)


def test_an_arm_that_was_never_confirmed_is_not_compared_with_one_that_was():
    [problem] = build(table([*HONEST, (2, 1.0, None), (2, 1.0, None)])).problems
    assert [(arm.teams, arm.unconfirmed) for arm in problem.arms] == [(8, 0), (0, 2)]
    assert any("2 of 2 teams with no confirmed score" in each.text for each in problem.warnings)


def test_a_failed_confirmation_does_not_make_an_arm_look_better_past_its_pool():
    [pilot] = table([(1, 70, 0), (1, 80, 80), (1, 90, 90)])
    assert advise(pilot, 100).recommended.expected_best == 90


def test_failing_does_not_win_where_the_held_out_data_is_harder_than_the_floor():
    honest = [(1, 0.85 + n / 100, 0.70 + n / 100) for n in range(6)]
    report = build(table([*honest, *[(2, 0.95, None)] * 3, (2, 0.9, 0.71)], floor=0.8))
    solo, failing = report.problems[0].arms
    assert (report.answer.leader, failing.failed_confirmations) == ("solo", 3)
    assert failing.mean < solo.mean
    assert any(
        "count as the worst confirmed score, 0.7" in each.text
        for each in report.problems[0].warnings
    )


def test_problems_on_which_an_arm_has_no_confirmed_score_do_not_make_its_wins_clear():
    rows = ["problem,team_size,score,confirmed_score"]
    for problem in range(20):
        rows += [f"{problem},1,1,1"] * 2 + [f"{problem},2,2,{2 if problem < 7 else ''}"]
    found = tables.read("\n".join(rows).encode(), "t.csv", minimize=False, floor=0)
    assert build(found).answer.certainty == "unclear"
    assert "13 problems" in build(found).answer.how_sure


@pytest.mark.parametrize(
    "cells", ["confirmed_sd\n1,1,-1", "lost_members\n1,1,2", "confirmations\n1,1,1.5"]
)
def test_a_count_or_a_deviation_that_cannot_be_is_refused(cells):
    with pytest.raises(InputError, match=f"row 2, column {cells.split()[0]}"):
        tables.read(f"team_size,score,{cells}".encode(), "t.csv", minimize=False, floor=0)
