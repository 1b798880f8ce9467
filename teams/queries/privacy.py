"""These functions decide who may read the stored texts that quote an error.

A scorer's crash can quote hidden data, and an error of the machinery names addresses and paths. The
record keeps both whole. Pages, the API, webhooks and exports get their texts from here.
"""

import re
from enum import IntEnum
from typing import Any

from django.contrib.auth.models import AnonymousUser, User

from teams.models import (
    Agent,
    AgentStop,
    Evaluation,
    Experiment,
    ExperimentStop,
    LogEntry,
    LogKind,
)
from teams.models.submissions import Judged
from verifiers.verdict import Phase, Verdict

# These words end pat's own part of a detail. What follows them is the quoted cause.
TEAMS_WERE_LOST = "teams were lost."
_LOSSES = re.compile(rf"\d+ of \d+ {TEAMS_WERE_LOST}")
ASK_AN_ADMINISTRATOR = "An administrator can read the cause."
SIGN_IN_FOR_THE_CAUSE = "People who are signed in can read the cause."


class Clearance(IntEnum):
    PUBLIC = 0  # a shared link, a webhook, a report or a plain export
    LAB = 1  # viewers and members, who may also know of addresses, paths and providers' errors
    ADMINISTRATOR = 2  # who may also see what may quote hidden data

    @classmethod
    def of(cls, user: User | AnonymousUser) -> "Clearance":
        if user.is_superuser:
            return cls.ADMINISTRATOR
        return cls.LAB if user.is_authenticated else cls.PUBLIC


def run_detail(experiment: Experiment, clearance: Clearance) -> str:
    quotes_error = experiment.stop_reason == ExperimentStop.ERROR or bool(experiment.pause_reason)
    return _detail(experiment.detail, clearance, quotes_error=quotes_error)


def log_detail(entry: LogEntry, clearance: Clearance) -> str:
    if entry.kind not in (LogKind.PAUSED, LogKind.FAILED, LogKind.FINISHED, LogKind.STOPPED):
        return entry.detail
    label, gap, rest = entry.detail.partition(". ")
    return (
        label
        + gap
        + _detail(rest, clearance, quotes_error=entry.kind in (LogKind.PAUSED, LogKind.FAILED))
    )


def agent_detail(agent: Agent, clearance: Clearance) -> str:
    barred = agent.stop_reason == AgentStop.POLICY and not agent.followed_teammates
    return error_text(agent.detail, clearance) if agent.was_lost or barred else agent.detail


def error_text(text: str, clearance: Clearance) -> str:
    """Hide what a provider, or one of pat's exceptions, said from those who are not signed in."""
    return SIGN_IN_FOR_THE_CAUSE if text and clearance < Clearance.LAB else text


def scorer_text(text: str, clearance: Clearance) -> str:
    """Hide what a failing scorer or solution printed from all but administrators."""
    return ASK_AN_ADMINISTRATOR if text and clearance < Clearance.ADMINISTRATOR else text


def feedback(judged: Judged, clearance: Clearance) -> str:
    """Return as much of the feedback as the reader may see.

    Everyone may read what the scorer wrote for agents, but not an error or a confirmation's
    feedback.
    """
    if judged.verdict == Verdict.ERROR:
        return scorer_text(judged.feedback, clearance)
    confirms = isinstance(judged, Evaluation) and judged.phase == Phase.CONFIRM
    return "" if confirms and clearance < Clearance.ADMINISTRATOR else judged.feedback


def metrics(evaluation: Evaluation, clearance: Clearance) -> dict[str, Any]:
    """Return the metrics that the reader may see.

    Only administrators see those of a confirmation that are not numbers.
    """
    whole = evaluation.phase != Phase.CONFIRM or clearance is Clearance.ADMINISTRATOR
    found = evaluation.metrics.items()
    return {name: value for name, value in found if whole or isinstance(value, int | float)}


def withheld(evaluation: Evaluation, clearance: Clearance) -> str:
    return evaluation.withheld if clearance is Clearance.ADMINISTRATOR else ""


def _detail(text: str, clearance: Clearance, *, quotes_error: bool) -> str:
    if quotes_error and not _LOSSES.match(text):
        return error_text(text, clearance)
    before, losses, cause = text.partition(TEAMS_WERE_LOST)
    return f"{before}{losses} {scorer_text(cause.strip(), clearance)}".strip()
