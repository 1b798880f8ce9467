"""This module runs the batches that a folder still lacks."""

import time
import zlib
from collections.abc import Sequence
from pathlib import Path

from benchmarks.performance.system import running
from benchmarks.schedules.plans import plans
from benchmarks.schedules.records import Batch
from tests.support import experiments
from tests.support.waiting import wait_for

LONGEST_SECONDS = 12 * 3_600  # so that steps end every team, however busy the machine is


def fill(folder: Path, problems: Sequence[str], arms: Sequence[str], batches: int | None) -> None:
    """Let the arms take turns, so that a change in the machine's load reaches them all."""
    wanted = [
        (number, problem, name, plan.arm)
        for problem in problems
        for name, plan in plans(problem).items()
        if name in arms
        for number in range(1, (batches or plan.batches) + 1)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    with running(PAT_AGENT_SLOTS=24) as pat:
        for number, problem, name, arm in sorted(wanted, key=lambda each: each[0]):
            file = folder / f"{problem}.{name}.{number}.json"
            if file.exists():
                continue
            began = time.monotonic()
            run = experiments.launch(
                pat,
                problem,
                time_limit=f"{LONGEST_SECONDS}s",
                seed=zlib.crc32(file.stem.encode()),
                arms=[arm | {"harness": "search"}],
            )
            ended = f"SELECT 1 FROM teams_experiment WHERE id = {run} AND ended_at IS NOT NULL"
            wait_for(lambda ended=ended: pat.query(ended), LONGEST_SECONDS, every=1)
            batch = Batch.read(pat, run, arm)
            file.write_text(batch.model_dump_json())
            steps = sum(team.steps for team in batch.teams)
            print(f"{file.stem:<32}{steps:5} steps in {time.monotonic() - began:.0f} s", flush=True)
