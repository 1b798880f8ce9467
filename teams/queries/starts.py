"""A run may start from an earlier solution. This finds what has become of that submission."""

from dataclasses import dataclass

from teams.models import Experiment, Submission, WithdrawnStart
from teams.models.submissions import DISQUALIFIED

_WHY = {True: "has since been disqualified", False: "has no valid score now"}


@dataclass(frozen=True)
class Start:
    number: int
    submission: Submission | None  # None once its run has been deleted
    withdrawn: str = ""  # says why it no longer counts


def named(number: int) -> Start:
    rows = Submission.objects.select_related("team__experiment__problem")
    if found := rows.filter(pk=number).first():
        counts = found.score is not None
        return Start(number, found, "" if counts else _WHY[found.verdict == DISQUALIFIED])
    noted = WithdrawnStart.objects.filter(number=number).first()
    return Start(number, None, _WHY[noted.disqualified] if noted else "")


def start_of(run: Experiment) -> Start | None:
    return named(run.spec["start_from"]) if run.start_id else None


def heir_of(number: int) -> Experiment | None:
    """Return a run that started from this submission, and so keeps a copy of its files."""
    runs = Experiment.objects.filter(spec__start_from=number).exclude(start=None)
    return runs.select_related("problem").first()
