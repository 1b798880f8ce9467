"""A press runs renderings in turn, and rests after each, so that it has a set share of a core."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from enum import Enum, auto
from functools import lru_cache
from typing import TypeVar

from channels.db import database_sync_to_async

Result = TypeVar("Result")


class Lane(Enum):
    """Each lane has a press of its own, so a queue in one holds up none of the others."""

    SHARED = auto()  # one rendering serves many readers
    POSTS = auto()  # a team's page has a new post, which need not wait behind other news
    PERSONAL = auto()  # most readers need a rendering of their own
    COSTLY = auto()  # a rendering may take seconds, and is made seldom


class Turn:
    cpu_seconds = 0.0

    async def run(self, work: Callable[[], Result]) -> Result:
        """Do the work on a thread, where it may use the database."""

        def timed() -> Result:
            began = time.thread_time()
            try:
                return work()
            finally:
                self.cpu_seconds += time.thread_time() - began

        result: Result = await database_sync_to_async(timed, thread_sensitive=False)()
        return result


class Press:
    def __init__(self, threads: int, share: float) -> None:
        self._free = asyncio.Semaphore(threads)
        self._rest_per_second = threads / share - 1

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[Turn]:
        await self._free.acquire()
        turn = Turn()
        try:
            yield turn
        finally:
            rest = turn.cpu_seconds * self._rest_per_second
            asyncio.get_running_loop().call_later(rest, self._free.release)


def press(lane: Lane) -> Press:
    return _presses(asyncio.get_running_loop())[lane]


@lru_cache(maxsize=1)
def _presses(_loop: asyncio.AbstractEventLoop) -> dict[Lane, Press]:
    return {
        Lane.SHARED: Press(threads=2, share=0.5),  # one may work while the other waits for a query
        Lane.POSTS: Press(threads=2, share=0.4),
        Lane.PERSONAL: Press(threads=1, share=0.2),
        Lane.COSTLY: Press(threads=1, share=0.2),
    }
