"""Halving runs are killed at their marks, and then compared with the rule on their own records."""

import time
from typing import Any

import psutil

from benchmarks.performance.system import System, running
from benchmarks.schedules.records import Batch
from teams.analysis import schedules
from tests.support import experiments
from tests.support.faults import system as faults
from tests.support.waiting import wait_for

PROBLEM = "train-val-test"  # whose scores often tie
SECONDS, STEPS = 24, 8
SCHEDULE = {"kind": "halving", "at": [0.25, 0.5], "keep": 0.5}
ARM = {"team_size": 1, "teams": 6, "harness": "search", "schedule": SCHEDULE}
BY_STEPS = ARM | {"max_steps": STEPS, "time_limit": "1h"}
BY_TIME = ARM | {"time_limit": f"{SECONDS}s"}
LONGEST_SECONDS = 900


def check(trials: int) -> bool:
    """Run so many trials by steps and by time, and tell whether all agree with the rule."""
    with running() as pat:
        agreed = [
            _trial(pat, arm, seed) for seed in range(1, trials + 1) for arm in (BY_STEPS, BY_TIME)
        ]
    print(f"{sum(agreed)} of {len(agreed)} runs retired exactly the teams that the rule names.")
    return all(agreed)


def _trial(pat: System, arm: dict[str, Any], seed: int) -> bool:
    run = experiments.launch(pat, PROBLEM, seed=seed, arms=[arm])
    kills = (_kill_workers, _kill_everything) if seed % 2 else (_kill_everything, _kill_workers)
    killed_at = []
    for passed, kill in enumerate(kills):
        wait_for(lambda passed=passed: _has_come_to_mark(pat, run, passed), LONGEST_SECONDS)
        killed_at.append(kill(pat))
    [result] = experiments.ended(pat, run, LONGEST_SECONDS)["arms"]
    batch = Batch.read(pat, run, arm)
    named = _named_by_the_rule(batch)
    decided = [
        {each["team"] for each in decision["evidence"] if not each["kept"]}
        for decision in result["decisions"]
    ]
    retired = {team.id for team in batch.teams if team.retired}
    agrees = decided == named and retired == set().union(*named)
    in_time = sum(kill < made for kill, made in zip(killed_at, _decided_at(pat, run), strict=False))
    steps = sum(team.steps for team in batch.teams)
    print(
        f"By {'steps' if 'max_steps' in arm else 'time'}, seed {seed}, {steps} steps in all:"
        f" {in_time} of {len(kills)} kills came before the decision. The rule names {named},"
        f" and the run retired {decided}: {'the same' if agrees else 'DIFFERENT'}",
        flush=True,
    )
    return agrees


def _has_come_to_mark(pat: System, run: int, passed: int) -> bool:
    """Tell whether a team waits at the mark that follows so many, or has been there unseen."""
    decided = len(_decided_at(pat, run))
    waiting = f"""
        SELECT 1 FROM teams_team
        WHERE experiment_id = {run} AND waiting_since IS NOT NULL AND stop_reason = ''"""
    return decided > passed or (decided == passed and bool(pat.query(waiting)))


def _decided_at(pat: System, run: int) -> list[float]:
    rows = pat.query(f"""
        SELECT d.created_at FROM teams_decision d JOIN teams_arm a ON a.id = d.arm_id
        WHERE a.experiment_id = {run} ORDER BY d.mark""")
    return [made.timestamp() for (made,) in rows]


def _kill_workers(pat: System) -> float:
    """Kill both workers and the reconciler, which `pat up` starts again. Return the time."""
    pids = pat.pids()
    for role in ("reconciler", "agents", "evaluations"):
        psutil.Process(pids[role]).kill()
    return time.time()


def _kill_everything(pat: System) -> float:
    """Kill `pat up` with its Postgres and Redis, and start it again. Return the time."""
    return faults.System(pat).suffer(faults.SystemFault.EVERYTHING).began


def _named_by_the_rule(batch: Batch) -> list[set[int]]:
    """Return the teams to retire at each mark, from the hand-ins alone."""
    in_steps = "max_steps" in batch.arm
    teams, named = batch.teams, []
    for share in SCHEDULE["at"]:
        mark = schedules.position(share, STEPS if in_steps else SECONDS, in_steps=in_steps)
        bests = [batch.curve(team, in_steps=in_steps).best_by(mark) for team in teams]
        going_on, others = schedules.cut(*zip(*bests, strict=True), SCHEDULE["keep"])
        named.append({teams[index].id for index in others})
        teams = [teams[index] for index in sorted(going_on)]
    return named
