"""A run may start from an earlier solution. This finds what has become of that submission."""

from dataclasses import dataclass

from teams.models import Experiment, Submission
from teams.models.submissions import DISQUALIFIED


@dataclass(frozen=True)
class Start:
    number: int
    submission: Submission | None  # None once its run has been deleted

    @property
    def withdrawn(self) -> str:
        """Say why the submission no longer counts, or return "" if it does or is deleted."""
        if self.submission is None or self.submission.score is not None:
            return ""
        disqualified = self.submission.verdict == DISQUALIFIED
        return "has since been disqualified" if disqualified else "has no valid score now"


def named(number: int) -> Start:
    found = Submission.objects.select_related("team__experiment__problem").filter(pk=number)
    return Start(number, found.first())


def start_of(run: Experiment) -> Start | None:
    return named(run.spec["start_from"]) if run.start_id else None


def heir_of(number: int) -> Experiment | None:
    """Return a run that started from this submission, and so keeps a copy of its files."""
    runs = Experiment.objects.filter(spec__start_from=number).exclude(start=None)
    return runs.select_related("problem").first()
