"""This module writes the files that commands make, without destroying any of the user's.

A file is written under a draft's name and then moved into place, so it is whole or absent. Every
refusal and failure is an InputError.
"""

import os
import secrets
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from inputs.faults import InputError, some_of

if TYPE_CHECKING:
    from sandbox.files import Files

Force = Annotated[bool, typer.Option("--force", help="Replace what is there.")]

_STANDARD_OUTPUT = 1
_MAX_LINKS = 40
_MAX_NAMED = 5


def is_standard_output(path: Path) -> bool:
    return _descriptor(path) == _STANDARD_OUTPUT


def check_file(path: Path, *, force: bool) -> None:
    """Refuse now what `new_file` would refuse, so that no work is done in vain."""
    if not _is_stream(path):
        check_folder(path.parent, [path.name], replaceable=[path.name] if force else [])


@contextmanager
def new_file(path: Path, *, force: bool, secret: bool = False) -> Iterator[IO[bytes]]:
    """Yield a file that becomes `path` if the block succeeds. A secret one is its owner's alone.

    `-`, a pipe, a terminal and the like hold nothing to lose, and are written to directly.
    """
    check_file(path, force=force)
    with _explained(path):
        if _is_stream(path):
            with _open_stream(path, secret=secret) as stream:
                yield stream
            return
        with _draft(path, 0o600 if secret else 0o666) as draft:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            _move_in({path: draft}, replaceable={path} if force else set())


def check_folder(folder: Path, names: Iterable[str], *, replaceable: Collection[str]) -> None:
    """Refuse now what `save_folder` would refuse, so that no work is done in vain."""
    with _explained(folder):
        nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
        if not nearest.is_dir():
            raise InputError(f"{nearest} is not a folder. Name another place.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"You may not write in {nearest.absolute()}. Name another place.")
        taken = []
        for name in names:
            for parent in (folder / each for each in Path(name).parents[:-1]):
                if parent.is_symlink() or (parent.exists() and not parent.is_dir()):
                    raise InputError(f"{parent} is not a folder. Move it, or name another place.")
            path = folder / name
            if path.exists() and not path.is_file():
                raise InputError(f"{path} is not a file. Move it, or name another place.")
            if os.path.lexists(path) and name not in replaceable:
                taken.append(path)
    if taken:
        raise _exists(taken)


def save_folder(folder: Path, files: "Files", *, replaceable: Collection[str]) -> None:
    """Write all the files or none. Whatever else the folder holds stays as it is."""
    check_folder(folder, files, replaceable=replaceable)
    with _explained(folder), ExitStack() as stack:
        drafts = {}
        for name, file in files.items():
            path = folder / name
            drafts[path] = stack.enter_context(_draft(path, 0o777 if file.executable else 0o666))
            drafts[path].write_bytes(file.content)
        _move_in(drafts, replaceable={folder / name for name in replaceable})


@contextmanager
def _draft(path: Path, mode: int) -> Iterator[Path]:
    """Yield an empty file beside `path`, no more open to others than the one it may replace."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        mode &= path.stat().st_mode | stat.S_IRWXU
    draft = path.with_name(f".pat-{secrets.token_hex(8)}.part")
    draft.touch(mode, exist_ok=False)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def _move_in(drafts: Mapping[Path, Path], *, replaceable: set[Path]) -> None:
    """Rename the drafts into place. Free names are claimed first, as a check could lose a race."""
    with ExitStack() as undo:
        for path in drafts.keys() - replaceable:
            try:
                path.touch(0o600, exist_ok=False)
            except FileExistsError:
                raise _exists([path]) from None
            undo.callback(path.unlink)
        for path, draft in drafts.items():
            draft.replace(path)
        undo.pop_all()


def _is_stream(path: Path) -> bool:
    with _explained(path):
        return _descriptor(path) is not None or path.is_fifo() or path.is_char_device()


def _descriptor(path: Path) -> int | None:
    """Return the open file descriptor that a path such as `-` or /dev/stdout stands for, if any."""
    if path == Path("-"):
        return _STANDARD_OUTPUT
    with suppress(OSError):  # The chain of links has ended.
        for _ in range(_MAX_LINKS):
            if path.name.isdecimal() and path.parent.samefile("/proc/self/fd"):
                return int(path.name)
            path = path.parent / path.readlink()
    return None


def _open_stream(path: Path, *, secret: bool) -> IO[bytes]:
    descriptor = _descriptor(path)
    if descriptor is None:
        return path.open("wb")
    if secret and stat.S_ISREG(os.fstat(descriptor).st_mode):  # The shell redirects to a file.
        os.fchmod(descriptor, 0o600)
    return os.fdopen(descriptor, "wb", closefd=False)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} can't be written: {error.strerror}.") from None


def _exists(paths: list[Path]) -> InputError:
    named = some_of([str(path) for path in paths], _MAX_NAMED)
    exist, them = ("exists", "it") if len(paths) == 1 else ("exist", "them")
    return InputError(
        f"{named} {exist}, so nothing was written. "
        f"Name another place, or add --force to replace {them}."
    )
