"""This module reads the files of a folder that a person made."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from inputs.faults import InputError
from sandbox.files import File, Files

MAX_FOLDER_BYTES = 200 * 10**6
MAX_FILES = 10_000
ORIGIN_FILE = ".pat-origin.json"  # in an added problem: what it was made from
# Tools leave these in a folder. None of them belongs to the problem.
IGNORED = frozenset(
    {".git", ".hg", ".svn", ".venv", ".DS_Store", "__MACOSX", "__pycache__"}
    | {".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".ruff_cache", ORIGIN_FILE}
)


def read_tree(
    root: Path, without: Collection[Path] = (), skip: Callable[[str], object] = lambda _: False
) -> Files:
    """Read the files that `paths_in` finds and `skip` does not reject, or raise InputError."""
    files: dict[str, File] = {}
    room = MAX_FOLDER_BYTES
    for name in paths_in(root, without):
        if skip(name):
            continue
        path = root / name
        try:
            if path.is_symlink() or not path.is_file():
                raise InputError(
                    f"{path} is a link or a special file; put a plain copy in its place"
                )
            status = path.stat()
            room -= status.st_size
            if room < 0 or len(files) == MAX_FILES:
                raise InputError(
                    f"{root} is over the limit of {MAX_FOLDER_BYTES // 10**6} MB and "
                    f"{MAX_FILES:,} files; move out what it doesn't need, or mount it with [data]"
                )
            files[name] = File(path.read_bytes(), executable=bool(status.st_mode & 0o100))
        except OSError as error:
            raise _unreadable(error) from None
    return files


def paths_in(root: Path, without: Collection[Path] = ()) -> Iterator[str]:
    """Yield the paths under `root`, less folders and ignored names, or raise InputError."""
    try:
        yield from (path.relative_to(root).as_posix() for path in _walk(root, without))
    except OSError as error:
        raise _unreadable(error) from None


def _walk(path: Path, without: Collection[Path]) -> Iterator[Path]:
    if path.is_symlink() or not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        mounted = without and Path(os.path.realpath(child)) in without
        if child.name not in IGNORED and not child.name.startswith("._") and not mounted:
            yield from _walk(child, without)


def _unreadable(error: OSError) -> InputError:
    return InputError(f"{error.filename} can't be read: {error.strerror}")
