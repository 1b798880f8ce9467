"""This module lists and opens all that a sandbox's folder holds, following none of its links.

Unlike `sandbox.files`, it takes every name, kind and mode that a command can make.
"""

import errno
import hashlib
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path

from sandbox.files import MAX_DEPTH, FilesError, explained, opened, unlocked

DEEPEST = 2 * MAX_DEPTH  # the watchdog takes a deeper tree for a full disk
_STORABLE = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK, stat.S_IFIFO)

Searches = Callable[[str, Sequence[str]], bool]
"""This tells from a folder's path, and the names in it, whether to list what it holds."""


@dataclass(frozen=True, slots=True)
class Entry:
    """An entry is a file, folder, link or named pipe. Only a file has a size."""

    path: str
    mode: int
    size: int
    inode: int
    names: int
    modified: float
    changed_ns: int

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def unsearched(self) -> bool:
        """Return whether this is a folder that was too deep to look into."""
        return self.is_folder and self.path.count("/") >= DEEPEST


def survey(root: Path, searches: Searches | None = None) -> list[Entry]:
    """List everything but sockets by name, each folder before its contents, or raise FilesError."""
    with explained("read", "."):
        return [
            Entry(
                path,
                status.st_mode,
                status.st_size if stat.S_ISREG(status.st_mode) else 0,
                status.st_ino,
                status.st_nlink,
                status.st_mtime,
                status.st_ctime_ns,
            )
            for path, status in _walk(root, searches)
            if stat.S_IFMT(status.st_mode) in _STORABLE
        ]


def size_on_disk(root: Path) -> int:
    """Return the bytes that deleting the folder, if it exists, would free, or raise FilesError."""
    total, linked = 0, set()
    with explained("read", "."), unless_replaced():
        for _, status in _walk(root):
            if status.st_ino not in linked:
                total += status.st_blocks * 512
            if status.st_nlink > 1:
                linked.add(status.st_ino)
    return total


@contextmanager
def unless_replaced() -> Iterator[None]:
    """Pass over what a running command has just deleted, or replaced by another kind of thing."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            raise


class Tree:
    """A tree reaches paths from open folders, and keeps open those that lead to the last path."""

    def __init__(self, root: Path) -> None:
        self._open: list[tuple[str, int, ExitStack]] = []
        self._enter(root, None)

    def close(self) -> None:
        self._leave(0)

    def find(self, path: str) -> tuple[int, str]:
        """Return the path's open folder, which is valid until the next call, and its last name."""
        *parents, name = names = path.split("/")
        if {"", ".", ".."} & set(names):
            raise FilesError(f"{path!r} is no path inside a folder.")
        for depth, parent in enumerate(parents, start=1):
            if depth >= len(self._open) or self._open[depth][0] != parent:
                self._leave(depth)
                self._enter(parent, self._open[-1][1])
        return self._open[len(parents)][1], name

    def read(self, path: str) -> BufferedReader:
        """Open a regular file, even one that its owner may not read, and leave its mode as is."""
        folder, name = self.find(path)
        with opened(name, os.O_PATH | os.O_NOFOLLOW, folder) as handle:
            mode, pinned = os.fstat(handle).st_mode, Path(f"/proc/self/fd/{handle}")
            if not stat.S_ISREG(mode):
                raise FileNotFoundError(errno.ENOENT, "it is no longer a file")
            try:
                return pinned.open("rb")
            except PermissionError:
                pinned.chmod(stat.S_IMODE(mode) | stat.S_IRUSR)
                try:
                    return pinned.open("rb")
                finally:
                    pinned.chmod(stat.S_IMODE(mode))

    def target(self, path: str) -> str:
        """Return the path that a link points to."""
        folder, name = self.find(path)
        if not stat.S_ISLNK(os.lstat(name, dir_fd=folder).st_mode):
            raise FileNotFoundError(errno.ENOENT, "it is no longer a link")
        return os.readlink(name, dir_fd=folder)

    def digest(self, entry: Entry) -> str:
        """Return a string that is equal for two entries of one kind with the same content."""
        if entry.is_file:
            with self.read(entry.path) as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        return self.target(entry.path) if stat.S_ISLNK(entry.mode) else ""

    def _enter(self, name: str | Path, parent: int | None) -> None:
        stack = ExitStack()
        folder = stack.enter_context(unlocked(name, parent, need=0o500))
        self._open.append((str(name), folder, stack))

    def _leave(self, depth: int) -> None:
        while len(self._open) > depth:
            self._open.pop()[2].close()


def _walk(
    name: str | Path, searches: Searches | None = None, parent: int | None = None, prefix: str = ""
) -> Iterator[tuple[str, os.stat_result]]:
    with unlocked(name, parent, need=0o500) as folder:
        names = sorted(os.listdir(folder))  # noqa: PTH208  (a Path takes no descriptor)
        if prefix and searches and not searches(prefix.removesuffix("/"), names):
            return
        for inner in names:
            with unless_replaced():
                status = os.lstat(inner, dir_fd=folder)
                yield prefix + inner, status
                if stat.S_ISDIR(status.st_mode) and prefix.count("/") < DEEPEST:
                    yield from _walk(inner, searches, folder, f"{prefix}{inner}/")
