"""An ACP agent's `program` is a few fields of the launch form, such as `program.pip`."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from inputs.json_text import object_or_error
from inputs.quantities import format_size
from teams.spec.programs import ProgramSpec
from teams.web.forms.fields import as_typed, as_typed_duration

PREFIX = "program."
FIELDS = tuple(PREFIX + name for name in ProgramSpec.model_fields)
_WRITERS: dict[str, Callable[[Any], str]] = {
    "files": partial(json.dumps, indent=1),
    "memory": format_size,
    "idle_timeout": as_typed_duration,
}
USUAL = {name: write(getattr(ProgramSpec(), name)) for name, write in _WRITERS.items()}


def table(values: Mapping[str, str]) -> dict[str, object]:
    """Return the program that these filled fields give. The schema says what is wrong with it."""
    typed = {name.removeprefix(PREFIX): values[name] for name in FIELDS if name in values}
    read: dict[str, object] = dict(typed)
    for name in typed.keys() & {"npm", "pip"}:
        read[name] = [line.strip() for line in typed[name].splitlines() if line.strip()]
    if "files" in typed:
        read["files"] = object_or_error(typed["files"], strict=False)
    return read


def fields(stored: Mapping[str, Any]) -> dict[str, str]:
    """Write a stored program as it would be typed, with its defaults left empty."""
    given = ProgramSpec.model_validate(stored).model_dump(exclude_defaults=True)
    return {PREFIX + name: _WRITERS.get(name, as_typed)(value) for name, value in given.items()}
