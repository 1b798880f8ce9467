"""Where pat has a cgroup of its own, each command runs in one beneath it, which has its limits.

A cgroup is dear to make, and lingers in the kernel while any page that it read is cached. So one
that a command left as good as new serves the next command that has the same limits.
"""

import errno
import itertools
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sandbox import delegation, kernel_files
from sandbox.delegation import Delegation, NotDelegated
from sandbox.protocol import Ending, Limits, SandboxError
from sandbox.spares import Claim, Spares

# What stays charged may be files in a tmpfs, which the next command could not push out.
_MOST_LEFT_BYTES = 4 * 2**20
_EMPTYING_SECONDS = 2


@dataclass(frozen=True)
class _MemoryFiles:
    limit: str
    swap: str
    used: str
    events: str
    exhausted: re.Pattern[bytes]
    """This finds the count, among the events, of the times that memory ran out."""
    hits: str | None = None
    """This counts the times that the limit was reached, if `exhausted` has other causes too."""


_MEMORY_FILES = {
    1: _MemoryFiles(
        limit="memory.limit_in_bytes",
        swap="memory.swappiness",
        used="memory.usage_in_bytes",
        events="memory.oom_control",
        exhausted=re.compile(rb"(?m)^oom_kill [1-9]"),
        hits="memory.failcnt",
    ),
    2: _MemoryFiles(
        limit="memory.max",
        swap="memory.swap.max",
        used="memory.current",
        events="memory.events",
        exhausted=re.compile(rb"(?m)^oom [1-9]"),
    ),
}
_REFUSED_FORK = re.compile(rb"(?m)^max [1-9]")


class Cgroup:
    """This is one command's cgroup. In cgroup v1 it has a folder for each controller."""

    def __init__(self, memory: Path, pids: Path, files: _MemoryFiles) -> None:
        self._memory, self._pids, self._files = memory, pids, files
        self._folders = {memory, pids}

    def make(self, memory: int, processes: int) -> None:
        for folder in self._folders:
            folder.mkdir()
        kernel_files.write(f"{self._memory}/{self._files.limit}", memory)
        with suppress(FileNotFoundError):  # The kernel does not account for swap.
            kernel_files.write(f"{self._memory}/{self._files.swap}", 0)
        kernel_files.write(f"{self._pids}/pids.max", processes)

    def admit(self, pid: int) -> None:
        """Move a process that has no children yet into this cgroup."""
        for folder in self._folders:
            kernel_files.write(f"{folder}/cgroup.procs", pid)

    def breach(self) -> Ending | None:
        """Return the limit for which the kernel has refused a fork or killed a process, if any.

        The command is not blamed if it was the machine, or the worker's job, that had no room.
        """
        if self._was_refused_a_fork() and self._reached_process_limit():
            return Ending.PROCESSES
        if self._ran_out_of_memory() and self._reached_memory_limit():
            return Ending.MEMORY
        return None

    def is_as_new(self) -> bool:
        return (
            _number(self._pids, "pids.current") == 0
            and _number(self._memory, self._files.used) <= _MOST_LEFT_BYTES
            and not self._was_refused_a_fork()
            and not self._ran_out_of_memory()
            # The next command would be blamed for these hits if the machine ran out of memory.
            and not (self._files.hits and self._reached_memory_limit())
        )

    def remove(self) -> None:
        for folder in self._folders:
            with suppress(OSError):  # It then goes with the worker's other cgroups.
                _remove(folder)

    def _was_refused_a_fork(self) -> bool:
        return bool(_REFUSED_FORK.search(kernel_files.read(f"{self._pids}/pids.events")))

    def _ran_out_of_memory(self) -> bool:
        events = kernel_files.read(f"{self._memory}/{self._files.events}")
        return bool(self._files.exhausted.search(events))

    def _reached_process_limit(self) -> bool:
        with suppress(FileNotFoundError):  # An older kernel keeps no peak.
            return _number(self._pids, "pids.peak") >= _number(self._pids, "pids.max")
        return True

    def _reached_memory_limit(self) -> bool:
        return not self._files.hits or _number(self._memory, self._files.hits) > 0


class Cgroups:
    """These are one worker's cgroups, in a folder that it has claimed in the delegated one."""

    def __init__(self, delegated: Delegation) -> None:
        claims = {each: Claim(each, _remove) for each in {delegated.memory, delegated.pids}}
        self._memory, self._pids = claims[delegated.memory], claims[delegated.pids]
        self._files = _MEMORY_FILES[delegated.version]
        self._spares: Spares[Cgroup] = Spares(Cgroup.remove)
        self._numbers = itertools.count()
        if delegated.version == 2:
            delegation.enable_controllers(self._memory.folder)
        with self.lent_for(Limits(), 0) as trial:  # A missing file shows now, and not in a run.
            trial.breach()

    @contextmanager
    def lent_for(self, limits: Limits, own_processes: int) -> Iterator[Cgroup]:
        """Yield an empty cgroup for a sandbox. Stay in the block until its processes are gone."""
        kind = (limits.memory, limits.processes + own_processes)
        cgroup = self._spares.take(kind) or self._new(*kind)
        try:
            yield cgroup
        finally:
            if cgroup.is_as_new():
                self._spares.keep(kind, cgroup)
            else:
                cgroup.remove()

    def sweep(self) -> None:
        """Remove the cgroups of workers that were killed."""
        for claim in {self._memory, self._pids}:
            claim.sweep()

    def _new(self, memory: int, processes: int) -> Cgroup:
        name = f"command-{next(self._numbers)}"
        cgroup = Cgroup(self._memory.folder / name, self._pids.folder / name, self._files)
        try:
            cgroup.make(memory, processes)
        except OSError:
            cgroup.remove()
            raise
        return cgroup


def open_cgroups() -> Cgroups:
    """Return this worker's cgroups, or raise NotDelegated if it is to do without.

    It raises SandboxError instead if the user has said that there are some.
    """
    try:
        try:
            return Cgroups(delegation.take())
        except OSError as error:
            raise NotDelegated(f"pat can't make a cgroup ({error})") from error
    except NotDelegated as reason:
        if not delegation.wanted():
            raise
        raise SandboxError(
            f"{delegation.SETTING} is true, but {reason}. Start pat in a cgroup that is delegated "
            f"to it, or unset {delegation.SETTING}."
        ) from reason


def _number(folder: Path, name: str) -> int:
    return int(kernel_files.read(f"{folder}/{name}"))


def _remove(folder: Path) -> None:
    """Remove a cgroup and those in it. Processes that were just killed get a moment to go."""
    with os.scandir(folder) as entries:
        children = [entry.name for entry in entries if entry.is_dir()]
    for child in children:
        _remove(folder / child)
    deadline = time.monotonic() + _EMPTYING_SECONDS
    while True:
        try:
            return folder.rmdir()
        except OSError as error:
            if error.errno != errno.EBUSY or time.monotonic() > deadline:
                raise
        time.sleep(0.01)
