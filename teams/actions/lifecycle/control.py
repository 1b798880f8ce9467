"""Deciding that an experiment ends. Its agents learn of it from their worker's heartbeat."""

from django.db import transaction

from teams.actions.lifecycle.pausing import UNPAUSED
from teams.actions.messages import events
from teams.actions.scheduling import dispatch
from teams.models import Experiment, ExperimentStop, Status


@transaction.atomic
def decide_end(experiment_id: int, reason: ExperimentStop, detail: str = "") -> None:
    """The first reason stands; a later one changes nothing."""
    undecided = Experiment.objects.filter(pk=experiment_id, stop_reason="")
    if undecided.update(stop_reason=reason, detail=detail, **UNPAUSED):
        Experiment.objects.filter(pk=experiment_id, status=Status.PAUSED).update(
            status=Status.RUNNING
        )
        dispatch.wake()
        events.experiment_changed(experiment_id)


def stop(experiment: Experiment) -> None:
    """A person's Stop. What was handed in is still scored. Harmless on a run that has ended."""
    decide_end(experiment.pk, ExperimentStop.STOPPED)
