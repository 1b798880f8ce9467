"""`backtest` compares the plans that a budget buys, on a pilot's teams, and advises one."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from inputs.faults import InputError
from teams.analysis.backtest import reasons
from teams.analysis.backtest.candidates import STANDARD, Candidate, candidates
from teams.analysis.backtest.foresight import foresight
from teams.analysis.backtest.held_out import Trial
from teams.analysis.backtest.pilot import Pilot
from teams.analysis.backtest.reasons import FEWEST_FOR_A_SCHEDULE, FEWEST_TEAMS, TEAMS_PER_BOUGHT
from teams.analysis.backtest.replay import Recording, Replay, shuffles
from teams.analysis.backtest.result import Backtest, HeldOut, Plan, Size, Verdict
from teams.analysis.phrases import counted, teams_of
from teams.analysis.reach import MAX_AGENTS, most_teams, why_fewer
from teams.analysis.samples import tied

MAX_TEAMS = 10_000
MAX_SIZES = 50
ORDERS = 100  # in which the pilot's teams are listed, as the first listed wins a tie

Recordings = Mapping[int, Recording]  # by team size, the smallest first


def backtest(pilot: Pilot, budget: float | None = None) -> Backtest:
    """Raise InputError if the pilot can't judge the budget.

    The same teams give the same answer, in whatever order they are listed.
    """
    counts = Counter(sorted(team.size for team in pilot.teams))
    _check_pilot(pilot, counts)
    budget = _default_budget(counts) if budget is None else budget
    _check_budget(budget, counts)
    recordings = {size: _recording(pilot, size) for size in counts}
    bought = [p for size in counts if size <= budget for p in candidates(pilot, size, budget)]
    sighted = [p for p in bought if p.plain or recordings[p.team_size].scored(p.first_look)]
    listed = [
        replace(p, teams=min(p.teams, most_teams(counts[p.team_size], p.team_size)))
        for p in sighted
        if p.plain or p.teams <= counts[p.team_size]
    ]
    values = _expected_bests(listed, recordings)
    # Of plans that are tied, the simplest comes first.
    ranked = sorted(listed, key=lambda plan: (-values[plan], bool(plan.schedule), -plan.limit))
    fair = [p for p in listed if not p.schedule or counts[p.team_size] >= FEWEST_FOR_A_SCHEDULE]
    advised = fixed = highest = next(plan for plan in ranked if not plan.schedule)
    if schedules := [plan for plan in fair if plan.schedule]:
        trial = Trial(fair, recordings)
        fixed = trial.best_stop(highest.team_size)
        winner, judged = _judge(trial, schedules, highest, values, budget)
        advised = winner or fixed
        # A size with so few teams shows no noise between halves, so its lead proves nothing.
        lost = judged.high < 0 and counts[fixed.team_size] >= FEWEST_TEAMS
        verdict = Verdict.SCHEDULE if winner else Verdict.FIXED if lost else Verdict.UNCLEAR
        reason = reasons.judged(verdict, judged, budget)
    else:
        judged = None
        verdict, reason = _unjudged(bought, sighted, counts)
    if advised.plain and (affordable := advised.within(budget).teams) > advised.teams:
        size = advised.team_size
        reason = f"{why_fewer(affordable, counts[size], size)} {reason}"
    return Backtest(
        budget=budget,
        advice=advised.name,
        verdict=verdict,
        reason=reason,
        best_fixed=fixed.name,
        held_out=judged,
        plans=[_plan(plan, pilot.direction.sign * values[plan], counts) for plan in ranked],
        sizes=[_size(size, recording) for size, recording in recordings.items()],
        direction=pilot.direction,
        pilot_limit=pilot.limit,
        in_steps=pilot.in_steps,
        notes=[
            *pilot.notes,
            *([reasons.passed_over(highest, fixed)] if fixed != highest else []),
            *reasons.on_sizes(recordings, listed, budget),
            *reasons.on_plans(pilot, recordings, listed, untried=len(sighted) - len(listed)),
        ],
    )


def _check_pilot(pilot: Pilot, counts: Counter[int]) -> None:
    if len(pilot.teams) > MAX_TEAMS or len(counts) > MAX_SIZES:
        raise InputError(
            f"The pilot is over the limit of {MAX_TEAMS:,} teams, or of {MAX_SIZES} team sizes."
        )
    if (most := max(counts.values(), default=0)) < FEWEST_TEAMS:
        raise InputError(
            f"The pilot is too small to judge, with {counted(most, 'team')} of one size. It takes "
            f"{FEWEST_TEAMS} to compare fixed plans, and {FEWEST_FOR_A_SCHEDULE} to judge a "
            "schedule."
        )
    unscored = sum(not team.curve.scores for team in pilot.teams)
    if unscored == len(pilot.teams):
        raise InputError("No team of the pilot has a valid score, so there is nothing to compare.")
    if unscored and pilot.floor is None:
        raise InputError(
            f"is needed, as the pilot has {counted(unscored, 'team')} with no valid score. "
            "Give the floor that such a team counts as",
            field="floor",
        )


def _default_budget(counts: Counter[int]) -> int:
    """Buy a quarter of the commonest size's teams, in whole teams of the largest size."""
    (size, teams), largest = counts.most_common(1)[0], max(counts)
    return max(min(size * teams // TEAMS_PER_BOUGHT, MAX_AGENTS) // largest, 1) * largest


def _check_budget(budget: float, counts: Counter[int]) -> None:
    if not min(counts) <= budget <= MAX_AGENTS:
        message = (
            f"must be from {min(counts):,}, which buys one team, to {MAX_AGENTS:,} agents, "
            f"not {budget:g}"
        )
        raise InputError(message, field="budget")
    replayable = any(1 <= budget // size <= teams for size, teams in counts.items())
    if not replayable and max(counts.values()) < FEWEST_FOR_A_SCHEDULE:
        size = max(counts, key=lambda size: (size <= budget, size * counts[size]))
        message = (
            f"buys {teams_of(int(budget // size), size)}, and a pilot of {counts[size]:,} is too "
            f"small to judge that. Give at most {size * counts[size]:,}, or run a larger pilot"
        )
        raise InputError(message, field="budget")


def _recording(pilot: Pilot, size: int) -> Recording:
    worst = min(team.curve.scores[0] for team in pilot.teams if team.curve.scores)
    floor = worst if (fair := pilot.fair_floor) is None else pilot.direction.sign * fair
    curves = [team.curve for team in pilot.teams if team.size == size]
    curves.sort(key=lambda curve: (curve.scores, curve.positions))
    return Recording(curves, pilot.limit, pilot.in_steps, floor)


def _expected_bests(plans: Sequence[Candidate], recordings: Recordings) -> dict[Candidate, float]:
    random = np.random.default_rng(2)
    replays = {
        size: Replay(recording, shuffles(len(recording), ORDERS, random), redraw=False)
        for size, recording in recordings.items()
    }
    found = {plan: replays[plan.team_size].expected_best(plan) for plan in plans}
    # Taken from the first, so that equal figures have exactly that mean.
    return {plan: float(each[0] + np.mean(each - each[0])) for plan, each in found.items()}


def _judge(
    trial: Trial,
    schedules: Sequence[Candidate],
    fixed: Candidate,
    values: Mapping[Candidate, float],
    budget: float,
) -> tuple[Candidate | None, HeldOut]:
    """Return the schedule that wins by more than the noise, if one does, and the evidence.

    A half often chooses a bold schedule, whose gain varies too much to be shown. The standard one
    gains less but more steadily, so it is then judged alone.
    """
    standard = [p for p in schedules if p.schedule == STANDARD and p.team_size == fixed.team_size]
    for among in filter(None, [schedules, standard]):
        best, judged = max(among, key=values.__getitem__), trial.held_out(budget, among)
        leads = values[best] > values[fixed] and not tied(values[best], values[fixed])
        if leads and judged.low > 0:
            return best, judged
    return None, trial.held_out(budget, schedules)


def _unjudged(
    bought: Sequence[Candidate], sighted: Sequence[Candidate], counts: Counter[int]
) -> tuple[Verdict, str]:
    if not any(plan.schedule for plan in bought):
        return Verdict.TOO_FEW, reasons.NO_SCHEDULE_FITS
    sizes = [plan.team_size for plan in sighted if plan.schedule]
    if not sizes:
        return Verdict.FIXED, reasons.NO_EARLY_SCORES
    size = max(sizes, key=counts.__getitem__)
    plain = next(plan for plan in bought if plan.team_size == size)
    return Verdict.TOO_FEW, reasons.too_small(plain, counts[size])


def _plan(plan: Candidate, expected_best: float, counts: Counter[int]) -> Plan:
    return Plan(
        name=plan.name,
        schedule=plan.schedule,
        team_size=plan.team_size,
        teams=plan.teams,
        limit=plan.limit,
        cost=plan.cost,
        expected_best=expected_best + 0.0,  # never -0
        beyond_pilot=plan.teams > counts[plan.team_size],
    )


def _size(size: int, recording: Recording) -> Size:
    seen = foresight(recording) if len(recording) >= FEWEST_TEAMS else []
    return Size(team_size=size, teams=len(recording), foresight=seen)
