"""This module turns a table with a row for each hand-in into a pilot."""

from collections import defaultdict

from teams.analysis.backtest.pilot import Pilot, PilotTeam
from teams.analysis.columns import MAX_BYTES, Columns
from teams.analysis.sheets import Layout
from verifiers.config import Direction

__all__ = ["MAX_BYTES", "read"]

LAYOUT = Layout(
    required=("team", "at", "score"),
    optional=("team_size",),
    example='{"team": "a", "at": 60, "score": 2.5}',
    unscored="an invalid hand-in",
)


def read(data: bytes, name: str, *, minimize: bool = False, floor: float | None = None) -> Pilot:
    """Return the pilot, or raise an InputError that names the bad cells."""
    table = Columns(data, name, LAYOUT)
    direction = Direction.MINIMIZE if minimize else Direction.MAXIMIZE
    ats = table.numbers("at")
    hand_ins = defaultdict(list)
    columns = table.labels("team"), table.counts("team_size"), ats, table.numbers("score")
    table.check()
    for team, size, at, score in zip(*columns, strict=True):
        hand_ins[size or 1, team] += [] if score is None else [(at or 0, score)]
    teams = [PilotTeam.of(size, made, direction) for (size, _), made in hand_ins.items()]
    return Pilot(teams=teams, limit=max(at or 0 for at in ats), floor=floor, direction=direction)
