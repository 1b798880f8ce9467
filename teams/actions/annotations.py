"""An owner can write notes on an experiment, archive it, or share it by a link."""

import secrets

from inputs.faults import InputError
from inputs.text import storable_text
from teams.actions.messages import events
from teams.models import Experiment

MAX_NOTES = 20_000


def write_notes(experiment: Experiment, notes: str) -> None:
    """Replace the run's notes. This raises InputError if they are too long."""
    notes = storable_text(notes).replace("\r\n", "\n").strip()
    if len(notes) > MAX_NOTES:
        raise InputError(f"must be at most {MAX_NOTES:,} characters", field="notes")
    Experiment.objects.filter(pk=experiment.pk).update(notes=notes)
    events.experiment_changed(experiment.pk)


def archive(experiment: Experiment, *, archived: bool) -> None:
    """An archived run is left out of the list of runs, and is otherwise as it was.

    This raises InputError for a run that has not ended.
    """
    row = Experiment.objects.filter(pk=experiment.pk)
    if not (row.exclude(status__in=Experiment.LIVE) if archived else row).update(archived=archived):
        raise InputError(f"Run {experiment.pk} has not ended, and so it stays in the list.")
    events.experiment_changed(experiment.pk)


def share(experiment: Experiment, *, shared: bool) -> None:
    """Make the run's read-only link, or withdraw it for good."""
    key = (experiment.share_key or secrets.token_urlsafe(24)) if shared else ""
    Experiment.objects.filter(pk=experiment.pk).update(share_key=key)
