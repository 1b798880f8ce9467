"""This module lays out a solution that was downloaded, as a zip or as one file, in a folder."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inputs.faults import InputError
from sandbox.files import File, Files, FilesError, matches, place
from verifiers import archives
from verifiers.config import PATCH_FILE
from verifiers.packages import PINS_FILE
from verifiers.problem import Problem

_NAMED_BY_PAT = re.compile(r"(submission|best)-\d+")


def is_named_as_a_solution(path: Path) -> bool:
    return bool(_NAMED_BY_PAT.match(path.name))


@contextmanager
def as_folder(path: Path, problem: Problem) -> Iterator[Path]:
    """Yield a temporary folder with the solution that the file holds, or raise InputError."""
    try:
        files = _files(path, problem)
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}") from None
    with tempfile.TemporaryDirectory() as scratch:
        try:
            place(Path(scratch), files)
        except FilesError as error:
            raise InputError(f"{path.name} can't be unpacked. {error}") from None
        yield Path(scratch).resolve()


def _files(path: Path, problem: Problem) -> Files:
    config = problem.config
    with path.open("rb") as source:
        if path.suffix.lower() == ".zip" and path.name not in config.solution:
            return _solution_among(archives.files_in(source, path.name), path.stem, problem)
        if not (path.suffix == ".patch" if config.starter else matches(path.name, config.solution)):
            wanted = "a patch" if config.starter else ", ".join(config.solution)
            raise InputError(f"{path} is no solution. Give a folder or a zip that holds {wanted}.")
        # The judge refuses a solution that is over the limit, in the words that agents get.
        content = source.read(config.limits.submission_size + 1)
    return {path.name: File(content, executable=bool(path.stat().st_mode & 0o100))}


def _solution_among(files: Files, stem: str, problem: Problem) -> Files:
    """Take off the folders that zipping put around the solution, but none that are part of it."""
    starter = problem.starter_solution()

    def likeness(layer: tuple[str, Files]) -> tuple[int, bool, bool]:
        top, inside = layer
        in_place = any(matches(path, problem.config.solution) for path in inside)
        # With no starter to go by, only its name tells that a folder is a wrapper.
        wrapper = top == stem or bool(_NAMED_BY_PAT.match(top))
        return len(inside.keys() & starter.keys()), in_place, wrapper

    layers = [("", files), *archives.top_folders(files)]
    if problem.config.starter:
        inside = layers[-1][1]
        if PATCH_FILE in inside:  # whatever lies beside it would make it pass for a working copy
            return {path: inside[path] for path in inside.keys() & {PATCH_FILE, PINS_FILE}}
        return inside
    return max(layers, key=likeness)[1]
