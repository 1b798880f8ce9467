import itertools
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from inputs.faults import InputError
from teams.analysis.backtest.advice import backtest
from teams.analysis.backtest.candidates import HALVINGS, Candidate, candidates
from teams.analysis.backtest.pilot import Pilot, PilotTeam
from teams.analysis.backtest.replay import Recording, Replay, shuffles
from teams.analysis.backtest.result import Halving, Verdict
from teams.analysis.schedules import NO_SCORE, Curve, cut, halving_cost, position
from teams.planning.schedules import misfits
from teams.spec.schedule import ScheduleSpec
from verifiers.config import Direction
from verifiers.problem import load

TIMES = range(5, 101, 5)


def pilot(hand_ins, size=1, direction=Direction.MAXIMIZE, limit=100, **terms):
    teams = [PilotTeam.of(size, each, direction) for each in hand_ins]
    return Pilot(teams=teams, limit=limit, direction=direction, **terms)


def levels(count):
    return np.random.default_rng(count).normal(60, 10, count).tolist()


def steady(count):
    return [[(at, level * at / 100) for at in TIMES] for level in levels(count)]


def slow_starters(count):
    return [[(5, 30 - level / 10), (95, level)] for level in levels(count)]


def rough(count, seed):
    """These teams often tie, and some have no score early on, or ever."""
    dice = random.Random(seed)
    return [
        [(dice.choice(TIMES), dice.randint(-3, 3)) for _ in range(dice.randint(0, 5))]
        for _ in range(count)
    ]


def halve(curves, rule, floor):
    """Run a plan as the live run does, with one `cut` at each mark."""
    ends = []
    for share in rule.at:
        standings = [curve.best_by(position(share, 100)) for curve in curves]
        going_on, retired = cut(*zip(*standings, strict=True), rule.keep)
        ends += [standings[index][0] for index in retired]
        curves = [curves[index] for index in sorted(going_on)]
    ends += [curve.best_by(100)[0] for curve in curves]
    return max(floor if score == NO_SCORE else score for score in ends)


@pytest.mark.parametrize(
    ("direction", "expected"),
    [(Direction.MAXIMIZE, [4, 6, 7.5, 8.8, 10]), (Direction.MINIMIZE, [4, 2, 1.5, 1.2, 1])],
)
def test_a_plain_split_has_the_exact_expected_best(direction, expected):
    five = pilot([[(100, score)] for score in (1, 2, 3, 4, 10)], direction=direction)
    found = [backtest(five, budget).advised.expected_best for budget in range(1, 6)]
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_a_replay_gives_what_cutting_at_each_mark_gives(seed):
    curves = [Curve.of(each) for each in rough(30, seed)]
    dice = np.random.default_rng(seed)
    groups, runs = shuffles(30, 3, dice)[:, :20], np.sort(dice.integers(20, size=(10, 12)))
    replay = Replay(Recording(curves, 100, False, -1), groups, redraw=True)
    for rule in HALVINGS:
        expected = [[halve([curves[i] for i in g[run]], rule, -1) for run in runs] for g in groups]
        assert replay.halved(runs, rule).tolist() == expected


def test_a_schedules_expected_best_is_its_mean_over_all_draws_of_teams():
    small = pilot(rough(8, seed=3), floor=-4)
    plan = backtest(small, 3).plan("halving 4 solos at 50%, keeping 50%")
    draws = itertools.permutations([team.curve for team in small.teams], 4)
    exact = np.mean([halve(list(curves), plan.schedule, -4) for curves in draws])
    assert plan.expected_best == pytest.approx(exact, abs=0.02)


def test_a_retired_teams_best_still_counts():
    curves = [Curve.of([(10, 5)]), Curve.of([])]
    replay = Replay(Recording(curves, 100, False, 7), np.array([[0, 1]]), redraw=False)
    assert replay.expected_best(Candidate(1, 2, schedule=Halving(at=[0.5], keep=0.5))) == [7]


def test_halving_is_advised_where_early_rank_predicts_the_end():
    result = backtest(pilot(steady(40)))
    assert (result.budget, result.verdict) == (10, Verdict.SCHEDULE)
    assert result.advised.schedule
    assert result.advised.expected_best > result.plan("10 solos").expected_best
    assert 0 < result.held_out.low < result.held_out.gain < result.held_out.high
    assert [seen.correlation for seen in result.sizes[0].foresight] == pytest.approx([1] * 5)
    assert "fork can't be replayed" in result.notes[-1]


def test_the_standard_schedule_is_advised_where_the_boldest_cannot_be_shown_to_win():
    results = []
    for seed in range(4):
        start, growth = np.random.default_rng(seed).normal(0, [[5], [8]], (2, 40))
        scores = [
            [(at, at / 2 + first + later * (at / 100) ** 2) for at in TIMES]
            for first, later in zip(start, growth, strict=True)
        ]
        results.append(backtest(pilot(scores), 10))
    assert {result.verdict for result in results} == {Verdict.SCHEDULE}
    alone = [result for result in results if result.held_out.schedules == 1]
    assert {result.advice for result in alone} == {"halving 20 solos at 25% and 50%, keeping 50%"}
    assert all(result.held_out.low > 0 and "this schedule" in result.reason for result in alone)


def test_the_plain_split_is_advised_where_slow_starters_end_best():
    result = backtest(pilot(slow_starters(40)), 10)
    assert (result.advice, result.verdict) == ("10 solos", Verdict.FIXED)
    assert result.sizes[0].foresight[0].correlation == pytest.approx(-1)


def test_a_schedule_that_leads_only_by_luck_is_not_advised():
    results = []
    for seed in range(5):
        scores = np.random.default_rng(seed).random((40, 2))
        results.append(backtest(pilot([[(5, early), (95, 1 + end)] for early, end in scores]), 10))
    assert any(result.plans[0].schedule for result in results)
    assert {result.advice for result in results} == {"10 solos"}


def test_teams_that_are_done_early_are_stopped_early():
    result = backtest(pilot([[(20, level)] for level in levels(12)]), 3)
    assert (result.advice, result.advised.limit) == ("12 solos, stopped at 25%", 0.25)


def test_one_team_that_is_lucky_early_does_not_cut_the_others_short():
    lucky = [(20, 100)]
    others = [[(20, 10), (100, 70)]] * 39
    result = backtest(pilot([lucky, *others]), 10)
    assert result.plan("40 solos, stopped at 25%").expected_best == 100
    assert result.best_fixed == "10 solos"
    assert "“40 solos, stopped at 25%” has the highest figure" in result.notes[0]


def test_a_better_team_size_beats_halving_of_a_worse_one():
    strong = pilot([[(100, level + 40)] for level in levels(8)], size=5)
    result = backtest(replace(strong, teams=[*strong.teams, *pilot(steady(40)).teams]))
    assert (result.budget, result.advice) == (10, "2 teams of 5")


def test_one_strong_team_of_another_size_does_not_prove_that_halving_loses():
    mixed = pilot(steady(40))
    strong = pilot([[(100, 200)]], size=5)
    result = backtest(replace(mixed, teams=[*mixed.teams, *strong.teams]))
    assert (result.advice, result.verdict) == ("2 teams of 5", Verdict.UNCLEAR)
    assert "only 1 team of 5, so the figures for that size may be far off" in result.notes[0]


def test_neither_the_order_of_teams_nor_the_direction_changes_the_answer():
    hand_ins = rough(24, seed=1)
    result = backtest(pilot(hand_ins, floor=-5))
    assert backtest(pilot(hand_ins[::-1], floor=-5)) == result
    negated = [[(at, -score) for at, score in each] for each in hand_ins]
    mirrored = backtest(pilot(negated, direction=Direction.MINIMIZE, floor=5))
    assert (mirrored.advice, mirrored.held_out) == (result.advice, result.held_out)
    assert [-p.expected_best for p in mirrored.plans] == [p.expected_best for p in result.plans]


@pytest.mark.parametrize(("scale", "shift"), [(1e97, 0), (1e-90, 0), (1, -1e6)])
def test_the_unit_of_the_scores_does_not_change_the_advice(scale, shift):
    moved = [[(at, score * scale + shift) for at, score in each] for each in steady(20)]
    assert backtest(pilot(moved)).advice == backtest(pilot(steady(20))).advice


def test_constant_scores_get_the_plain_split():
    result = backtest(pilot([[(1, 0.1)]] * 20))
    assert result.advice == "5 solos"
    assert {plan.expected_best for plan in result.plans} == {0.1}
    assert {seen.correlation for seen in result.sizes[0].foresight} == {None}


def test_scores_that_come_only_at_the_end_leave_nothing_to_rank_by():
    result = backtest(pilot([[(100, level)] for level in levels(20)]))
    assert [plan.name for plan in result.plans] == ["5 solos"]
    assert "No team has a score by" in result.reason


def test_every_plan_keeps_to_the_budget_and_can_be_launched(problem):
    loaded = load(Path(problem))
    dice = random.Random(0)
    for _ in range(100):
        size, steps = dice.choice([1, 2, 7]), dice.choice([1, 2, 3, 4, 7, 10, 33, 1000])
        budget = dice.choice([size, 7, 10.5, 100, 10_000])
        plans = list(candidates(pilot([], limit=steps, in_steps=True), size, budget))
        assert plans[0] == Candidate(size, int(budget // size))
        assert len({plan.name for plan in plans}) == len(plans)
        for plan in plans:
            assert plan.teams * size <= 10_000
            assert position(plan.limit, steps, in_steps=True) >= 1
            spent = plan.teams * plan.limit
            if rule := plan.schedule:
                spec = ScheduleSpec.model_validate_json(rule.model_dump_json())
                assert not spec.misfits() | misfits(spec, plan.teams, steps, loaded)
                spent = halving_cost(plan.teams, rule.at, rule.keep)
            assert spent * size == pytest.approx(plan.cost)
            assert plan.cost <= budget


def test_a_small_pilot_lists_schedules_but_advises_none():
    result = backtest(pilot(steady(12)))
    assert result.plans[0].schedule
    assert (result.advice, result.verdict, result.held_out) == ("3 solos", Verdict.TOO_FEW, None)
    assert "Try a pilot of 16." in result.reason


def test_a_budget_beyond_the_pilot_gets_the_plain_split_with_a_bound():
    result = backtest(pilot(steady(20)), 100)
    (plan,) = result.plans
    assert (plan.teams, plan.beyond_pilot) == (100, True)
    assert plan.expected_best == pytest.approx(max(levels(20)))
    assert "Try a pilot of 400, or a budget of 5." in result.reason


@pytest.mark.parametrize(
    ("hand_ins", "budget", "cause"),
    [
        ([], None, "too small to judge, with 0 teams"),
        (steady(3), None, "too small to judge, with 3 teams"),
        (steady(5), 12, "buys 6 teams of 2, and a pilot of 5 is too small to judge that"),
        (steady(5), 1, "must be from 2, which buys one team"),
        (steady(5), float("nan"), "must be from 2"),
        (steady(5), 10_001, "to 10,000 agents"),
        ([[]] * 5, None, "No team of the pilot has a valid score"),
        ([*steady(5), []], None, "1 team with no valid score. Give the floor"),
        ([[]] * 10_001, None, "over the limit of 10,000 teams"),
    ],
)
def test_what_cannot_be_judged_is_refused_with_its_cause(hand_ins, budget, cause):
    with pytest.raises(InputError, match=cause):
        backtest(pilot(hand_ins, size=2), budget)


def test_a_team_with_no_valid_score_counts_as_the_floor():
    result = backtest(pilot([[], [], [], [(100, 4)], [(100, 10)]], floor=0), 2)
    assert result.advised.expected_best == pytest.approx(5.2)


def test_a_floor_that_beats_valid_scores_does_not_make_failing_the_best_plan():
    hand_ins = [[(5 * at, 100 - level)] for at, level in enumerate(levels(12), 1)] + [[]]
    found = backtest(pilot(hand_ins, direction=Direction.MINIMIZE, floor=0), 4)
    assert min(plan.expected_best for plan in found.plans) >= 100 - max(levels(12))
    assert any("The floor, 0, beats some teams' best scores" in note for note in found.notes)
