"""The watchdog measures a running command, for the limits that the kernel does not hold."""

import os
import re
import stat
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from sandbox.cgroups import Cgroup
from sandbox.files import MAX_DEPTH, open_unlocked
from sandbox.kernel_files import resolved
from sandbox.processes import listed
from sandbox.protocol import Command, Ending, Limits

BLOCK = 4096
SCRATCH_FOLDERS = ("/tmp", "/dev/shm")
# A large workspace is measured a slice at a time, so that the other checks stay punctual.
_SLICE_SECONDS = 0.02
_INTERVAL_SECONDS = 0.15
# All the watchdogs of a process share this rate, or they would starve its other threads.
_CHECKS_PER_SECOND = 250
_BYTES_PER_INODE = 1024
_FIELD = re.compile(rb"^(Threads|RssAnon|RssShmem|Pss_Anon|Pss_Shmem):\s+(\d+)", re.MULTILINE)

_watching: set["Watchdog"] = set()


@dataclass(frozen=True)
class _Use:
    """This is what one sandbox's command was using at one look."""

    processes: int
    statuses: dict[Path, dict[str, int]]
    scratch: int

    def tasks(self) -> int:
        threads = sum(status.get("Threads", 0) for status in self.statuses.values())
        return max(self.processes, threads)

    def resident(self) -> int:
        return _memory(list(self.statuses.values()), "Rss", self.scratch)

    def memory(self) -> int:
        shares = [_share(process, status) for process, status in self.statuses.items()]
        return _memory(shares, "Pss_", self.scratch)


class Watchdog:
    """A watchdog watches one command. Make it before the command starts, and close it after.

    Each of the backend's sandboxes has `own_processes` that are not the command's. A `cgroup`
    holds the command's own memory and processes. They are then measured only to add them to those
    of the other commands in its allowance.
    """

    def __init__(self, command: Command, own_processes: int, cgroup: Cgroup | None = None) -> None:
        self._cgroup = cgroup
        self.own_processes = own_processes
        self._folders = [workspace := resolved(command.workspace)]
        if command.home and not f"{(home := resolved(command.home))}/".startswith(f"{workspace}/"):
            self._folders.append(home)
        self._limits = limits = command.limits
        self._share = command.share
        self._as_root = command.as_root
        # A workspace that is too large already may shrink, but not grow.
        self._most_disk = max(limits.disk, sum(_sizes(self._files(), limits)))
        self.started_full = self._most_disk > limits.disk
        self._survey: Generator[bool, None, None] | None = None
        _watching.add(self)

    def interval(self) -> float:
        """Return the seconds to leave between two calls of `breach`."""
        return max(_INTERVAL_SECONDS, len(_watching) / _CHECKS_PER_SECOND)

    def breach(self, root: Path) -> Ending | None:
        """Return the broken limit, if any, in the sandbox whose file system is at `root`."""
        if self._as_root:
            return None  # Its container's cgroup and `docker_root.Keeper` hold the limits.
        if self._cgroup and (ending := self._cgroup.breach()):
            return ending
        if not (own := self._look(root)):
            return None  # It is exiting.
        elders = list(filter(None, map(self._look, self._share.elders() if self._share else [])))
        if (elders or not self._cgroup) and (ending := _excess(own, elders, self._limits)):
            return ending
        everyone = [process for use in (own, *elders) for process in use.statuses]
        self._survey = self._survey or self._measure_disk(everyone)
        over = next(self._survey, None)
        if over is None:
            self._survey = None
        return Ending.DISK if over else None

    def final_breach(self) -> Ending | None:
        """Return the limit that a command which has exited broke since the last look, if any."""
        if self._cgroup and (ending := self._cgroup.breach()):
            return ending
        return Ending.DISK if any(self._measure_disk([])) else None

    def close(self) -> None:
        _watching.discard(self)
        if self._share:
            self._share.leave()
        if self._survey:
            self._survey.close()

    def _look(self, root: Path) -> _Use | None:
        try:
            processes = listed(root, self.own_processes)
            scratch = sum(_held_in(root / folder.lstrip("/")) for folder in SCRATCH_FOLDERS)
        except OSError:
            return None
        return _Use(
            len(processes), dict(map(_status, processes[: self._limits.processes])), scratch
        )

    def _files(self) -> Iterator[os.stat_result | None]:
        return chain.from_iterable(map(_entries, self._folders))

    def _measure_disk(self, processes: list[Path]) -> Generator[bool, None, None]:
        """Measure the disk in slices, and yield after each whether the allowance is exceeded."""
        total = 0
        pause_at = time.monotonic() + _SLICE_SECONDS
        for size in _sizes(chain(self._files(), _nameless(processes)), self._limits):
            total += size
            if total > self._most_disk:
                yield True
            elif time.monotonic() > pause_at:
                yield False
                pause_at = time.monotonic() + _SLICE_SECONDS


def _excess(own: _Use, elders: list[_Use], limits: Limits) -> Ending | None:
    if _too_much(_Use.tasks, own, elders, limits.processes):
        return Ending.PROCESSES
    # Resident sizes are quick to read, but count a page once for each fork that shares it.
    resident = sum(use.resident() for use in (own, *elders))
    if resident > limits.memory and _too_much(_Use.memory, own, elders, limits.memory):
        return Ending.MEMORY
    return None


def _too_much(measure: Callable[[_Use], int], own: _Use, elders: list[_Use], limit: int) -> bool:
    """Return whether the command must give way. Elders that are over the limit do so first."""
    used, theirs = measure(own), sum(map(measure, elders))
    return used > limit or theirs <= limit < theirs + used


def _sizes(files: Iterator[os.stat_result | None], limits: Limits) -> Iterator[int]:
    """Yield each file's size, at least a block. Content counts once, even if linked or moved."""
    seen = set()
    for file in files:
        if file is None:
            yield limits.disk
        elif file.st_size <= BLOCK or (file.st_dev, file.st_ino) in seen:
            yield BLOCK
        else:
            seen.add((file.st_dev, file.st_ino))
            yield file.st_size


def _entries(
    name: str, parent: int | None = None, depth: int = 0
) -> Iterator[os.stat_result | None]:
    """Yield the status of everything under a folder, and None for a folder too deep to search."""
    if depth > 2 * MAX_DEPTH:
        yield None
        return
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        folder = open_unlocked(name, parent, need=0o500)
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    try:
                        file = entry.stat(follow_symlinks=False)
                    except FileNotFoundError:
                        continue
                    yield file
                    if stat.S_ISDIR(file.st_mode):
                        yield from _entries(entry.name, folder, depth + 1)
        finally:
            os.close(folder)


def _nameless(processes: list[Path]) -> Iterator[os.stat_result]:
    """Yield the status of files that are open but in no folder, as they still take room."""
    for process in processes:
        with suppress(OSError):
            for descriptor in (process / "fd").iterdir():
                with suppress(OSError):
                    file = descriptor.stat()
                    if stat.S_ISREG(file.st_mode) and file.st_nlink == 0:
                        yield file


def _held_in(tmpfs: Path) -> int:
    usage = os.statvfs(tmpfs)
    content = (usage.f_blocks - usage.f_bfree) * usage.f_frsize
    return content + (usage.f_files - usage.f_ffree) * _BYTES_PER_INODE


def _memory(processes: list[dict[str, int]], measure: str, scratch: int) -> int:
    private = sum(process.get(f"{measure}Anon", 0) for process in processes) * 1024
    shared = sum(process.get(f"{measure}Shmem", 0) for process in processes) * 1024
    return private + max(shared, scratch)  # Mapped scratch files are in both.


def _status(process: Path) -> tuple[Path, dict[str, int]]:
    """Return the /proc folder of one of the process's living threads, and its status figures."""
    with suppress(OSError):
        status = _fields(process / "status")
        if "RssAnon" not in status and status.get("Threads", 0) > 1:
            # Its first thread has exited, and reports no memory.
            for thread in (process / "task").iterdir():
                if "RssAnon" in (other := _fields(thread / "status")):
                    return thread, other
        return process, status
    return process, {}


def _share(process: Path, status: dict[str, int]) -> dict[str, int]:
    """Return a process's share of its pages, or all of them if the kernel won't say."""
    whole = {"Pss_Anon": status.get("RssAnon", 0), "Pss_Shmem": status.get("RssShmem", 0)}
    try:
        return whole | _fields(process / "smaps_rollup")
    except PermissionError:
        return whole
    except OSError:
        return {}


def _fields(path: Path) -> dict[str, int]:
    with path.open("rb", buffering=0) as file:
        return {name.decode(): int(value) for name, value in _FIELD.findall(file.read())}
