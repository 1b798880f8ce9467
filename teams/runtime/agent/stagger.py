"""News for all of a worker's agents, such as a stop, wakes their threads some at a time.

Thousands that woke together would contend for the interpreter's lock, and starve the heartbeat.
"""

import threading
import time
from collections.abc import Callable

from llm.eventloop import shared_loop

AT_ONCE = 256
A_SECOND = 100  # after those


class Stagger:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last_turn = 0.0
        self._waiting: set[Callable[[], None]] = set()

    @property
    def room(self) -> float:
        """Count the threads that could be woken now without a wait. It is negative in a queue."""
        return min((time.monotonic() - self._last_turn) * A_SECOND, AT_ONCE)

    def call(self, wake: Callable[[], None]) -> None:
        """Call it now, or in its turn. If it already waits for one, it is called only then."""
        with self._lock:
            if wake in self._waiting:
                return
            now = time.monotonic()
            self._last_turn = max(self._last_turn, now - AT_ONCE / A_SECOND) + 1 / A_SECOND
            if (delay := self._last_turn - now) > 0:
                self._waiting.add(wake)
                loop = shared_loop()
                loop.call_soon_threadsafe(loop.call_later, delay, self._call_waiting, wake)
                return
        wake()

    def _call_waiting(self, wake: Callable[[], None]) -> None:
        with self._lock:
            self._waiting.remove(wake)
        wake()
