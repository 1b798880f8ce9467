"""The reconciler is the only retry. It compares the record with what should be going on."""

import logging
import threading
from collections.abc import Callable

from django.db.models import Exists, OuterRef, Q, QuerySet

from teams.actions import chores, indexing, statements
from teams.actions.ledger import calls, judge_calls
from teams.actions.lifecycle import endings, finish_by, pausing, recovery
from teams.actions.scheduling import admission, decisions, patience
from teams.models import Agent, AgentStatus, Call, CallState, Evaluation, Experiment, Status
from teams.runtime.worker import seats, webhooks

logger = logging.getLogger(__name__)

PASS_SECONDS = 1.0

_any_live = statements.poll(Experiment.objects.filter(status__in=Experiment.LIVE))
_any_unscored = statements.poll(Evaluation.objects.filter(progress__in=Evaluation.PENDING))


def run_forever(stop: threading.Event) -> None:
    chores.repeat_aside(webhooks.deliver_due, PASS_SECONDS, stop)
    chores.repeat_aside(indexing.catch_up, indexing.PASS_SECONDS, stop)
    chores.repeat(reconcile, PASS_SECONDS, stop)


def reconcile() -> None:
    """Make one pass. This is safe at any time, also in several processes at once.

    A step that fails is logged and left to the next pass, and costs no other step its turn.
    """
    if not _any_live() and not _any_unscored():
        return
    _attempt(_take_back_from_the_dead)
    _attempt(judge_calls.abandon)
    _attempt(recovery.send_again)
    _attempt(pausing.follow_disks)
    _attempt(pausing.follow_data)
    _attempt(seats.describe_new)
    waiting = Call.objects.filter(state=CallState.WAITING).values_list("experiment", flat=True)
    for experiment_id in waiting.distinct():
        _attempt(calls.grant, experiment_id)
    live = Experiment.objects.filter(status__in=Experiment.LIVE)
    for experiment_id in live.exclude(finish_by=None).values_list("pk", flat=True):
        _attempt(finish_by.enforce, experiment_id)
    for experiment_id in decisions.runs_at_a_mark():
        _attempt(decisions.make_due, experiment_id)
    for experiment_id in live.exclude(retry_at=None).values_list("pk", flat=True):
        _attempt(pausing.resume_if_untried, experiment_id)
    impatient = live.filter(arms__patience__isnull=False).exclude(status=Status.QUEUED)
    for experiment_id in impatient.values_list("pk", flat=True).distinct():
        _attempt(patience.enforce, experiment_id)
    for experiment_id in _astir(live).values_list("pk", flat=True):
        _attempt(endings.wind_up, experiment_id)
    _attempt(admission.admit)


def _astir(live: QuerySet[Experiment]) -> QuerySet[Experiment]:
    """Leave out the runs that only wait for their first turn, of which a study has hundreds."""
    moved = ~Q(status=AgentStatus.QUEUED) | ~Q(team__stop_reason="")
    agents = Agent.objects.filter(moved, team__experiment=OuterRef("pk"))
    return live.exclude(~Exists(agents), status=Status.QUEUED, stop_reason="")


def _take_back_from_the_dead() -> None:
    if taken := recovery.take_back_from_the_dead():
        logger.warning("Took %s agents and evaluations back from silent workers", taken)


def _attempt(step: Callable[..., object], *experiment_id: int) -> None:
    try:
        step(*experiment_id)
    except Exception as error:
        logger.warning("%s%s failed, and will be repeated: %r", step.__name__, experiment_id, error)
