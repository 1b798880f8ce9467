"""Waking for a token costs more than reading it, so a reader lets a few tokens gather."""

import asyncio
import time

MOST_PAUSE = 0.1  # seconds, and so the most by which the end of a reply is heard late
PAUSE_SHARE = 0.25  # of the time that the reply has streamed, so that a quick one stays quick
WAIT = 0.002  # a chunk that took this long to come was not there when it was asked for


class Pace:
    """A reader pauses only once it has read all that had gathered, so it never falls behind."""

    def __init__(self) -> None:
        self._began = self._asked = time.monotonic()

    def heard(self) -> float:
        """Return the seconds to pause after the chunk that has just come."""
        now = time.monotonic()
        if now - self._asked < WAIT:
            return 0
        return min((now - self._began) * PAUSE_SHARE, MOST_PAUSE)

    async def rest(self, seconds: float) -> None:
        if seconds:
            await asyncio.sleep(seconds)
        self._asked = time.monotonic()
