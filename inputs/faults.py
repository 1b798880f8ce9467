"""A fault is one mistake in an input, told in plain words."""

import difflib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    """A fault's `field` is like `arms[1].team_size`, or is empty for the input as a whole."""

    field: str
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


class InputError(Exception):
    """The input can't be used. The error's text has a line for each fault.

    A single fault can be given as its message, with the `field` that it is about.
    """

    def __init__(self, faults: str | Iterable[Fault], *, field: str = "") -> None:
        self.faults = [Fault(field, faults)] if isinstance(faults, str) else list(faults)
        super().__init__(self.faults)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


def faults_in(*checks: Callable[[], object]) -> list[Fault]:
    """Make every check, and return the faults of those that raise InputError."""
    faults = []
    for check in checks:
        try:
            check()
        except InputError as error:
            faults += error.faults
    return faults


def shown(value: object) -> str:
    """Write a value as its author would have typed it, cut short and safe to store."""
    try:
        text = json.dumps(value, ensure_ascii=False, default=str)
    except (TypeError, ValueError, RecursionError):
        return "this value"
    text = text.encode(errors="backslashreplace").decode()
    return text if len(text) <= 60 else text[:59] + "…"


def nearest(word: str, allowed: Iterable[str]) -> str | None:
    """Return the allowed word that was probably meant, or None if none is close."""
    return next(iter(difflib.get_close_matches(word[:100].lower(), list(allowed), n=1)), None)


def all_of(names: Sequence[str]) -> str:
    """List one name or more, as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def some_of(names: Sequence[str], most: int) -> str:
    """List the first `most` names, and say how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
