"""This part compares the time of one agent's step 500 with that of its step 10."""

import statistics
from collections.abc import Iterator

from benchmarks.performance import model, system
from benchmarks.performance.figures import Figure
from tests.support.experiments import ended

AROUND = 8  # steps on each side, whose median is taken


def measure() -> Iterator[Figure]:
    came: dict[int, float] = {}

    async def script(request: model.Request) -> model.Call:
        came[request.turn] = request.came
        return request.shell()

    with model.serving(script) as url, system.running() as pat:
        ended(pat, pat.launch(url, 1, 1, max_steps=500 + AROUND + 2), timeout=300)
        size = "SELECT sum(pg_column_size(step.*)) FROM teams_step step WHERE number <= {}"
        stored = {steps: pat.query(size.format(steps))[0][0] for steps in (50, 500)}
    took = {
        step: statistics.median(came[n + 1] - came[n] for n in range(step - AROUND, step + AROUND))
        for step in (10, 500)
    }
    for step, seconds in took.items():
        yield Figure(f"step {step}, from request to request", seconds * 1000, "ms")
    yield Figure("step 500, to step 10", took[500] / took[10], "×", 1.5)
    for steps, total in stored.items():
        yield Figure(f"step rows, for each of the first {steps} steps", total / steps, "bytes")
