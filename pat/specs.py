"""This module turns a dict or an experiment file into the body of a launch."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from inputs.faults import InputError, shown
from pat.connection import encoded
from pat.errors import refusal

Spec = Mapping[str, Any] | str | os.PathLike[str]


def body_of(spec: Spec, is_saved: Callable[[str], bool]) -> dict[str, Any]:
    """Return the settings with their folders resolved, as `pat run` would, or raise Refused.

    `is_saved` tells whether the server knows a problem by that slug.
    """
    try:
        if isinstance(spec, Mapping):
            body, beside = dict(spec), Path.cwd()
        else:
            from inputs.files import read_toml

            path = Path(spec).expanduser()
            body, beside = read_toml(path), path.resolve().parent
        if "problem" in body:
            body["problem"] = _problem(body["problem"], beside, is_saved, "problem")
        if isinstance(body.get("problems"), list | tuple):
            body["problems"] = [
                _problem(name, beside, is_saved, f"problems[{index}]")
                for index, name in enumerate(body["problems"])
            ]
        body = json.loads(encoded(body))  # a copy of plain values, which may be changed
        if _has_program(body):  # The reader is slow to import, and few launches need it.
            from teams.spec.programs import read_folders

            body = read_folders(body, beside)
    except InputError as error:
        raise refusal(error.faults) from None
    return body


def _has_program(value: object) -> bool:
    if isinstance(value, dict):
        return "program" in value or _has_program(list(value.values()))
    return isinstance(value, list) and any(map(_has_program, value))


def _problem(name: object, beside: Path, is_saved: Callable[[str], bool], field: str) -> object:
    """Give a folder by its whole path, as the server works in another folder than the caller."""
    if not name or not isinstance(name, str | os.PathLike):
        return name
    text = os.fspath(name)
    folder = beside / os.path.expanduser(text)  # noqa: PTH111, as Path's raises for an unknown user
    if isinstance(name, os.PathLike) or "/" in text or text in (".", "..", "problem.toml"):
        return str(folder)
    namesake = folder if beside.name != text or os.path.isdir(folder) else beside  # noqa: PTH112
    if not os.path.isdir(namesake):  # noqa: PTH112, as Path's raises for a name that is too long
        return text
    if not is_saved(text):
        return str(folder) if namesake == folder else text
    if (namesake / "problem.toml").is_file():
        both = f"{shown(text)} is both a saved problem and a folder"
        raise InputError(f'{both}. Write "saved:{text}" or "{namesake}"', field=field)
    return text
