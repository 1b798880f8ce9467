"""This module follows runs until they have ended, through restarts of their server."""

import math
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from inputs.faults import Fault
from pat.connection import ANSWER_SECONDS, Connection
from pat.display import Display
from pat.errors import Unreachable, refusal

FIRST_PAUSE = 0.2
LONGEST_PAUSE = 2.0
SHORTEST_TRY = 5.0  # seconds that a request gets, however near the deadline is

Progress = dict[str, Any]
Timeout = float | str | timedelta | None


def polls(
    connection: Connection, ids: Sequence[int], timeout: Timeout, display: Display
) -> Iterator[list[Progress]]:
    """Yield the runs' progress until all are final, or raise TimeoutError."""
    deadline, pause = time.monotonic() + _seconds(timeout), FIRST_PAUSE
    known: dict[int, Progress] = {}
    while True:
        try:
            for each in ids:
                if each not in known or known[each]["provisional"]:
                    seconds = min(max(deadline - time.monotonic(), SHORTEST_TRY), ANSWER_SECONDS)
                    known[each] = connection.glance(f"/experiments/{each}/progress", seconds)
            display.show(runs := list(known.values()))
            yield runs
            if not any(run["provisional"] for run in runs):
                return
        except Unreachable as error:
            display.note(f"{error} Still trying.")
        left = deadline - time.monotonic()
        if left <= 0:
            subject = f"Experiment {ids[0]}" if len(ids) == 1 else "The study"
            raise TimeoutError(f"{subject} was not seen to end in time. It has not been stopped.")
        time.sleep(min(pause, left))
        pause = min(pause * 1.2, LONGEST_PAUSE)


def _seconds(timeout: Timeout) -> float:
    if isinstance(timeout, timedelta):
        return timeout.total_seconds()
    if not isinstance(timeout, str):
        return math.inf if timeout is None else timeout
    from inputs.quantities import parse_duration

    try:
        return parse_duration(timeout)
    except ValueError as error:
        raise refusal([Fault("timeout", str(error))]) from None
