"""A foreign problem is what another tool calls a task. These functions read its files."""

import glob
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from inputs.files import MAX_TEXT_BYTES
from inputs.text import decode
from sandbox.files import Files, collect
from verifiers.config import Direction
from verifiers.folders import IGNORED, MAX_FILES, MAX_FOLDER_BYTES
from verifiers.secret_files import secret_part

Model = TypeVar("Model", bound=BaseModel)

MAX_VALUES = 100_000
DEFAULT_TIMEOUT = 300.0
# Earlier runs, which are often larger than a problem may be.
_RUNS = re.compile(r"openevolve_output.*|checkpoints|results(_[^.]*)?|\.coral")


class Unsupported(Exception):
    """A task can't be imported. The message says why."""


@dataclass(frozen=True)
class ForeignProblem:
    peer: str
    statement: str
    starter: Files
    solution: Sequence[str]
    private: Files  # the grader, and what it reads
    grader: str  # the path in `private` that grading starts from
    timeout: float
    grading: Mapping[str, Any]  # for the module of grading/ that "format" names
    requirements: Sequence[str] = ()
    title: str = ""
    direction: Direction = Direction.MAXIMIZE
    import_roots: Sequence[str] = ("",)  # folders of `private`
    modules: Sequence[str] = ()  # the other tool's modules, which grading/ stands in for
    named: Sequence[str] = ()  # files of its folder that its settings ask for by name


def read_folder(folder: Path) -> Files:
    """Read a task's folder, or raise FilesError or Unsupported.

    It leaves out caches, earlier runs, and secrets at the top that are links or folders.
    """
    try:
        entries = list(os.scandir(folder))
        names = [
            e.name for e in entries if e.is_file(follow_symlinks=False) or not secret_part(e.name)
        ]
    except OSError as error:
        raise Unsupported(f"It can't be read: {error.strerror}.") from None
    wanted = [glob.escape(n) for n in names if n not in IGNORED and not _RUNS.fullmatch(n)]
    files = collect(folder, wanted, max_bytes=MAX_FOLDER_BYTES, max_files=MAX_FILES)
    return {path: file for path, file in files.items() if IGNORED.isdisjoint(path.split("/"))}


def under(files: Files, folder: str) -> Files:
    prefix = f"{folder}/"
    return {p.removeprefix(prefix): file for p, file in files.items() if p.startswith(prefix)}


def program_in(files: Files, *stems: str) -> str:
    """Return the one top-level file with such a stem, preferring Python if there are several."""
    found = [p for p in files if "/" not in p and "." in p and p.rpartition(".")[0] in stems]
    found = [path for path in found if path.endswith(".py")] or found
    if len(found) != 1:
        has = " and ".join(found) or "none"
        raise Unsupported(f"It must have one {stems[0]}.* to start from, and has {has}.")
    return found[0]


def text_of(files: Files, path: str) -> str:
    if path not in files:
        raise Unsupported(f"It has no file {path}.")
    if len(files[path].content) > MAX_TEXT_BYTES:
        raise Unsupported(f"{path} is over the limit of {MAX_TEXT_BYTES:,} bytes.")
    return decode(files[path].content)


def toml_of(files: Files, path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text_of(files, path))
    except (ValueError, RecursionError) as error:
        raise Unsupported(f"{path} is not TOML that can be read: {error}.") from None


def yaml_of(files: Files, path: str) -> object:
    try:
        document = yaml.safe_load(text_of(files, path))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise Unsupported(f"{path} is not YAML that can be read: {error}") from None
    # Aliases let a few lines stand for any number of values.
    values = [document]
    for value in values:
        if isinstance(value, dict | list | tuple):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > MAX_VALUES:
            raise Unsupported(f"{path} is over the limit of {MAX_VALUES:,} values.")
    return {} if document is None else document


def settings(model: type[Model], data: object, path: str) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"][:4])) or "its content"
        raise Unsupported(f"In {path}, {key} is wrong: {fault['msg']}.") from None
