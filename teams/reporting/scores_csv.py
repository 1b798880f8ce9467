"""This module writes scores.csv, which has a row for each team that counts, for `pat analyze`."""

import csv
import io
import json
from collections.abc import Iterable, Sequence

from teams.analysis.pools import Axis, Share
from teams.analysis.tables import AWAITED, FINISHED, SPENDING, SUPERSEDED, UNCONFIRMED
from teams.reporting.gather import PooledRuns
from teams.reporting.outcomes import Outcome
from teams.reporting.pooling import Group, Section

COLUMNS = (
    *("problem", "arm", "team_size", "score", "cost", "agent_hours", "tokens"),
    *("direction", "floor", "driver", "experiment", "team", "status", "seconds"),
    *("confirmed_score", "confirmations", "confirmed_sd", "lost_members"),
    *("found_by", "members", "steps"),
    *("schedule", "repeat", "retired", "parent"),
)
FORMULA_MARKS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")

Value = str | float | None


def scores_csv(runs: PooledRuns) -> str:
    """Write the table. A team that is left out has no row, as an empty score means a failure.

    A row with a `schedule` is no independent team, and counts only as part of its repeat.
    """
    rows: list[Sequence[Value]] = [COLUMNS]
    for section in runs.sections:
        teams = (team for group in section.arms for team in group.counted)
        among_confirmed = any(team.confirmed is not None for team in teams)
        for group in section.arms:
            for team in group.counted:
                rows.append(_row(section, group, team, _status(team, among_confirmed)))
    return as_csv(rows)


def as_csv(rows: Iterable[Sequence[Value]]) -> str:
    """Write the rows so that a spreadsheet reads their text as text."""
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    text = file.getvalue()
    # Excel takes a file for UTF-8 only by its mark, which some other readers trip on.
    return text if text.isascii() else f"\ufeff{text}"


def _row(section: Section, group: Group, team: Outcome, status: str) -> tuple[Value, ...]:
    return (
        section.name,
        group.name,
        group.arm.team_size,
        team.score,
        *(team.spent.get(axis) for axis in (Axis.DOLLARS, Axis.AGENT_HOURS, Axis.TOKENS)),
        section.direction.value,
        section.floor,
        group.driver,
        team.arm.experiment_id,
        team.team_id,
        status,
        team.seconds,
        team.confirmed,
        None if team.confirmed is None else team.confirmations,
        team.confirmed_sd,
        team.lost_members,
        next((share.driver for share in team.shares if share.found_best), None),
        json.dumps(list(map(_member, team.shares)), ensure_ascii=False) if team.shares else None,
        team.steps,
        *_schedule(team),
    )


def _schedule(team: Outcome) -> tuple[Value, ...]:
    if not (schedule := team.arm.schedule_spec):
        return None, None, None, None
    return schedule.label, team.repeat, int(team.retired), team.parent_id


def _member(share: Share) -> dict[str, object]:
    spent = {column: share.spent.get(axis) for column, axis in SPENDING.items()}
    return {"driver": share.driver, "lead": share.lead, "agents": share.agents, **spent}


def _status(team: Outcome, among_confirmed: bool) -> str:
    if team.superseded:
        return SUPERSEDED
    if team.running:
        return AWAITED
    missing = team.score is not None and team.confirmed is None
    return UNCONFIRMED if missing and among_confirmed else FINISHED


def _cell(value: Value) -> Value:
    """An apostrophe keeps a spreadsheet from running text as a formula. Numbers need none."""
    runs = isinstance(value, str) and value.lstrip().startswith(FORMULA_MARKS)
    return f"'{value}" if runs else value
