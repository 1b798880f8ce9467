"""This module sends each entry of an experiment's log to its webhook, at least once."""

import httpx2
from django.db import connection

from teams.actions import statements
from teams.actions.messages import log
from teams.models import LogEntry
from teams.queries import privacy, results
from teams.queries.leaderboard import leaderboard
from teams.queries.privacy import Clearance

TIMEOUT_SECONDS = 10

_any_owed = statements.poll(LogEntry.objects.filter(deliver_at__isnull=False))


def deliver_due() -> None:
    while _any_owed() and (entry := log.claim_delivery()):
        log.record_delivery(entry, _post(entry))


def _post(entry: LogEntry) -> str:
    """Post the entry, and return why that failed, or an empty string if it didn't."""
    experiment = entry.experiment
    summary = results.summary(experiment, leaderboard(experiment), Clearance.PUBLIC)
    body = {
        "id": entry.pk,
        "event": entry.kind,
        "detail": privacy.log_detail(entry, Clearance.PUBLIC),
        "text": f"pat: experiment {experiment.pk} {entry.kind}.",  # what chat services show
        "experiment": summary.model_dump(mode="json"),
    }
    connection.close()  # back to the pool
    try:
        with httpx2.stream("POST", experiment.webhook, json=body, timeout=TIMEOUT_SECONDS) as reply:
            return "" if reply.is_success else f"It answered HTTP {reply.status_code}."
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        return f"It could not be reached ({type(error).__name__})."
