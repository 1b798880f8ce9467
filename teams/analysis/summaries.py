"""This module finds a table's rows of totals and means, which would pass for teams.

A row is skipped, with a notice, only where two signs agree, such as its name and its sum. A row
with one sign is refused, or counted with a notice, so that no real team vanishes.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from inputs.faults import some_of
from teams.analysis import numerals
from teams.analysis.sheets import Cell, Layout, Sheet
from teams.analysis.tallies import Line, Tallies

MOST_NAMED = 5
FEWEST_TERMS = 3  # of a sum that has no name; two teams add up to a third too often

# These are in lower case, with no accents.
_NAMES = """
    total totals subtotal subtotals sum sums overall mean means average averages avg median
    sd std stdev stddev summe gesamt gesamtsumme zwischensumme insgesamt ergebnis gesamtergebnis
    mittelwert durchschnitt totaux somme moyenne mediane totales suma promedio media mediana totale
    subtotale somma soma totaal subtotaal eindtotaal gemiddelde summa totalt medel gennemsnit
    yhteensa keskiarvo razem srednia celkem soucet prumer toplam ortalama итого итог всего сумма
    среднее σ ∑ 合計 合计 总计 總計 総計 小計 小计 平均 平均值 합계 총계 소계 평균
"""
_QUALIFIERS = "grand sub of all the score scores team teams general generale geral sous общии"
NAMES, QUALIFIERS = frozenset(_NAMES.split()), frozenset(_QUALIFIERS.split())
# These are often real names too, so they count only in a row next to another summary.
STATISTICS = frozenset(["all", "best", "worst", "max", "maximum", "min", "minimum", "count", "n"])
_MAY_NAME = re.compile(r"[A-Za-z]{2}|[^ -~]")  # which spares a look at each word of most cells

_REMEDY = "Delete the row or, if it is a real team"


@dataclass
class Summaries:
    skipped: set[int] = field(default_factory=set)
    faults: list[tuple[int, str, str]] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Label:
    """A label is a cell that has a word such as "total" in it."""

    column: str
    text: str
    plain: bool  # whether it says nothing else, or only which arm it is about


def find(source: Sheet, layout: Layout) -> Summaries:
    found, lines = Summaries(), _lines(source, layout)
    labels = _labels(source, lines)
    doubted = _doubted(labels, lines, found)
    fits = _fitting(lines, {*doubted, *source.summing})
    skipped = dict.fromkeys(source.summing, "a formula over other rows")
    all_sizes = sum(line.extent or 0 for line in lines if line.number not in doubted)
    for label, own in _by_label(doubted, lines).items():
        fit = all(line.number in fits for line in own)
        if label.plain and (fit or label.column in (layout.extent, "score")):
            skipped |= {line.number: f"“{label.text}”" for line in own}
        elif not fit and max(Counter(line.home for line in own).values()) >= FEWEST_TERMS:
            found.notices += _counted(label, own)
        elif label.plain or fit or all(line.extent == all_sizes for line in own):
            why = _named_as_a_summary(label.text)
            found.faults += [(e.number, label.column, why) for e in own if e.number not in skipped]
    found.skipped = {line.number for line in lines if line.number in skipped}
    if named := [f"row {number} ({skipped[number]})" for number in sorted(found.skipped)]:
        found.notices.append(f"Skipped as a summary of other rows: {some_of(named, MOST_NAMED)}.")
    found.faults += _statistics_beside(found.skipped, source)
    if not found.faults:
        _find_unlabelled([line for line in lines if line.number not in skipped], found)
    return found


def _lines(source: Sheet, layout: Layout) -> list[Line]:
    names = ([str(cell) for cell in source.cells(each)] for each in ("problem", "arm", "team"))
    numbers = (_numbers(source.cells(column)) for column in (layout.extent, "score"))
    rows = [number for number, _ in source.rows]
    return list(map(Line, rows, *names, *numbers))


def _numbers(cells: Sequence[Cell]) -> list[float | None]:
    """Read a column leniently. Its faults are named when it is read for its values."""
    known = {cell: numerals.readings(cell) for cell in set(cells)}
    mark = "," if numerals.marks_shown(known.values()) == {","} else "."
    sound = {
        cell: value
        for cell, values in known.items()
        if values and abs(value := values.get(mark, min(values.values()))) <= numerals.LARGEST
    }
    return [sound.get(cell) for cell in cells]


def _labels(source: Sheet, lines: Sequence[Line]) -> dict[int, Label]:
    """Return the label of each row that has one, in any column, but none for pat's own rows."""
    if {"experiment", "status", "driver", "direction"} <= set(source.columns):
        return {}
    names = [set(_words(name)) for name in {n for line in lines for n in (line.arm, line.problem)}]
    groups = {word for words in names if not words & NAMES for word in words}
    found: dict[int, Label] = {}
    for place, column in enumerate(source.columns):
        cells = {n: c[place] for n, c in source.rows if place < len(c) and column != "direction"}
        uses = Counter(cells.values())
        texts = (c for c in uses if uses[c] < len(lines) and _MAY_NAME.search(str(c)))
        known = {cell: _label(column, cell, groups) for cell in texts}
        for number, cell in cells.items():
            if (label := known.get(cell)) and (label.plain or number not in found):
                found[number] = label
    return found


def _label(column: str, cell: Cell, groups: set[str]) -> Label | None:
    words = set(_words(cell)) if isinstance(cell, str) and len(cell) <= 60 else set()
    if not words & NAMES:
        return None
    plain = words - NAMES - QUALIFIERS <= groups
    return Label(column, " ".join(str(cell).split()), plain)


def _words(text: str) -> list[str]:
    if text.isascii():  # as most are, and a table may have many
        return re.findall("[a-z0-9]+", text.lower())
    bare = (c for c in unicodedata.normalize("NFKD", text[:200]) if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+|∑", unicodedata.normalize("NFC", "".join(bare)).casefold())


def _by_label(labels: dict[int, Label], lines: Sequence[Line]) -> dict[Label, list[Line]]:
    found = defaultdict(list)
    for line in lines:
        if line.number in labels:
            found[labels[line.number]].append(line)
    return found


def _doubted(labels: dict[int, Label], lines: Sequence[Line], found: Summaries) -> dict[int, Label]:
    """Leave out the labels that are on like rows, one after the other, as no summary's is."""
    real = {
        label
        for above, below in pairwise(lines)
        if (label := labels.get(above.number)) and label == labels.get(below.number)
        if above.extent is not None and above.home == below.home
    }
    for label, own in _by_label(labels, lines).items():
        found.notices += _counted(label, own) if label in real else []
    return {number: label for number, label in labels.items() if label not in real}


def _counted(label: Label, own: Sequence[Line]) -> Iterator[str]:
    if label.plain:
        rows = some_of([str(line.number) for line in own], MOST_NAMED)
        yield f"The rows named “{label.text}” count as teams: {rows}. Delete any that is a summary."


def _fitting(lines: Sequence[Line], doubted: set[int]) -> set[int]:
    """Return the doubted rows whose score is the sum or the mean of other rows."""
    fits = set()
    for order in (lines, lines[::-1]) if doubted else ():  # a summary may also head its rows
        tallies, after_summary = Tallies(), False
        for line in order:
            if line.number not in doubted:
                if after_summary:
                    tallies.end_block()
                tallies.add(line)
            elif any(t.sums_to(line.score) or t.averages(line.score) for t in tallies.around(line)):
                fits.add(line.number)
            after_summary = line.number in doubted
    return fits


def _statistics_beside(skipped: set[int], source: Sheet) -> Iterator[tuple[int, str, str]]:
    """Refuse a row such as "Max" that adjoins a skipped one, unless it is of a real arm."""
    pairs = [pair for two in pairwise(source.rows if skipped else ()) for pair in (two, two[::-1])]
    beside = dict(row for row, other in pairs if other[0] in skipped and row[0] not in skipped)
    others = (cells for number, cells in source.rows if beside and number not in beside)
    uses = Counter(cell for cells in others for cell in cells)
    for number, cells in beside.items():
        for column, cell in zip(source.columns, cells, strict=False):
            if not uses[cell] and " ".join(_words(str(cell))) in STATISTICS:
                yield number, column, _named_as_a_summary(str(cell))


def _named_as_a_summary(name: str) -> str:
    return f"names a summary, “{name}”, not a team. {_REMEDY}, rename it"


def _find_unlabelled(lines: Sequence[Line], found: Summaries) -> None:
    """Find the rows that only their numbers give away."""
    tallies, suspects = Tallies(), []
    is_named = sum(bool(line.team) for line in lines) > len(lines) / 2
    teams = Counter((line.problem, line.arm, line.team) for line in lines)
    for line, below in zip(lines, [*lines[1:], None], strict=False):
        is_last = below is None or below.home != line.home
        is_alone = not line.team or teams[line.problem, line.arm, line.team] == 1
        nameless = is_named and not line.team
        terms = [t for t in tallies.around(line) if t.rows > 1] if is_last and is_alone else []
        sums = [t for t in terms if t.sums_to(line.score)]
        both = any(t.extent == line.extent and t.rows >= FEWEST_TERMS for t in sums)
        if both or (nameless and (sums or any(t.averages(line.score) for t in terms))):
            kind = "sum" if sums else "mean"
            remedy = "name it" if nameless and not both else "move it above them"
            why = f"is the {kind} of the scores above it. {_REMEDY}, {remedy}"
            found.faults.append((line.number, "score", why))
            tallies.end_block()
        elif any(t.rows >= FEWEST_TERMS for t in sums):
            suspects.append(f"row {line.number}")
            tallies.end_block()
        else:
            tallies.add(line)
    if suspects:
        found.notices.append(
            "A score that is the sum of those above it counts as a team's: "
            f"{some_of(suspects, MOST_NAMED)}. If it is a total, delete its row."
        )
