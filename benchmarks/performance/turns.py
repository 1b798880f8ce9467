"""This part measures CPU per turn, beside Inspect AI and mini-swe-agent."""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from benchmarks.performance import model, peers, system
from benchmarks.performance.figures import Figure
from benchmarks.performance.system import COMMANDS

AGENTS = 20
TURNS = 50
WARM_UP = 2  # turns before the count starts
PATIENCE_SECONDS = 300


class Course:
    """This script holds all agents at the first and last turn, and reads the CPU meanwhile."""

    def __init__(self) -> None:
        self.read: Callable[[], Mapping[str, float]] = dict
        self._readings: list[Mapping[str, float]] = []
        self._lines = {turn: asyncio.Barrier(AGENTS) for turn in (WARM_UP, WARM_UP + TURNS)}
        self._done = threading.Event()
        self._printed = 0

    async def __call__(self, request: model.Request) -> model.Call:
        if line := self._lines.get(request.turn):
            if request.turn > WARM_UP:
                self._printed += request.body.count(b"0" * 1_000)
            if line.n_waiting == AGENTS - 1:
                self._readings.append(self.read())
            await line.wait()
            if request.turn > WARM_UP:
                self._done.set()
                await asyncio.Event().wait()
        return request.shell()

    def per_turn(self, log: Callable[[], str]) -> dict[str, float]:
        """Return the CPU milliseconds per turn, by process."""
        if not self._done.wait(PATIENCE_SECONDS):
            raise SystemExit(f"The agents did not finish their turns:\n{log()}")
        if self._printed != AGENTS * (WARM_UP + TURNS):
            raise SystemExit(f"Only {self._printed} commands' output reached the model.")
        first, last = self._readings
        return {name: (last[name] - first[name]) * 1000 / (AGENTS * TURNS) for name in last}


def ours(**settings: Any) -> Counter[str]:
    course = Course()
    with model.serving(course) as url, system.running() as pat:
        course.read = pat.cpu
        pat.launch(url, 1, AGENTS, **settings)
        return Counter(course.per_turn(pat.log))


def theirs(name: str) -> dict[str, float]:
    course = Course()
    with model.serving(course) as url, peers.running(name, url, AGENTS) as (pid, log):
        course.read = lambda: system.cpu_of(pid, name)
        return course.per_turn(log.read_text)


def measure() -> Iterator[Figure]:
    used = ours()
    commands = used.pop(COMMANDS)
    harness = sum(used.values())
    yield Figure("pat: harness", harness, "ms")
    for name in ("agents", "postgres"):
        yield Figure(f"pat: of that, {name}", used.pop(name), "ms")
    yield Figure("pat: of that, Redis and the rest", sum(used.values()), "ms")
    yield Figure("pat: command and sandbox", commands, "ms")
    capped = ours(max_cost=1_000_000)
    with_cap = capped.total() - capped[COMMANDS]
    yield Figure("pat with a spending cap: harness", with_cap, "ms")
    others = {name: theirs(name) for name in peers.PEERS}
    for name, figures in others.items():
        yield Figure(f"{name} {peers.PEERS[name].version}: harness", figures[name], "ms")
        yield Figure(f"{name}: command, no sandbox", figures[COMMANDS], "ms")
    best = min(figures[name] for name, figures in others.items())
    yield Figure("harness, to the best peer's", harness / best, "×", 1)
    yield Figure("harness with a cap, to the best peer's", with_cap / best, "×", 1)
    whole = min(sum(figures.values()) for figures in others.values())
    yield Figure("harness and command, to the best peer's", (harness + commands) / whole, "×")
