"""The kernel holds these limits. They are set on a sandbox's first process, and inherited."""

import os
import platform
import random
import re
import resource
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from sandbox import kernel_files, priorities
from sandbox.protocol import CORE, Command
from sandbox.watchdog import BLOCK

_OPEN_FILES = 4096
_FILE_SIZE_WHEN_FULL = 64 * 2**10
# Programs reserve far more memory than they touch, a stack for each thread for instance.
_SPARE_ADDRESSES = 4 * 2**30
# Leaves the watchdog room to see the limit broken, and to name it.
SPARE_PROCESSES = 16

_cpu_users: Counter[int] = Counter()
_cpu_lock = threading.Lock()


@cache
def kernel_counts_processes() -> bool:
    """Return whether RLIMIT_NPROC holds. It spares root, and before Linux 5.14 it was per user."""
    version = tuple(int(number) for number in re.findall(r"\d+", platform.release())[:2])
    return os.getuid() != 0 and version >= (5, 14)


def ceilings(command: Command, *, disk_full: bool) -> dict[str, int]:
    """Return the limits on each of the command's processes, by an RLIMIT's lower-case name."""
    return {
        "core": 0,
        "nofile": _OPEN_FILES,
        "data": command.limits.memory + _SPARE_ADDRESSES,
        "fsize": _FILE_SIZE_WHEN_FULL if disk_full else command.limits.disk + BLOCK,
    }


@contextmanager
def limited(pid: int, command: Command, *, disk_full: bool) -> Iterator[None]:
    """Limit a process that has no children yet. Stay in the block for as long as it runs."""
    wanted = ceilings(command, disk_full=disk_full)
    if kernel_counts_processes():
        wanted["nproc"] = command.limits.processes + SPARE_PROCESSES
    for name, ceiling in wanted.items():
        kind = getattr(resource, f"RLIMIT_{name.upper()}")
        _, hard = resource.prlimit(pid, kind)
        value = ceiling if hard == resource.RLIM_INFINITY else min(ceiling, hard)
        resource.prlimit(pid, kind, (value, value))
    # If the machine runs out of memory, commands go before the database does.
    kernel_files.write(f"/proc/{pid}/oom_score_adj", 1000)
    with priorities.niceness_of(command) as niceness, scheduled(pid, command, niceness):
        yield


@contextmanager
def scheduled(pid: int, command: Command, niceness: int) -> Iterator[None]:
    """Set the process's priority and its CPUs, which count as in use during the block."""
    with priorities.lowered(pid, niceness), cpus_for(command) as cpus:
        if command.pinned:
            os.sched_setaffinity(pid, cpus)
        yield


@contextmanager
def cpus_for(command: Command) -> Iterator[list[int]]:
    """Yield the command's own core, or else its allowance's CPUs or the least used ones.

    Reserved cores are a last resort.
    """
    shared = command.share.allowance.cpus if command.share else Counter()
    every = os.sched_getaffinity(0)
    own = command.held.get(CORE)
    allowed = {int(own)} if own else every - command.reserved_cores or every
    with _cpu_lock:
        # Ties are broken by chance, so that other workers don't all pick the same CPU.
        ranked = sorted(
            allowed, key=lambda cpu: (not shared[cpu], _cpu_users[cpu], random.random())
        )
        chosen = ranked[: command.limits.cpus]
        _cpu_users.update(chosen)
        joined = [] if own else chosen
        shared.update(joined)
    try:
        yield chosen
    finally:
        with _cpu_lock:
            _cpu_users.subtract(chosen)
            shared.subtract(joined)
