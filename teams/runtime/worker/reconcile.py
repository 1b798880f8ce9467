"""The reconciler: the only retry. It compares the record with what should be going on."""

import logging
import threading

from teams.actions import statements
from teams.actions.ledger import calls
from teams.actions.lifecycle import endings, finish_by, pausing, recovery
from teams.actions.scheduling import admission
from teams.models import Evaluation, Experiment
from teams.runtime.worker import chores, webhooks

logger = logging.getLogger(__name__)

PASS_SECONDS = 1.0

_any_live = statements.poll(Experiment.objects.filter(status__in=Experiment.LIVE))
_any_unscored = statements.poll(Evaluation.objects.filter(progress__in=Evaluation.PENDING))


def run_forever(stop: threading.Event) -> None:
    chores.repeat_aside(webhooks.deliver_due, PASS_SECONDS, stop)
    chores.repeat(reconcile, PASS_SECONDS, stop)


def reconcile() -> None:
    """One pass. Safe to run at any time, also in several processes."""
    if not _any_live() and not _any_unscored():
        return
    live = list(Experiment.objects.filter(status__in=Experiment.LIVE).values_list("pk", flat=True))
    if taken := recovery.take_back_from_the_dead():
        logger.warning("Took %s agents and evaluations back from silent workers", taken)
    recovery.send_again()
    recovery.give_up_unscorable()
    pausing.follow_disks()
    finish_by.enforce()
    calls.grant()
    for experiment_id in live:
        endings.wind_up(experiment_id)
    admission.admit()
