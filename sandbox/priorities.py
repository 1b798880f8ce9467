"""This module decides how much CPU a background command gets when programs compete for it.

An ordinary user can't raise pat's own processes above other programs. So a background command
weighs a little less than an ordinary program, and when there are more of them than cores, they
share that weight for each core. They never starve, and a crowd of them can't starve a scorer.
"""

import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sandbox import kernel_files
from sandbox.protocol import Command

LEAST_NICENESS = 2
MOST_NICENESS = 19
# Niceness can't be taken back. By the crowd at their start, the commands that last as long as
# their agents would have unequal shares for good.
LASTING_NICENESS = 5
_STEP = 1.25  # by which the kernel divides a weight for each point of niceness
_ORDINARY_SHARES = 1024
_RETRY_SECONDS = 0.1

_running = 0
_counting = threading.Lock()
_refused: dict[int, int] = {}  # the niceness that each process's session is still to be given
_retrying = threading.Lock()


def niceness_among(commands: int, cores: int) -> int:
    """Return the niceness of one of so many background commands, which run at once."""
    crowding = round(math.log(max(commands / cores, 1), _STEP))
    return min(LEAST_NICENESS + crowding, MOST_NICENESS)


@contextmanager
def niceness_of(command: Command) -> Iterator[int]:
    """Yield how much nicer than this process the command is. It counts as running in the block."""
    global _running
    if not command.background or math.isinf(command.timeout):
        yield LASTING_NICENESS if command.background else 0
        return
    with _counting:
        _running += 1
        crowd = _running
    try:
        yield niceness_among(crowd, len(os.sched_getaffinity(0)))
    finally:
        with _counting:
            _running -= 1


def cpu_shares(niceness: int) -> int:
    """Return that niceness as a container's weight, or 0 for the engine's default."""
    return round(_ORDINARY_SHARES / _STEP**niceness) if niceness else 0


@contextmanager
def lowered(pid: int, niceness: int) -> Iterator[None]:
    """Lower a process that leads its own session. Stay in the block for as long as it runs."""
    if niceness:
        os.setpriority(os.PRIO_PROCESS, pid, os.getpriority(os.PRIO_PROCESS, 0) + niceness)
        if not _lower_session(pid, niceness):
            _refused[pid] = niceness
            if _retrying.acquire(blocking=False):
                threading.Thread(target=_keep_trying, daemon=True).start()
    try:
        yield
    finally:
        _refused.pop(pid, None)


def _keep_trying() -> None:
    """Lower the refused sessions, the oldest first. One thread does so for all, from then on."""
    while True:
        time.sleep(_RETRY_SECONDS)
        for pid, niceness in _refused.copy().items():
            if not _lower_session(pid, niceness):
                break
            _refused.pop(pid, None)


def _lower_session(pid: int, niceness: int) -> bool:
    """Some kernels share the CPU between sessions first. Return False if it must be tried again."""
    try:
        kernel_files.write(f"/proc/{pid}/autogroup", niceness)
    except BlockingIOError:  # ordinary users get ten such writes a second, between them all
        return False
    except OSError:
        pass
    return True
