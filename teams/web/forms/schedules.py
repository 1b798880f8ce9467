"""An arm's schedule is a few fields of the launch form, such as `schedule.keep`."""

import re
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

from inputs.faults import Fault, shown
from teams.spec.schedule import ScheduleKind, ScheduleSpec

PREFIX = "schedule."
FIELDS = tuple(PREFIX + name for name in ScheduleSpec.model_fields)
KIND_LABELS = {
    ScheduleKind.HALVING: "Halving: retire the worst teams",
    ScheduleKind.FORK: "Fork: replace the worst with copies of the best",
    ScheduleKind.RESTART: "Restart: replace a stuck team with a fresh one",
}

_NUMBER = r"-?(?:[0-9]{1,20}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})"
_FRACTION = r"[0-9]{1,6}/[1-9][0-9]{0,5}"
_DOUBTFUL_COMMA = re.compile(r"(?<![0-9./])[0-9]+,[0-9]+(?![0-9./])%?")


def table(values: Mapping[str, str]) -> tuple[dict[str, object] | None, list[Fault]]:
    """Return the schedule that an arm's fields give, and the faults of those that can't be read.

    Fields that the chosen kind does not take are hidden, so they don't count. The schema says what
    else is wrong.
    """
    if not (kind := values.get(PREFIX + "kind")):
        return None, []
    readers = (
        {"patience": _share} if kind == ScheduleKind.RESTART else {"at": _marks, "keep": _share}
    )
    read: dict[str, object] = {"kind": kind}
    faults = []
    for name, reader in readers.items():
        if text := values.get(PREFIX + name):
            try:
                read[name] = reader(text)
            except ValueError as error:
                faults.append(Fault(PREFIX + name, str(error)))
    return (None if faults else read), faults


def fields(stored: Mapping[str, Any] | None) -> dict[str, str]:
    """Write a stored schedule as it would be typed. With none, every field is empty."""
    given = stored or {}
    typed = {
        "kind": str(given.get("kind", "")),
        "at": ", ".join(map(_as_percent, given.get("at") or ())),
        "keep": _as_percent(given.get("keep")),
        "patience": _as_percent(given.get("patience")),
    }
    return {PREFIX + name: text for name, text in typed.items()}


def _marks(text: str) -> list[float]:
    _refuse_doubtful_comma(text)
    words = re.split(r"[\s,;]+", " ".join(text.strip("[]").split()).replace(" %", "%"))
    return [_share(word) for word in words if word not in ("", "and")]


def _share(text: str) -> float:
    """Read "0.25", "25%" or "1/4". A bare "25" could as well be steps, seconds or teams."""
    _refuse_doubtful_comma(text)
    if percent := re.fullmatch(rf"({_NUMBER})\s*%", text):
        return float(Fraction(percent[1]) / 100)
    if not re.fullmatch(rf"{_NUMBER}|{_FRACTION}", text):
        raise ValueError(f"must be written as a share, such as 25% or 0.25, not {shown(text)}")
    if (share := Fraction(text)) > 1 and "/" not in text:
        raise ValueError(f"is unclear: {text} is no share. If it is a percentage, write {text}%")
    return float(share)


def _refuse_doubtful_comma(text: str) -> None:
    if found := _DOUBTFUL_COMMA.search(text):
        raise ValueError(
            f"is unclear: {shown(found[0])} could be one number or two. "
            "Write decimals with a point and no comma, as in 0.25 or 12.5%"
        )


def _as_percent(share: float | None) -> str:
    return f"{Decimal(repr(share)).scaleb(2):f}%" if share else ""
