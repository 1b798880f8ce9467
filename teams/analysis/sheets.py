"""This module reads the rows of a CSV, TSV, JSON Lines or xlsx file, from its header on."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from inputs.faults import InputError, all_of
from inputs.text import decode
from teams.analysis.warning import RunWarning, WarningKind

MAX_ROWS = 200_000
MAX_CELLS = 5_000_000
MAX_UNPACKED_BYTES = 100_000_000
HEADER_WITHIN = 50  # rows
UNCOMPUTED = "a formula that was never calculated"

_FENCE = re.compile(r"^[ \t]*(?:```|~~~)[\w`~ \t-]*$", re.MULTILINE)
_RULE = re.compile(r"[ :|]*-[ :|-]*")  # under the header of a Markdown table
_MERGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")

Cell = str | float  # a float only where the format itself says that it is a number
Row = tuple[int, list[Cell]]  # its number, as an editor or a spreadsheet shows it


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A layout names the columns of one kind of table. Its header is found by the required ones."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    example: str  # of a row in JSON
    unscored: str  # what a row with no score stands for
    extent: str  # the required column of numbers besides the score

    @property
    def needs(self) -> str:
        return all_of(self.required)


@dataclass(frozen=True)
class Merge:
    """A merge is one cell that spans several rows. Only the first of them holds its value."""

    place: int  # of its column, from 0
    first: int
    last: int


@dataclass(frozen=True)
class Sheet:
    columns: list[str]  # as `column_name` gives them
    rows: list[Row]  # none is blank
    delimiter: str = ""
    warnings: tuple[RunWarning, ...] = ()
    is_grid: bool = True  # whether a spreadsheet may have saved it
    merges: tuple[Merge, ...] = ()
    summing: frozenset[int] = frozenset()  # the rows whose score is a formula over other rows

    def cells(self, column: str) -> list[Cell]:
        if column not in self.columns:
            return [""] * len(self.rows)
        place = self.columns.index(column)
        return [cells[place] if place < len(cells) else "" for _, cells in self.rows]


def column_name(heading: object) -> str:
    """Normalise a heading: `Team Size`, `teamSize` and `team-size (agents)` give `team_size`."""
    words = re.findall(r"[^\W_]+", re.sub(r"\(.*\)|\[.*\]", "", str(heading)[:200]).lower())
    return "team_size" if words == ["teamsize"] else "_".join(words)


def sheet(data: bytes, name: str, layout: Layout) -> Sheet:
    """Read a table, or raise InputError. Its content tells the format, as names often lie."""
    if data.startswith(b"PK\3\4"):
        return _workbook(data, name, layout)
    text = decode(data)
    if "\0" in text or text.startswith("%PDF"):
        raise InputError(f"{name} is not a table that pat reads. Save it as CSV or as xlsx.")
    if not text.strip():
        raise InputError(f"{name} is empty.")
    if fenced := _fenced(text):
        with suppress(_NoHeader):  # then the fence is in one of the table's own cells
            return _text_table(fenced, name, layout)
    return _text_table(text, name, layout)


def _fenced(text: str) -> str:
    """Return what lies within Markdown's fences, with each line at its own number, or else ""."""
    fences = list(_FENCE.finditer(text))
    if not fences:
        return ""
    start, end = fences[0].start(), fences[-1].end() if len(fences) % 2 == 0 else len(text)
    inside = _FENCE.sub("", text[start:end])
    return "\n" * text.count("\n", 0, start) + inside if inside.strip() else ""


def _text_table(text: str, name: str, layout: Layout) -> Sheet:
    if re.match(r"""\s*(\[\s*)?\{\s*["']""", text):
        return _json(text, name, layout)
    for delimiter in ",;\t|":
        if found := _from_header(_delimited(text, delimiter, name), name, layout):
            return replace(found, delimiter=delimiter)
    first = next(line for line in text.split("\n", HEADER_WITHIN) if line.strip())
    raise _no_header(name, layout, f" It begins with {first[:80]!r}.")


class _NoHeader(InputError):
    pass


def _no_header(name: str, layout: Layout, more: str = "") -> InputError:
    return _NoHeader(f"{name} needs a header row with the columns {layout.needs}.{more}")


def _from_header(rows: Iterator[Row], name: str, layout: Layout) -> Sheet | None:
    for number, cells in rows:
        if number > HEADER_WITHIN:
            break
        columns = [column_name(cell) for cell in cells]
        if all(column in columns for column in layout.required):
            # Files that were joined end to end repeat their header.
            return Sheet(columns, [row for row in _filled(rows, name) if row[1] != cells])
    return None


def _filled(rows: Iterable[Row], name: str) -> Iterator[Row]:
    count = cells = 0
    for row in rows:
        cells += len(row[1]) or 1
        if any(cell != "" for cell in row[1]):
            count += 1
            yield row
        if count > MAX_ROWS or cells > MAX_CELLS:
            raise InputError(
                f"{name} is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells."
            )


def _delimited(text: str, delimiter: str, name: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    start = 1
    try:
        for number, cells in enumerate(reader, 1):
            if reader.line_num > start and text.count('"') % 2:
                raise csv.Error("a quotation mark is never closed")
            start = reader.line_num + 1
            remark = len(cells) == 1 and cells[0].startswith("#")
            remark |= delimiter == "|" and bool(_RULE.fullmatch("|".join(cells)))
            yield number, [] if remark else [cell.strip(" \t\n\xa0\ufeff\x1a") for cell in cells]
    except csv.Error as error:
        raise InputError(f"{name}, line {start}, can't be read: {error}.") from None


def _json(text: str, name: str, layout: Layout) -> Sheet:
    columns = {column: place for place, column in enumerate(layout.required)}

    def rows() -> Iterator[Row]:
        for number, record in _records(text, name):
            if not isinstance(record, dict):
                raise InputError(f"Row {number} must be like {layout.example}.")
            named = {column_name(key): _cell(value) for key, value in record.items()}
            if len(named) < len(record) or not all(column in named for column in layout.required):
                raise InputError(
                    f"Row {number} needs the keys {layout.needs}, and no key twice. "
                    f'For {layout.unscored}, write "score": null.'
                )
            for column in named:
                columns.setdefault(column, len(columns))
            yield number, [named.get(column, "") for column in columns]

    found = list(_filled(rows(), name))
    return Sheet(list(columns), found, is_grid=False)


def _records(text: str, name: str) -> Iterator[tuple[int, object]]:
    """Yield numbered records from a series of JSON objects, or from one list of them."""
    decoder, gap = json.JSONDecoder(), re.compile(r"[\s,\ufeff]*")
    line, start, end = 1, 0, 0
    while (skipped := gap.match(text, end)) and skipped.end() < len(text):
        line += text.count("\n", start, skipped.end())
        start = skipped.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name}, row {line}, is not valid JSON: {error}") from None
        yield from enumerate(value, 1) if isinstance(value, list) else [(line, value)]


def _cell(value: object) -> Cell:
    if isinstance(value, float) or (type(value) is int and abs(value) < 2**53):
        return float(value)
    return "" if value is None else str(value).strip()


def _workbook(data: bytes, name: str, layout: Layout) -> Sheet:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            # zipfile never gives more of a member than the size that it declares.
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{name} unpacks to {unpacked:,} bytes; the limit is {MAX_UNPACKED_BYTES:,}. "
                "Save its scores as CSV."
            )
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it drops
            return _first_table(data, name, layout)
    except InputError:
        raise
    except Exception:  # openpyxl lets the errors of zip, XML and its own code through alike
        raise InputError(
            f"{name} is damaged, or no xlsx workbook. Save it as CSV or xlsx."
        ) from None


def _first_table(data: bytes, name: str, layout: Layout) -> Sheet:
    from openpyxl import load_workbook  # slow to import, and most tables are text

    book = load_workbook(io.BytesIO(data), read_only=True, keep_links=False)
    tabs = [tab for tab in book.worksheets if tab.sheet_state == "visible"]
    for tab in tabs:
        summing: set[tuple[int, int]] = set()
        if found := _from_header(_tab_rows(tab, data, summing), name, layout):
            score = found.columns.index("score")
            rows = frozenset(number for number, place in summing if place == score)
            found = replace(found, merges=tuple(_merges(tab)), summing=rows)
            text = f"Only the sheet “{tab.title}” was read, of {len(tabs)}."
            note = RunWarning(WarningKind.TABLE, text)
            return replace(found, warnings=(note,) if len(tabs) > 1 else ())
    raise _no_header(name, layout)


def _merges(tab: Any) -> Iterator[Merge]:
    """openpyxl gives merges only if it holds every cell in memory, so they are read here."""
    from openpyxl.utils import range_boundaries

    with tab._get_source() as source:
        spans = _MERGE.findall(source.read())
    for span in spans:
        left, first, _, last = (edge or 0 for edge in range_boundaries(span.decode()))
        if last > first:
            yield Merge(left - 1, first, last)


def _sums_its_column(cell: Any) -> bool:
    """Tell whether a formula takes several cells of its own column, and none of any other."""
    formula = str(getattr(cell.value, "text", cell.value)).upper()
    columns = re.findall(r"\b([A-Z]{1,3})\$?\d+\b(?!\()", formula)
    if "!" in formula or not columns:  # Excel gives a formatted table's last row SUBTOTAL
        return formula.startswith("=SUBTOTAL(") and "!" not in formula
    return len(columns) > 1 and set(columns) == {cell.column_letter}


def _tab_rows(tab: Any, data: bytes, summing: set[tuple[int, int]]) -> Iterator[Row]:
    """Yield a tab's rows, marking formulas with no value, which would pass for failed teams.

    It adds to `summing` the row and the place of each formula that sums up its column.
    """
    from openpyxl import load_workbook

    tab.reset_dimensions()  # some programs declare them wrongly
    computed = None
    for number, cells in enumerate(tab.iter_rows(), 1):
        formulas = {place: cell for place, cell in enumerate(cells) if cell.data_type == "f"}
        summing |= {(number, place) for place, cell in formulas.items() if _sums_its_column(cell)}
        if computed is None and formulas:
            twin: Any = load_workbook(io.BytesIO(data), read_only=True, data_only=True)[tab.title]
            twin.reset_dimensions()
            computed = twin.iter_rows(min_row=number)
        results = cells if computed is None else next(computed)
        yield number, [_result(*pair) for pair in zip(cells, results, strict=True)]


def _result(written: Any, computed: Any) -> Cell:
    if written.data_type == "f" and computed.value is None and computed.data_type == "n":
        return UNCOMPUTED
    return _cell(computed.value)
