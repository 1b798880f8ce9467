"""This module checks an export's scores.csv against its tables. It needs Django's models."""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from inputs.faults import shown
from teams.reporting import exported
from teams.reporting.gather import PooledRuns
from teams.reporting.options import Options
from teams.reporting.scores_csv import scores_csv

TABLE = "scores.csv"
ROUNDING = 1e-9  # of a number's size


def table_faults(stated: str, export: Path) -> Iterator[str]:
    """Yield each difference between the stated table and the one that the export's rows give.

    Only the columns that both have are compared, as releases add some. It raises InputError if the
    export can't be read.
    """
    options = Options()
    rebuilt = _by_team(scores_csv(PooledRuns([exported.record(export, options)], options)))
    try:
        given = _by_team(stated)
    except (csv.Error, KeyError, ValueError):
        yield f"{TABLE} is not as pat wrote it. `pat report` writes it again from the export."
        return
    for team in rebuilt | given:
        rows, wanted = given[team], rebuilt[team]
        if len(rows) != len(wanted):
            yield (
                f"{TABLE} has {len(rows)} rows for the team {shown(team)}, where the export's "
                f"tables give {len(wanted)}."
            )
            continue
        for row, right in zip(rows, wanted, strict=True):
            for column, cell in row.items():
                if column in right and not _same(cell, right[column]):
                    yield (
                        f"{TABLE} gives {shown(cell)} as the {column} of team {team}, where the "
                        f"export's tables give {shown(right[column])}."
                    )


def _by_team(text: str) -> defaultdict[str, list[dict[str, str]]]:
    columns, *lines = filter(None, csv.reader(io.StringIO(text.removeprefix("\ufeff"))))
    rows = defaultdict(list)
    for line in lines:
        row = dict(zip(columns, line, strict=True))
        rows[row["team"]].append(row)
    return rows


def _same(one: str, other: str) -> bool:
    try:
        return one == other or math.isclose(float(one), float(other), rel_tol=ROUNDING)
    except ValueError:
        return False
