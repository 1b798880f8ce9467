"""This module prints what each schedule was worth, from the batches in a folder."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks.schedules import worth
from benchmarks.schedules.plans import BUDGET, LIMIT, PROBLEMS, plans
from benchmarks.schedules.records import Batch
from teams.analysis.best_of import Floats

ROW = "  {:<10}{:>8}{:>10}{:>9}  {}"
RIVALS: dict[str, Callable[[worth.Split], bool]] = {
    "the best split within the limit": lambda split: split.steps <= LIMIT,
    # Simulation chose these before any run, so no luck of a pool is selected.
    "one team": lambda split: (
        split.teams == 1 and split.steps <= LIMIT and (split.team_size == 1 or split.steps == LIMIT)
    ),
    "the best split of any length": lambda _: True,
}


def show(folder: Path) -> bool:
    """Print the figures, and tell whether every batch is sound."""
    faults, steps = [], 0
    for problem in PROBLEMS:
        arms: dict[str, list[Batch]] = defaultdict(list)
        for name, plan in plans(problem).items():
            for file in sorted(folder.glob(f"{problem}.{name}.*.json")):
                batch = Batch.model_validate_json(file.read_bytes())
                arms[name].append(batch)
                faults += [f"{file.name}: {fault}" for fault in _faults(batch, plan.arm)]
                steps += sum(team.steps for team in batch.teams)
        if arms:
            _show_problem(problem, arms)
    if not steps:
        raise SystemExit(f"{folder} holds no batch. The command `run` makes them.")
    print(f"\n{steps:,} steps of the search harness, which uses no language model.")
    print("\n".join(faults) or "Every repeat and team spent its steps exactly, and no move failed.")
    return not faults


def _faults(batch: Batch, arm: Mapping[str, object]) -> list[str]:
    if "schedule" in batch.arm:
        due, spent = BUDGET, [sum(team.steps for team in teams) for teams in batch.repeats]
    else:
        due = batch.arm["team_size"] * batch.arm["max_steps"]
        spent = [team.steps for team in batch.teams]
    checks = {
        "it was run with other settings": batch.arm != arm,
        f"{spent} steps were spent, not {due} each": set(spent) != {due},
        f"{batch.failed_moves} moves failed or timed out": batch.failed_moves,
        f"{batch.unscored} hand-ins were not scored": batch.unscored,
    }
    return [fault for fault, found in checks.items() if found]


def _show_problem(problem: str, arms: Mapping[str, Sequence[Batch]]) -> None:
    pools, results = {}, {}
    print(f"\n{problem}\n" + ROW.format("Arm", "Count", "Mean", "SE", "").rstrip())
    for name, batches in arms.items():
        arm, sign = batches[0].arm, batches[0].sign
        if "schedule" in arm:
            bests = results[name] = _results(batches)
            steps = BUDGET
        else:
            pools[arm["team_size"]] = _pool(batches)
            stop = min(arm["max_steps"], BUDGET)
            bests, steps = pools[arm["team_size"]][:, stop - 1], stop * arm["team_size"]
        mean, error = sign * bests.mean(), bests.std(ddof=1) / math.sqrt(len(bests))
        print(ROW.format(name, len(bests), f"{mean:.5g}", f"{error:.2g}", f"at {steps} steps"))
    if pools and results:
        for rivals in RIVALS:
            _compare(rivals, results, pools, sign)


def _pool(batches: Sequence[Batch]) -> Floats:
    steps = range(1, batches[0].arm["max_steps"] + 1)
    curves = [batch.curve(team) for batch in batches for team in batch.teams]
    return np.array([[curve.best_by(step)[0] for step in steps] for curve in curves])


def _results(batches: Sequence[Batch]) -> Floats:
    return np.array(
        [
            max(batch.curve(team).best[0] for team in teams)
            for batch in batches
            for teams in batch.repeats
        ]
    )


def _compare(
    rivals: str, results: Mapping[str, Floats], pools: Mapping[int, Floats], sign: int
) -> None:
    among = RIVALS[rivals]
    best = max(filter(among, worth.splits(pools, BUDGET)), key=lambda split: split.expected_best)
    shape = f"{best.teams} × {best.team_size} for {best.steps} steps"
    print(f"  Against {rivals}, at equal steps {shape}: {sign * best.expected_best:.5g}")
    for name, found in worth.worths(results, pools, BUDGET, among).items():
        interval = " to ".join(map(_times, found.interval or ())) or "no interval"
        print(f"    {name:<10}{_times(found.times):>7} ({interval}): {found.verdict}")


def _times(times: float) -> str:
    return f"{times:.2f}" if math.isfinite(times) else f"over {worth.REACH}"
