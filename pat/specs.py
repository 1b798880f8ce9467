"""This module turns a dict or an experiment file into the body of a launch."""

import os
from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from inputs.faults import InputError, shown
from pat.errors import refusal

Spec = Mapping[str, Any] | str | os.PathLike[str]


def body_of(spec: Spec, is_saved: Callable[[str], bool]) -> dict[str, Any]:
    """Return the settings with their folders resolved, as `pat run` would, or raise Refused.

    `is_saved` tells whether the server knows a problem by that slug.
    """
    try:
        if isinstance(spec, Mapping):
            body, beside = deepcopy(dict(spec)), Path.cwd()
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
        if "'program'" in repr(body):  # Its reader takes a second to import.
            from teams.spec.programs import read_folders

            body = read_folders(body, beside)
    except InputError as error:
        raise refusal(error.faults) from None
    return body


def _problem(name: object, beside: Path, is_saved: Callable[[str], bool], field: str) -> object:
    """Give a folder by its whole path, as the server works in another folder than the caller."""
    if not name or not isinstance(name, str | os.PathLike):
        return name
    text = os.fspath(name)
    folder = beside / os.path.expanduser(text)  # noqa: PTH111, as Path's raises for an unknown user
    if isinstance(name, os.PathLike) or "/" in text or text[0] in ".~" or text == "problem.toml":
        return os.path.normpath(folder)
    namesakes = [folder, *([beside] if beside.name == text else [])]
    if any(os.path.isfile(each / "problem.toml") for each in namesakes) and is_saved(text):  # noqa: PTH113
        found = next(each for each in namesakes if (each / "problem.toml").is_file())
        both = f"{shown(text)} is both a saved problem and a folder. Write "
        raise InputError(f'{both}"saved:{text}" or "{found}"', field=field)
    return str(folder) if os.path.isdir(folder) and not is_saved(text) else text  # noqa: PTH112
