"""A worker is *evicted* when Slurm ends its job, which sends SIGTERM to every process in it.

A command or a scorer may then die before the worker has heard anything, and look as if it had
failed. But Slurm first sends SIGCONT to them all. A worker that keeps SIGCONT blocked finds it
pending before any of them has died, and so knows not to record what they left.
"""

import math
import signal
import threading
import time

WARNING_SECONDS = 5.0  # If no SIGTERM follows by then, a suspended job was only resumed.

_told_to_stop = threading.Event()
_evicted = threading.Event()
_looking = threading.Lock()
_warned_until = -math.inf


def watch() -> None:
    """Call this before any thread starts. The processes that this one starts inherit it."""
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCONT})


def note_stop() -> None:
    _told_to_stop.set()


def is_under_way() -> bool:
    """Tell whether this worker's commands may have been killed. After a SIGCONT, wait to see."""
    global _warned_until
    with _looking:
        if signal.sigtimedwait({signal.SIGCONT}, 0):
            _warned_until = time.monotonic() + WARNING_SECONDS
    if (left := _warned_until - time.monotonic()) > 0 and _told_to_stop.wait(left):
        _evicted.set()
    return _evicted.is_set()
