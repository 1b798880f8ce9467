"""Whether an export's scores.csv, which a paper quotes, has the scores that were checked."""

import csv
import io
from collections.abc import Iterator

from teams.reporting.export_reader import Export
from teams.reporting.verification.agreement import in_digits, same
from teams.reporting.verification.record import Record
from verifiers.faults import shown
from verifiers.verdict import Verdict

TABLE = "scores.csv"


def table_faults(export: Export, record: Record) -> Iterator[str]:
    """An earlier export has no such table, and that of a live run is newer than its other files."""
    if record.provisional or not export.has(TABLE):
        return
    errors = {e.submission_id for e in record.evaluations.values() if e.verdict == Verdict.ERROR}
    try:
        for row in csv.DictReader(io.StringIO(export.text(TABLE))):
            team = record.teams[int(row["team"])]
            best = record.submissions.get(team.best_submission_id or 0)
            stored = {"score": team.best_score}
            if not (best and best.id in errors):  # else the report may count one as the floor
                stored["confirmed_score"] = best.confirmed_score if best else None
            for column, score in stored.items():
                if not same(float(row[column]) if row[column] else None, score):
                    yield (
                        f"{TABLE} gives {row[column] or 'nothing'} as the {column} of team "
                        f"{team.id}, which is stored as {in_digits(score)}."
                    )
    except (csv.Error, KeyError, TypeError, ValueError) as error:
        yield f"{TABLE} is not as pat wrote it, at {shown(str(error))}."
