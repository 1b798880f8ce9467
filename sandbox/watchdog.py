"""The watchdog measures a running command, for limits that the kernel needs cgroups to hold."""

import os
import re
import stat
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from sandbox.files import MAX_DEPTH, unlocked
from sandbox.protocol import Ending, Limits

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


class Watchdog:
    """A watchdog watches one command. Make it before the command starts, and close it after."""

    def __init__(self, workspace: Path, limits: Limits) -> None:
        self._workspace = workspace
        self._limits = limits
        # A workspace that is too large already may shrink, but not grow.
        self._allowance = max(limits.disk, sum(_sizes(_entries(workspace), limits)))
        self.started_full = self._allowance > limits.disk
        self._survey: Generator[bool, None, None] | None = None
        _watching.add(self)

    def interval(self) -> float:
        """Return the seconds to leave between two calls of `breach`."""
        return max(_INTERVAL_SECONDS, len(_watching) / _CHECKS_PER_SECOND)

    def breach(self, root: Path) -> Ending | None:
        """Return the broken limit, if any, in the sandbox whose file system is at `root`."""
        try:
            names = os.listdir(proc := root / "proc")  # noqa: PTH208  (a Path for each is slow)
            processes = [proc / name for name in names if name.isdigit()]
            scratch = sum(_held_in(root / folder.lstrip("/")) for folder in SCRATCH_FOLDERS)
        except OSError:
            return None  # It is exiting.
        most_tasks = self._limits.processes + 1  # The first process is ours.
        if len(processes) > most_tasks:
            return Ending.PROCESSES
        statuses = dict(map(_status, processes))
        if sum(status.get("Threads", 0) for status in statuses.values()) > most_tasks:
            return Ending.PROCESSES
        # Resident sizes are quick to read, but count a page once for each fork that shares it.
        if _memory(list(statuses.values()), "Rss", scratch) > self._limits.memory:
            shares = [_share(process, status) for process, status in statuses.items()]
            if _memory(shares, "Pss_", scratch) > self._limits.memory:
                return Ending.MEMORY
        self._survey = self._survey or self._measure_disk(list(statuses))
        over = next(self._survey, None)
        if over is None:
            self._survey = None
        return Ending.DISK if over else None

    def overfilled(self) -> bool:
        """Return whether the workspace is now larger than the command was allowed to make it."""
        return any(self._measure_disk([]))

    def close(self) -> None:
        _watching.discard(self)
        if self._survey:
            self._survey.close()

    def _measure_disk(self, processes: list[Path]) -> Generator[bool, None, None]:
        """Measure the disk in slices, and yield after each whether the allowance is exceeded."""
        total = 0
        pause_at = time.monotonic() + _SLICE_SECONDS
        for size in _sizes(chain(_entries(self._workspace), _nameless(processes)), self._limits):
            total += size
            if total > self._allowance:
                yield True
            elif time.monotonic() > pause_at:
                yield False
                pause_at = time.monotonic() + _SLICE_SECONDS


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
    name: str | Path, parent: int | None = None, depth: int = 0
) -> Iterator[os.stat_result | None]:
    """Yield the status of everything under a folder, and None for a folder too deep to search."""
    if depth > 2 * MAX_DEPTH:
        yield None
        return
    with (
        suppress(FileNotFoundError, NotADirectoryError, PermissionError),
        unlocked(name, parent, need=0o500) as folder,
        os.scandir(folder) as entries,
    ):
        for entry in entries:
            with suppress(FileNotFoundError):
                yield entry.stat(follow_symlinks=False)
                if entry.is_dir(follow_symlinks=False):
                    yield from _entries(entry.name, folder, depth + 1)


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
