"""This part times the way from a hand-in to its verdict, on an idle system."""

import asyncio
import statistics
import time
from collections.abc import Iterator

from benchmarks.performance import model, system
from benchmarks.performance.figures import Figure
from tests.support.experiments import ended

HAND_INS = 20


def measure() -> Iterator[Figure]:
    sent: list[float] = []
    heard: list[float] = []

    async def script(request: model.Request) -> model.Call:
        if request.turn % 2:
            await asyncio.sleep(0.3)
            sent.append(time.monotonic())
            return "submit", {}
        if request.turn:
            heard.append(request.came)
        return "write_file", {"path": "answer.txt", "content": str(request.turn + 2)}

    with model.serving(script) as url, system.running() as pat:
        ended(pat, pat.launch(url, 1, 1, max_steps=2 * HAND_INS + 1))
        valid = "phase = 'search' AND verdict = 'valid'"
        rows = pat.query(f"SELECT seconds FROM teams_evaluation WHERE {valid} ORDER BY id")
    scorer = [seconds * 1000 for (seconds,) in rows]
    added = [(b - a) * 1000 - own for a, b, own in zip(sent, heard, scorer, strict=True)]
    yield Figure("the scorer in its sandbox, median", statistics.median(scorer), "ms")
    yield Figure("added, from reply to next request, median", statistics.median(added), "ms", 150)
    yield Figure("added, at worst", max(added), "ms")
