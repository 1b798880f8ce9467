"""This module reads numbers as people write them, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Iterable

from inputs.commas import plain_spellings
from teams.analysis.sheets import UNCOMPUTED, Cell

LARGEST = 1e100  # so that sums of squares stay finite

_CURRENCY = re.compile(r"(?:US)?\$|USD|[€£¥]")
_PLAIN = re.compile(r"-?\d{1,20}(?:\.(?:\d{1,2}|\d{4,20}))?")  # but not 1.234, which may be 1234


def readings(cell: Cell) -> dict[str, float]:
    """Return the cell's value under each decimal mark that fits. `1,234` has two; text has none."""
    if isinstance(cell, float):
        return {".": cell, ",": cell}
    if _PLAIN.fullmatch(cell):  # as most cells are, and a table may have many
        return {".": float(cell)} if "." in cell else dict.fromkeys(".,", float(cell))
    text = _CURRENCY.sub("", cell.removeprefix("'")).replace("−", "-").strip()
    spellings = plain_spellings(text) if len(text) < 400 else {}
    return {mark: float(spelling) for mark, spelling in spellings.items()}


def marks_shown(column: Iterable[dict[str, float]]) -> set[str]:
    """Return the decimal marks of the cells that can be read in only one way."""
    return {mark for values in column if len(values) == 1 for mark in values}


def ambiguous(values: dict[str, float]) -> bool:
    return len(values) > 1 and values["."] != values[","]


def number(cell: Cell, values: dict[str, float], mark: str | None, wanted: str) -> float:
    """Return the one of `values` that is meant, or raise a ValueError that says why none is."""
    if cell == UNCOMPUTED:
        raise ValueError(f"holds {UNCOMPUTED}. Open the file in a spreadsheet and save it")
    if not values:
        kind = "a spreadsheet's error" if str(cell).startswith("#") else f"not {wanted}"
        raise ValueError(f"{str(cell)[:40]!r} is {kind}")
    if not ambiguous(values):
        value = next(iter(values.values()))
    elif mark:
        value = values[mark]
    else:
        low, high = sorted(values.values(), key=abs)
        raise ValueError(
            f"{cell!r} could be {low:.3f} or {high:.0f}, as its "
            f"{'comma' if ',' in str(cell) else 'point'} could mark decimals or thousands. "
            f"Write it as {low:.4f} or as {high:.0f}"
        )
    if math.isnan(value) or abs(value) > LARGEST:
        raise ValueError(f"{str(cell)[:40]!r} is not a number between -{LARGEST} and {LARGEST}")
    return value
