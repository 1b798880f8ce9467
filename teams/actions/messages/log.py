"""The log holds an experiment's history, and is the queue of the webhook calls that report it."""

from datetime import timedelta

from django.db import transaction
from django.db.models.functions import Now

from teams.actions.messages import events
from teams.models import Experiment, LogEntry, LogKind

MAX_DELIVERIES = 8
FIRST_RETRY = timedelta(seconds=15)  # and twice as long after each attempt


def record(experiment: Experiment, kind: LogKind, detail: str = "") -> None:
    experiment.log.create(
        kind=kind, detail=detail, deliver_at=Now() if experiment.webhook else None
    )
    events.experiment_changed(experiment.pk)


@transaction.atomic
def record_once(experiment: Experiment, kind: LogKind, detail: str) -> None:
    """Record something that many agents may find, unless the log already says just that."""
    locked = Experiment.objects.select_for_update(no_key=True).get(pk=experiment.pk)
    if not locked.log.filter(kind=kind, detail=detail).exists():
        record(locked, kind, detail)


@transaction.atomic
def claim_delivery() -> LogEntry | None:
    """Take the next entry to report. Its retry is booked now, in case the caller dies."""
    due = LogEntry.objects.filter(deliver_at__lte=Now())
    entry = due.select_for_update(skip_locked=True).first()
    if entry:
        retry_at = Now() + FIRST_RETRY * 2**entry.attempts
        entry.attempts += 1
        LogEntry.objects.filter(pk=entry.pk).update(
            attempts=entry.attempts,
            deliver_at=retry_at if entry.attempts < MAX_DELIVERIES else None,
        )
    return entry


def record_delivery(entry: LogEntry, error: str) -> None:
    done = {} if error else {"deliver_at": None}
    LogEntry.objects.filter(pk=entry.pk).update(delivery_error=error, **done)
    events.experiment_changed(entry.experiment_id)
