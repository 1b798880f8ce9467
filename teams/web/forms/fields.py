"""A form's fields are named by their paths in the schema, such as `arms[1].team_size`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from django.http import QueryDict

from inputs.faults import Fault
from inputs.quantities import format_duration, parse_duration
from teams.web.once import KEY_FIELDS


@dataclass(frozen=True)
class Field:
    name: str
    value: str
    faults: list[str]


@dataclass(frozen=True)
class Form:
    """A form holds what was typed, and what is wrong with it."""

    values: Mapping[str, str]
    faults: list[Fault] = field(default_factory=list)

    def fields(self, names: Iterable[str], prefix: str = "") -> dict[str, Field]:
        """Return the fields by name, with `_` in place of `.`, as templates need."""
        return {name.replace(".", "_"): self._field(prefix + name) for name in names}

    def faults_of(self, path: str) -> list[str]:
        """Return what is wrong with a list or a row as a whole, and not with a field in it."""
        return [fault.message for fault in self.faults if fault.field == path]

    def _field(self, path: str) -> Field:
        faults = [
            _as_sentence(fault.message) if fault.field == path else str(fault)
            for fault in self.faults
            if fault.field == path or fault.field.startswith((f"{path}.", f"{path}["))
        ]
        return Field(path, self.values.get(path, ""), faults)


def _as_sentence(message: str) -> str:
    """A message that follows on from its field's name gets a capital. Others may open on a name."""
    follows_on = re.match(r"(must|is|are|has|names|needs|can't) ", message)
    return message[0].upper() + message[1:] if follows_on else message


def typed(post: QueryDict, *, without: Iterable[str] = ()) -> dict[str, str]:
    """Return the posted values trimmed, without the form's keys and those in `without`."""
    skipped = {*KEY_FIELDS, *without}
    return {name: str(post[name]).strip() for name in post if name not in skipped}


def split_rows(values: Mapping[str, str], key: str) -> tuple[dict[str, str], list[dict[str, str]]]:
    """Part the values named as in `KEY[1].name` from the others. Return the others, then rows."""
    others: dict[str, str] = {}
    rows: dict[int, dict[str, str]] = {}
    for name, value in values.items():
        if match := re.fullmatch(rf"{key}\[([0-9]{{1,4}})\]\.(.+)", name):
            rows.setdefault(int(match[1]), {})[match[2]] = value
        else:
            others[name] = value
    return others, [rows[index] for index in sorted(rows)]


def join_rows(others: dict[str, str], key: str, rows: list[dict[str, str]]) -> dict[str, str]:
    return others | {
        f"{key}[{index}].{name}": value
        for index, row in enumerate(rows)
        for name, value in row.items()
    }


def filled(values: Mapping[str, str]) -> dict[str, str]:
    """An empty box means that the key is left out."""
    return {name: value for name, value in values.items() if value}


def as_typed(value: object) -> str:
    """Write a stored value as a person would type it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return "\n".join(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return "" if value is None else str(value)


def as_typed_duration(seconds: float | None) -> str:
    """Write a duration such as "1h30m", or the number of seconds where that would round it."""
    if seconds and seconds >= 1 and parse_duration(format_duration(seconds)) == seconds:
        return format_duration(seconds)
    return as_typed(seconds)


def in_use(fields: Iterable[Field]) -> bool:
    """Say whether any of the fields has a value or a fault to show."""
    return any(each.value or each.faults for each in fields)
