"""This module moves files in and out of a sandbox's folders, following none of their links.

Every step is taken from an open folder with O_NOFOLLOW, so this holds even while a command is
rearranging the tree.
"""

import errno
import os
import stat
import struct
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

MAX_DEPTH = 64
MAX_PATH_BYTES = 1024
MAX_ENTRIES_SEARCHED = 200_000

FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# Archives are addressed by their hash for ever, so this layout can never change. It has no
# compression, whose bytes vary between library versions.
_MAGIC = b"pat1"
_HEADER = struct.Struct(">H?Q")  # the path's length, executable, the content's length


@dataclass(frozen=True)
class File:
    content: bytes
    executable: bool = False


Files = Mapping[str, File]
"""The keys are relative POSIX paths."""

_Pattern = tuple[str, ...]


class FilesError(Exception):
    """Files could not be read or written. The message is fit to show to an agent."""


def collect(
    root: Path,
    patterns: Sequence[str],
    *,
    max_bytes: int,
    max_files: int,
    without: Collection[str] = (),
) -> dict[str, File]:
    """Return the regular files under `root` that match a pattern, sorted by path.

    `*`, `?` and `[…]` match within a name, and `**` matches any number of folders. A folder's plain
    name stands for all that it holds. A pattern may match nothing. Wildcards pass over links and
    special files, but naming one is an error. The folders in `without` are not searched.
    """
    files: dict[str, File] = {}
    room = max_bytes
    searched = 0

    def search(folder: int, prefix: str, wanted: set[_Pattern]) -> None:
        nonlocal room, searched
        with os.scandir(folder) as entries:
            for entry in entries:
                searched += 1
                if searched > MAX_ENTRIES_SEARCHED:
                    raise FilesError(
                        f"There are over {MAX_ENTRIES_SEARCHED:,} files to search. Delete some."
                    )
                path = prefix + entry.name
                rest = _advance(wanted, entry.name)
                named = any(pattern[0] == entry.name for pattern in wanted)
                with explained("read", path), suppress(FileNotFoundError):
                    if entry.is_dir(follow_symlinks=False):
                        if named and () in rest:
                            rest.add(("**",))
                        if (rest := rest - {()}) and path not in without:
                            _split(path)
                            with opened(entry.name, FOLDER, folder) as inner:
                                search(inner, f"{path}/", rest)
                    elif not entry.is_file(follow_symlinks=False):
                        if named:
                            raise _not_regular(path, link=entry.is_symlink())
                    elif () in rest:
                        _split(path)
                        if len(files) == max_files:
                            raise FilesError(f"More than {max_files:,} files match. Use fewer.")
                        files[path] = _read(folder, path, room, max_bytes)
                        room -= len(files[path].content)

    with explained("read", "."), opened(root, FOLDER) as top:
        search(top, "", {_split(pattern) for pattern in patterns})
    return dict(sorted(files.items()))


def read(root: Path, path: str, *, max_bytes: int) -> File:
    """Return one regular file under `root`. The path is taken as it is, with no wildcards."""
    *parents, _ = names = _split(path)
    with explained("read", path), ExitStack() as stack:
        folder = stack.enter_context(opened(root, FOLDER))
        for parent in parents:
            folder = stack.enter_context(opened(parent, FOLDER, folder))
        return _read(folder, "/".join(names), max_bytes, max_bytes)


def matches(path: str, patterns: Sequence[str]) -> bool:
    """Return whether a pattern of `collect` matches the path, or a folder that the path is in."""
    wanted = {_split(pattern) for pattern in patterns}
    for name in path.split("/"):
        wanted = _advance(wanted, name)
        if () in wanted:
            return True
    return False


def place(root: Path, files: Files) -> None:
    """Write files under `root`, making folders as needed.

    Each file is replaced whole or not at all. A link in its place is replaced too; a link on the
    way to it is an error. A bad path is refused before anything is written.
    """
    paths = {path: _split(path) for path in files}
    with explained("write", "."):
        root.mkdir(parents=True, exist_ok=True)
    for path, (*parents, name) in paths.items():
        with explained("write", path), ExitStack() as stack:
            folder = stack.enter_context(opened(root, FOLDER))
            for parent in parents:
                with suppress(FileExistsError):
                    os.mkdir(parent, 0o755, dir_fd=folder)
                folder = stack.enter_context(opened(parent, FOLDER, folder))
            _write(folder, name, files[path])


def remove(root: Path) -> None:
    """Delete a tree, whatever its depth and permissions. It need not exist."""
    with explained("delete", root.name), suppress(FileNotFoundError):
        if not stat.S_ISDIR(root.lstat().st_mode):
            root.unlink()
            return
        with unlocked(root) as top:
            # Moving each inner folder up to the top needs neither recursion nor long paths.
            pending = _clear(top, top)
            while pending:
                name = pending.pop()
                with unlocked(name, top) as folder:
                    pending += _clear(folder, top)
                os.rmdir(name, dir_fd=top)
        root.rmdir()


def pack(files: Files) -> bytes:
    """Pack files into one archive. The same files give the same bytes, everywhere and for ever."""
    pieces = [_MAGIC]
    by_name = {"/".join(_split(path)).encode(): file for path, file in files.items()}
    if len(by_name) < len(files):
        raise FilesError("Two of the paths name the same file.")
    for name, file in sorted(by_name.items()):
        pieces += [_HEADER.pack(len(name), file.executable, len(file.content)), name, file.content]
    return b"".join(pieces)


def unpack(data: bytes) -> dict[str, File]:
    """Return the files that `pack` was given."""
    damaged = FilesError("The archive is damaged.")
    if data[: len(_MAGIC)] != _MAGIC:
        raise damaged
    files = {}
    end = len(_MAGIC)
    while end < len(data):
        name_at = end + _HEADER.size
        if name_at > len(data):
            raise damaged
        name_size, executable, size = _HEADER.unpack_from(data, end)
        content_at = name_at + name_size
        end = content_at + size
        if end > len(data):
            raise damaged
        path = str(data[name_at:content_at], "utf-8", "surrogateescape")
        _split(path)
        files[path] = File(bytes(data[content_at:end]), executable)
    return files


def open_unlocked(name: str | Path, parent: int | None = None, need: int = 0o700) -> int:
    """Open a folder that is no link, first giving its owner back the permissions in `need`."""
    handle = os.open(name, os.O_PATH | FOLDER, dir_fd=parent)
    try:
        mode = stat.S_IMODE(os.fstat(handle).st_mode)
        if mode & need != need:
            Path(f"/proc/self/fd/{handle}").chmod(mode | need)
        return os.open(".", FOLDER, dir_fd=handle)
    finally:
        os.close(handle)


@contextmanager
def unlocked(name: str | Path, parent: int | None = None, need: int = 0o700) -> Iterator[int]:
    """Keep a folder open during the block, as `open_unlocked` opens it."""
    folder = open_unlocked(name, parent, need)
    try:
        yield folder
    finally:
        os.close(folder)


def _split(path: str) -> tuple[str, ...]:
    """Split a path into names. Raise FilesError if it leaves its folder or can't be stored."""
    names = tuple(name for name in path.split("/") if name not in ("", "."))
    if "\0" in path or any("\ud800" <= character <= "\udfff" for character in path):
        raise FilesError(f"The name {_shown(path)} is not plain UTF-8 text. Use another.")
    if path.startswith("/") or ".." in names or not names:
        raise FilesError(f"{_shown(path)} must be a relative path to a file, without '..'.")
    if len(names) > MAX_DEPTH or len(path.encode()) > MAX_PATH_BYTES:
        raise FilesError(
            f"{_shown(path)} is over {MAX_DEPTH} folders deep or {MAX_PATH_BYTES} bytes long. "
            "Use a shorter path."
        )
    return names


def _advance(patterns: set[_Pattern], name: str) -> set[_Pattern]:
    """Return the rest of each pattern that accepts this name. An empty rest is a full match."""
    rest = set()
    for pattern in patterns:
        while pattern and pattern[0] == "**":
            rest.add(pattern)
            pattern = pattern[1:]
        if not pattern or pattern[0] == name or fnmatchcase(name, pattern[0]):
            rest.add(pattern[1:])
    return rest


def _read(folder: int, path: str, room: int, max_bytes: int) -> File:
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK  # It may have just become a FIFO.
    with opened(path.rpartition("/")[2], flags, folder) as descriptor:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise _not_regular(path, link=False)
        if status.st_size > room:
            raise FilesError(
                f"With {_shown(path)} ({status.st_size:,} bytes) the files are over the limit of "
                f"{max_bytes:,} bytes. Make them smaller."
            )
        with os.fdopen(descriptor, "rb", closefd=False) as stream:
            return File(stream.read(status.st_size), bool(status.st_mode & stat.S_IXUSR))


def _write(folder: int, name: str, file: File) -> None:
    draft = f".{uuid.uuid4().hex}"
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(file.content)
            os.fchmod(descriptor, 0o755 if file.executable else 0o644)
        os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except OSError:
        os.unlink(draft, dir_fd=folder)
        raise


def _clear(folder: int, top: int) -> list[str]:
    """Delete a folder's files, move its folders into `top`, and return their new names."""
    moved = []
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            moved.append(uuid.uuid4().hex)
            with unlocked(entry.name, folder):
                os.rename(entry.name, moved[-1], src_dir_fd=folder, dst_dir_fd=top)
        else:
            os.unlink(entry.name, dir_fd=folder)
    return moved


@contextmanager
def opened(name: str | Path, flags: int, parent: int | None = None) -> Iterator[int]:
    descriptor = os.open(name, flags, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def explained(verb: str, path: str) -> Iterator[None]:
    """Turn the system's errors into ones that name no path of the host."""
    try:
        yield
    except OSError as error:
        reason = error.strerror
        if error.errno in (errno.ELOOP, errno.ENOTDIR):
            reason = "part of the path is a symbolic link, or a file where a folder should be"
        raise FilesError(f"Could not {verb} {_shown(path)}: {reason}.") from error


def _not_regular(path: str, *, link: bool) -> FilesError:
    kind = "a symbolic link" if link else "not a regular file"
    return FilesError(f"{_shown(path)} is {kind}. Put the real file or folder in its place.")


def _shown(path: str) -> str:
    return repr(path if len(path) <= 120 else f"{path[:120]}…")
