"""Reading the files of a folder that a person made."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from sandbox.files import File, Files
from verifiers.inputs import Fault, InputError

MAX_FOLDER_BYTES = 200 * 10**6
MAX_FILES = 10_000
# What tools leave in a folder, and secrets. None of it belongs to the problem.
IGNORED = frozenset(
    {".git", ".hg", ".svn", ".venv", ".env", ".DS_Store", "__MACOSX", "__pycache__"}
    | {".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
)


def read_tree(root: Path, without: Collection[Path] = ()) -> Files:
    files: dict[str, File] = {}
    room = MAX_FOLDER_BYTES
    try:
        for path in _walk(root, without):
            status = path.stat()
            room -= status.st_size
            if room < 0 or len(files) == MAX_FILES:
                raise _refusal(
                    f"{root} is over the limit of {MAX_FOLDER_BYTES // 10**6} MB and "
                    f"{MAX_FILES:,} files; move out what it doesn't need, or mount it with [data]"
                )
            executable = bool(status.st_mode & 0o100)
            files[path.relative_to(root).as_posix()] = File(path.read_bytes(), executable)
    except OSError as error:
        raise _refusal(f"{error.filename} can't be read: {error.strerror}") from None
    return files


def _walk(path: Path, without: Collection[Path]) -> Iterator[Path]:
    if path.is_symlink() or not (path.is_file() or path.is_dir()):
        raise _refusal(f"{path} is a link or a special file; put a plain copy in its place")
    if path.is_file():
        yield path
        return
    for child in sorted(path.iterdir()):
        mounted = without and Path(os.path.realpath(child)) in without
        if child.name not in IGNORED and not child.name.startswith("._") and not mounted:
            yield from _walk(child, without)


def _refusal(message: str) -> InputError:
    return InputError([Fault("", message)])
