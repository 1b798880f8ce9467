"""`backtest` compares the plans that a budget buys, on a pilot's teams, and advises one."""

from collections import defaultdict

import numpy as np

from inputs.faults import InputError
from teams.analysis.backtest import held_out
from teams.analysis.backtest.candidates import Candidate, candidates
from teams.analysis.backtest.foresight import foresight
from teams.analysis.backtest.pilot import Pilot, sign
from teams.analysis.backtest.replay import Recording, Replay, shuffles
from teams.analysis.backtest.result import Backtest, Plan, Size, Verdict


def backtest(pilot: Pilot, budget: float | None = None) -> Backtest:
    """Raise InputError if the pilot can't judge the budget. One input has one answer."""
    factor = sign(pilot.direction)
    curves = defaultdict(list)
    for team in pilot.teams:
        curves[team.size].append(team.curve)
    firsts = [team.curve.scores[0] for team in pilot.teams if team.curve.scores]
    if len(firsts) < 4:
        raise InputError("The pilot is too small to judge: it needs 4 teams with a valid score.")
    floor = min(firsts) if pilot.floor is None else factor * pilot.floor
    recordings = {k: Recording(curves[k], pilot.limit, pilot.in_steps, floor) for k in curves}
    budget = budget or max(*curves, min(k * len(curves[k]) // 4 for k in curves))
    values: dict[Candidate, float] = {}
    for size, recording in recordings.items():
        orders = shuffles(len(recording), 100, np.random.default_rng(2))
        replay = Replay(recording, orders, redraw=False)
        for plan in candidates(pilot, size, budget) if size <= budget else ():
            if plan.teams <= len(recording) or plan == Candidate(size, plan.teams):
                values[plan] = replay.expected_best(plan).mean()
    ranked = sorted(values, key=lambda plan: -values[plan])
    fixed = next(plan for plan in ranked if not plan.schedule)
    schedule = next((plan for plan in ranked if plan.schedule), None)
    judged = held_out.judge(ranked, recordings) if schedule else None
    advised = schedule if schedule and judged and judged.low > 0 else fixed
    return Backtest(
        budget=budget,
        advice=advised.name,
        verdict=Verdict.SCHEDULE if advised.schedule else Verdict.UNCLEAR,
        reason=f"{'A' if advised.schedule else 'No'} schedule wins by more than the noise.",
        best_fixed=fixed.name,
        held_out=judged,
        plans=[
            Plan(
                **vars(plan),
                name=plan.name,
                cost=plan.cost,
                expected_best=factor * values[plan],
                beyond_pilot=plan.teams > len(recordings[plan.team_size]),
            )
            for plan in ranked
        ],
        sizes=[
            Size(team_size=k, teams=len(r), foresight=foresight(r)) for k, r in recordings.items()
        ],
        direction=pilot.direction,
        pilot_limit=pilot.limit,
        in_steps=pilot.in_steps,
        notes=[*pilot.notes, "A fork can't be replayed."],
    )
