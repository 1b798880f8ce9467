"""This module reads the cells that a spreadsheet shows merged, which all but one row lack."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import groupby

from teams.analysis.sheets import Layout, Sheet

# Rows can share these. A merged score or cost could be each team's, or that of all together.
SHARED = frozenset(
    {"problem", "arm", "team", "driver", "team_size", "direction", "floor", "status"}
    | {"schedule", "repeat", "experiment", "confirmations"}
)
GROUPING = ("problem", "arm", "driver")  # with no name in these, a row is of another group
NO_NAME = ("", '"', "〃")  # the last two are ditto marks


def spread(source: Sheet, layout: Layout) -> Iterator[tuple[int, str, str]]:
    """Copy each merged cell into its other rows, and yield a fault for those that can't be."""
    numbers = [number for number, _ in source.rows]
    used = SHARED.union(layout.required, layout.optional)
    ends: dict[int, int] = {}
    for merge in sorted(source.merges, key=lambda merge: merge.first):
        column = source.columns[merge.place] if merge.place < len(source.columns) else ""
        if column not in used or merge.first <= ends.get(merge.place, 0):
            continue  # merges overlap only in a damaged file
        ends[merge.place] = merge.last
        rows = source.rows[bisect_left(numbers, merge.first) : bisect_right(numbers, merge.last)]
        if len(rows) < 2 or rows[0][0] != merge.first:
            continue
        if column not in SHARED:
            why = f"is merged down to row {merge.last}. Unmerge it, and give each row its own"
            yield merge.first, column, why
            continue
        for _, cells in rows:
            cells += [""] * (merge.place + 1 - len(cells))
            cells[merge.place] = rows[0][1][merge.place]


def gaps(source: Sheet, layout: Layout) -> Iterator[tuple[int, str, str]]:
    """Yield a fault for each run of empty names below a name, as a merged cell is saved in CSV."""
    for column in (each for each in GROUPING if source.is_grid and each in layout.optional):
        above = None
        cells = zip((number for number, _ in source.rows), source.cells(column), strict=True)
        for cell, run in groupby(cells, key=lambda pair: pair[1]):
            if cell not in NO_NAME:
                above = str(cell)[:40]
            elif above is not None:
                first, *rest = (number for number, _ in run)
                extent = f", down to row {rest[-1]}" if rest else ""
                why = f"is empty{extent}, as under a merged cell. Write “{above}” in each row"
                yield first, column, f"{why} that belongs to it, and name the others"
