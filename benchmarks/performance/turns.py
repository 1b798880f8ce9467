"""This part measures CPU per turn, beside Inspect AI and mini-swe-agent."""

import asyncio
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from benchmarks.performance import model, peers, streaming, system
from benchmarks.performance.figures import Figure
from benchmarks.performance.system import COMMANDS

AGENTS = 20
WARM_UP = 2  # turns before the count starts
PATIENCE_SECONDS = 180  # with no request, after which a harness is taken to be stuck
MOST_WITH_A_CAP = 1.15  # times the CPU without one


@dataclass(frozen=True)
class Replies:
    """This is one way for the model to answer, under which all the harnesses are compared."""

    label: str
    stream: bool
    turns: int
    most: float  # pat's target, as a share of the lightest peer's CPU

    @property
    def send(self) -> model.Send:
        return streaming.token_by_token if self.stream else model.at_once


STREAMED = Replies("streamed", stream=True, turns=20, most=0.5)
WHOLE = Replies("whole", stream=False, turns=50, most=1)


class Course:
    """This script holds all agents at the first and last turn, and reads the CPU meanwhile."""

    def __init__(self, turns: int) -> None:
        self.read: Callable[[], Mapping[str, float]] = dict
        self._turns = turns
        self._requests = 0
        self._readings: list[Mapping[str, float]] = []
        self._lines = {turn: asyncio.Barrier(AGENTS) for turn in (WARM_UP, WARM_UP + turns)}
        self._done = threading.Event()
        self._printed = 0

    async def __call__(self, request: model.Request) -> model.Call:
        self._requests += 1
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
        heard = 0
        while not self._done.wait(PATIENCE_SECONDS):
            if self._requests == heard:
                raise SystemExit(f"The agents did not finish their turns:\n{log()}")
            heard = self._requests
        if self._printed != AGENTS * (WARM_UP + self._turns):
            raise SystemExit(f"Only {self._printed} commands' output reached the model.")
        first, last = self._readings
        return {name: (last[name] - first[name]) * 1000 / (AGENTS * self._turns) for name in last}


def ours(replies: Replies, **settings: Any) -> dict[str, float]:
    course = Course(replies.turns)
    with model.serving(course, replies.send) as url, system.running() as pat:
        course.read = pat.cpu
        pat.launch(url, 1, AGENTS, **settings)
        return course.per_turn(pat.log)


def theirs(name: str, replies: Replies) -> dict[str, float]:
    course = Course(replies.turns)
    with (
        model.serving(course, replies.send) as url,
        peers.running(name, url, AGENTS, stream=replies.stream) as (pid, log),
    ):
        course.read = lambda: system.cpu_of(pid, name)
        return course.per_turn(log.read_text)


def measure() -> Iterator[Figure]:
    yield from _compare(STREAMED)
    yield from _compare(WHOLE)


def _compare(replies: Replies) -> Iterator[Figure]:
    label, free = replies.label, ours(replies)
    harness = _harness(free)
    yield Figure(f"{label}: pat", harness, "ms")
    yield Figure("  of that, its worker", free["agents"], "ms")
    yield Figure("  of that, Postgres", free["postgres"], "ms")
    yield Figure("  and for the command, in a sandbox", free[COMMANDS], "ms")
    capped = _harness(ours(replies, max_cost=1_000_000))
    yield Figure(f"{label}: pat with a spending cap", capped, "ms")
    yield Figure(f"{label}: with a cap, to without", capped / harness, "×", MOST_WITH_A_CAP)
    others = []
    for name, peer in peers.PEERS.items():
        others.append(used := theirs(name, replies))
        yield Figure(f"{label}: {name} {peer.version}", _harness(used), "ms")
        yield Figure("  and for the command, in no sandbox", used[COMMANDS], "ms")
    lightest = min(map(_harness, others))
    yield Figure(f"{label}: pat, to the lightest peer", harness / lightest, "×", replies.most)
    in_all = sum(free.values()) / min(sum(used.values()) for used in others)
    yield Figure(f"{label}: with commands, to the lightest peer", in_all, "×")


def _harness(used: Mapping[str, float]) -> float:
    return sum(used.values()) - used[COMMANDS]
