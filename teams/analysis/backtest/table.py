"""This module turns a table with a row for each hand-in into a pilot."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

from inputs.faults import InputError, some_of
from inputs.quantities import parse_duration
from teams.analysis import numerals, tables
from teams.analysis.backtest.pilot import Pilot, PilotTeam
from teams.analysis.backtest.reasons import FEWEST_TEAMS
from teams.analysis.columns import MAX_BYTES as MAX_BYTES
from teams.analysis.columns import Columns
from teams.analysis.sheets import Cell, Layout
from verifiers.config import Direction

MAX_TEAM_SIZE = 1_000  # that can be launched
MOST_NAMED = 5

LAYOUT = Layout(
    required=("team", "at", "score"),
    optional=("team_size", "problem", "arm", *tables.TERMS),
    example='{"team": "a", "at": 60, "score": 2.5}',
    extent="at",
    unscored="an invalid hand-in",
)

TeamKey = tuple[str, str]  # its arm, if any, and its name
HandIns = dict[TeamKey, list[tuple[float, float]]]  # the position and the score of each valid one

_CLOCK = re.compile(r"(?:(\d{1,3}) days?, )?(?:(\d{1,4}):)?(\d{1,4}):([0-5]\d(?:\.\d{1,9})?)")


def read(data: bytes, name: str, *, minimize: bool = False, floor: float | None = None) -> Pilot:
    """Return the pilot, or raise an InputError that names the bad cells."""
    table = Columns(data, name, LAYOUT)
    problem, *others = dict.fromkeys(label or name for label in table.labels("problem"))
    if others:
        named = some_of([problem, *others], MOST_NAMED)
        raise InputError(f"{name} has several problems ({named}). Keep the rows of one.")
    goals, floors = tables.terms(table, name, minimize, floor)
    direction = goals.get(problem, Direction.MINIMIZE if minimize else Direction.MAXIMIZE)
    floor = floors.get(problem)
    keys = list(zip(table.labels("arm"), table.labels("team"), strict=True))
    sizes = _sizes(table, keys)
    hand_ins, limit = _hand_ins(table, keys)
    table.check()
    if not limit:
        raise InputError(f"{name} has no `at` above 0, so it gives no limit to share out.")
    teams = [PilotTeam.of(sizes[key], made, direction) for key, made in hand_ins.items()]
    bests = [direction.sign * team.curve.scores[-1] for team in teams if team.curve.scores]
    tables.check_floor(problem, bests, direction, floor)
    notes = [*map(str, table.warnings), *_merged_teams(table, keys), *_pooled_arms(sizes)]
    notes += [*_unscored(hand_ins), *_stray_limit(hand_ins, limit)]
    return Pilot(teams=teams, limit=limit, floor=floor, direction=direction, notes=notes)


def _hand_ins(table: Columns, keys: Sequence[TeamKey]) -> tuple[HandIns, float]:
    """Return each team's valid hand-ins, and the largest `at` of any row."""
    times = _times(table)
    found: HandIns = {key: [] for key in keys}
    for (row, _), key, at, score in zip(
        table.rows, keys, times, table.numbers("score"), strict=True
    ):
        if not key[1]:
            table.faults.append((row, "team", "is empty. Name the team in each of its rows"))
        if at is not None and at < 0:
            table.faults.append((row, "at", "must not be negative"))
        elif at is not None and score is not None:
            found[key].append((at, score))
        elif score is not None:
            table.faults.append((row, "at", "is empty. Give the time or the step of the hand-in"))
    return found, max(filter(None, times), default=0)


def _times(table: Columns) -> list[float | None]:
    """Read `at`. Its numbers are often all whole, so the scores may have to tell what 1.200 is."""
    known = {cell: _time_readings(cell) for cell in set(table.cells("at"))}
    doubtful = [cell for cell in known if numerals.ambiguous(known[cell])]
    if doubtful and not numerals.marks_shown(known.values()):
        marks = numerals.marks_shown(map(numerals.readings, table.cells("score")))
        known |= {cell: {mark: known[cell][mark] for mark in marks or ".,"} for cell in doubtful}
    return table.numbers("at", known.__getitem__, "a number or a duration from the team's start")


def _time_readings(cell: Cell) -> dict[str, float]:
    """Read a number, or else the seconds in "1h30m", or in "1:30:00" as a spreadsheet has it."""
    if as_number := numerals.readings(cell):
        return as_number
    text = re.sub(r"(?<=\d),(?=\d)(?!\d{3}\b)", ".", str(cell)[:100])
    if clock := _CLOCK.fullmatch(text):
        parts = zip(clock.groups("0"), (86400, 3600, 60, 1), strict=True)
        return dict.fromkeys(".,", sum(float(part) * unit for part, unit in parts))
    try:
        # A duration can't be 0, though a hand-in can come at the start.
        return dict.fromkeys(".,", round(parse_duration(f"{text} 1s") - 1, 9))
    except ValueError:
        return {}


def _sizes(table: Columns, keys: Sequence[TeamKey]) -> dict[TeamKey, int]:
    """Return each team's size, which one of its rows must give unless none of the table's does."""
    given: dict[TeamKey, int] = {}
    first_rows: dict[TeamKey, int] = {}
    for (row, _), key, size in zip(table.rows, keys, table.numbers("team_size"), strict=True):
        first_rows.setdefault(key, row)
        if size is None or math.isnan(size):
            continue
        if not 1 <= size <= MAX_TEAM_SIZE or size % 1:
            message = f"must be a whole number from 1 to {MAX_TEAM_SIZE:,}"
            table.faults.append((row, "team_size", message))
        elif given.setdefault(key, int(size)) != size:
            message = f"is {given[key]:,} in the team's earlier rows. Give each team its own name"
            table.faults.append((row, "team_size", message))
    if given and not table.faults:
        message = "is empty in all of this team's rows, though other teams have one"
        table.faults += [(first_rows[k], "team_size", message) for k in first_rows.keys() - given]
    return {key: given.get(key, 1) for key in first_rows}


def _unscored(hand_ins: HandIns) -> list[str]:
    """Name them, as a remark under the table looks like such a team."""
    names = [name for (_, name), made in hand_ins.items() if not made]
    if not names:
        return []
    return [f"Teams with no valid score count as the floor: {some_of(names, MOST_NAMED)}."]


def _stray_limit(hand_ins: HandIns, limit: float) -> list[str]:
    """One mistyped `at` would move the limit, and every mark with it."""
    late = sum(any(at > limit / 2 for at, _ in made) for made in hand_ins.values())
    if late > 1 or len(hand_ins) < FEWEST_TEAMS:
        return []
    return [
        f"The limit is the largest `at`, {limit:.10g}, but {'only one' if late else 'no'} team has "
        "a score in its second half. Check that it is no slip."
    ]


def _merged_teams(table: Columns, keys: Sequence[TeamKey]) -> list[str]:
    """Names that differ only in letter case are usually one team's, but generated ones are not."""
    spellings: dict[TeamKey, set[str]] = defaultdict(set)
    for key, cell in set(zip(keys, table.cells("team"), strict=True)):
        if (name := str(cell).strip()).casefold() == key[1].casefold():
            spellings[key].add(name)
    merged = sorted(" and ".join(sorted(names)) for names in spellings.values() if len(names) > 1)
    if not merged:
        return []
    return [
        f"Names that differ only in letter case count as one team: {some_of(merged, MOST_NAMED)}. "
        "If they are different teams, rename them."
    ]


def _pooled_arms(sizes: dict[TeamKey, int]) -> list[str]:
    arms: dict[int, set[str]] = defaultdict(set)
    for (arm, _), size in sizes.items():
        arms[size] |= {arm} - {""}
    return [
        f"The arms {some_of(sorted(names), MOST_NAMED)} have one team size, so they count as one. "
        "If they were not run alike, keep the rows of one."
        for _, names in sorted(arms.items())
        if len(names) > 1
    ]
