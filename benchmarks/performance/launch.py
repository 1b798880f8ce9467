"""This part times the way from a launch to the first model call of all 100 agents."""

import asyncio
import time
from collections.abc import Iterator

from benchmarks.performance import model, system
from benchmarks.performance.figures import Figure
from tests.support.waiting import wait_for


def measure() -> Iterator[Figure]:
    came: list[float] = []

    async def script(request: model.Request) -> model.Call:
        came.append(request.came)
        await asyncio.sleep(600)
        return request.shell()

    with model.serving(script) as url, system.running() as pat:
        assert pat.token
        before, began = pat.cpu(), time.monotonic()
        pat.launch(url, 10, 10)
        wait_for(lambda: len(came) >= 100, timeout=120)
        yield Figure("to the last agent's first call", came[99] - began, "s", 10)
        yield Figure("CPU of all processes", (pat.cpu() - before).total(), "s")
