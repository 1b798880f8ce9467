"""This module reads a table's columns as names or numbers, as forgivingly as is safe."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace

from inputs.faults import Fault, InputError
from teams.analysis import merges, numerals, summaries
from teams.analysis.sheets import Cell, Layout, sheet
from teams.analysis.warning import RunWarning, WarningKind

MAX_BYTES = 20_000_000
MOST_FAULTS = 10

# A name that was copied with its colour or in bold would be another arm's.
_STYLES = re.compile(r"\x1b\[[\d;]*m|</?(?:b|i|em|strong|code)>|&nbsp;$")
_EMPHASIS = re.compile(r"^(\*\*|`)(.+)\1$")


class Columns:
    """This reads a file's columns, and collects all that is wrong with them until `check`."""

    def __init__(self, data: bytes, name: str, layout: Layout) -> None:
        if len(data) > MAX_BYTES:
            raise InputError(
                f"{name} is over the limit of {MAX_BYTES:,} bytes. Drop unused columns."
            )
        source = sheet(data, name, layout)
        self.columns, self.rows, self.delimiter = source.columns, source.rows, source.delimiter
        self.warnings = list(source.warnings)
        self.faults: list[tuple[int, str, str]] = []
        for column in (*layout.required, *layout.optional):
            if self.columns.count(column) > 1:
                raise InputError(f"The header has the column {column} twice. Rename or delete one.")
        width = max(place for place, column in enumerate(self.columns, 1) if column)
        for number, cells in self.rows if self.delimiter else ():
            if any(cells[width if self.delimiter == "," else len(self.columns) :]):
                advice = f"Put quotes around a value that holds {self.delimiter!r}"
                self.faults.append((number, "", f"has more cells than the header. {advice}"))
        self.faults += merges.spread(source, layout)
        self.check()
        found = summaries.find(source, layout)
        self.rows = [row for row in self.rows if row[0] not in found.skipped]
        self._sheet = replace(source, rows=self.rows)
        self.faults += found.faults or merges.gaps(self._sheet, layout)
        self.warnings += [RunWarning(WarningKind.TABLE, text) for text in found.notices]
        self.check()
        if not self.rows:
            raise InputError(f"{name} has a header, but no rows under it.")

    def cells(self, column: str) -> list[Cell]:
        return self._sheet.cells(column)

    def labels(self, column: str) -> list[str]:
        """Return a column's names, merging variants in case, Unicode form or a last full stop."""
        if column not in self.columns:
            return [""] * len(self.rows)
        cells, known = self.cells(column), {}
        spellings: dict[str, str] = {}
        for cell in dict.fromkeys(cells):
            label = unicodedata.normalize("NFC", _label(cell))
            folded = unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
            known[cell] = spellings.setdefault(folded, label)
        return [known[cell] for cell in cells]

    def numbers(
        self,
        column: str,
        readings: Callable[[Cell], dict[str, float]] = numerals.readings,
        wanted: str = "a number",
    ) -> list[float | None]:
        """Return a column's numbers, with None for an empty cell and NaN for a bad one."""
        if column not in self.columns:
            return [None] * len(self.rows)
        cells = self.cells(column)
        known = {cell: readings(cell) for cell in set(cells) - {""}}
        mark = self._decimal_mark(column, known)
        found: list[float | None] = []
        for (row, _), cell in zip(self.rows, cells, strict=True):
            try:
                number = None if cell == "" else numerals.number(cell, known[cell], mark, wanted)
            except ValueError as error:
                self.faults.append((row, column, str(error)))
                number = math.nan
            found.append(number)
        return found

    def counts(self, column: str) -> list[int]:
        """Return a column's whole numbers, with 0 for an empty, negative or unreadable cell."""
        found = []
        for (row, _), number in zip(self.rows, self.numbers(column), strict=True):
            if number and (number < 0 or number % 1 > 0):
                self.faults.append((row, column, "must be a whole number, from 0 up"))
            found.append(int(number) if number and number > 0 else 0)
        return found

    def _decimal_mark(self, column: str, known: dict[Cell, dict[str, float]]) -> str | None:
        """Choose the decimal mark for cells like 1,234, if the column's other cells tell it."""
        shown = numerals.marks_shown(known.values())
        doubtful = sorted(str(cell) for cell in known if numerals.ambiguous(known[cell]))
        used = {mark for cell in doubtful for mark in ".," if mark in cell}
        if len(marks := shown or used) != 1:
            return None
        (mark,) = marks
        if used - shown and (shown or mark == "," or self.delimiter == ";"):
            if not shown and self.delimiter not in (";", "\t"):
                return None
            example = next(cell for cell in doubtful if any(m in cell for m in used - shown))
            self.warn(
                f"In the column {column}, {example} was read as {known[example][mark]:.10g}. "
                "If that is wrong, save the table with no separators of thousands."
            )
        return mark

    def warn(self, text: str) -> None:
        self.warnings.append(RunWarning(WarningKind.TABLE, text))

    def check(self) -> None:
        if not self.faults:
            return
        first = sorted(self.faults)[:MOST_FAULTS]
        faults = [
            Fault(f"row {row}, column {column}" if column else f"row {row}", message)
            for row, column, message in first
        ]
        if more := len(self.faults) - len(first):
            faults.append(Fault("", f"…and {more:,} more."))
        raise InputError(faults)


def _label(cell: Cell) -> str:
    """Clean up a name, and drop the apostrophe that tells a spreadsheet it is no formula."""
    text = f"{cell:.15g}" if isinstance(cell, float) else cell.removeprefix("'")
    text = _EMPHASIS.sub(r"\2", _STYLES.sub("", text[:500]))
    if not text.isprintable():
        text = "".join(c if c.isprintable() else " " for c in text)
    return " ".join(text.split())
