"""Pausing stops an experiment's clocks. Calls and commands that have begun run to their end."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists
from django.db.models.functions import Now

from inputs.faults import Fault, InputError
from teams.actions.messages import log
from teams.actions.scheduling import dispatch
from teams.models import Agent, Call, CallState, Experiment, LogKind, Pause, Status, Worker

UNPAUSED = {"pause_reason": "", "awaited_model": None, "retry_at": None}


@transaction.atomic
def pause(experiment: Experiment) -> None:
    """A person's pause, which lasts until a person resumes. Raises InputError once it has ended."""
    experiment = _undecided(experiment)
    if experiment.pause_reason != Pause.PERSON:
        _pause(experiment, Pause.PERSON, "")


@transaction.atomic
def resume(experiment: Experiment) -> None:
    """Lift any pause. Raises InputError once the experiment has ended."""
    experiment = _undecided(experiment)
    if experiment.pause_reason:
        _resume(experiment, "Resumed by a person.")


@transaction.atomic
def await_model(experiment_id: int, model_id: int, detail: str, retry_in: float) -> None:
    """Pause a running experiment until the model answers, or put off the next try of it."""
    experiment = _locked(experiment_id)
    retry_at = Now() + timedelta(seconds=retry_in)
    if experiment.awaited_model_id == model_id:
        Experiment.objects.filter(pk=experiment_id).update(detail=detail, retry_at=retry_at)
    elif experiment.status == Status.RUNNING and not experiment.stop_reason:
        _pause(experiment, Pause.MODEL, detail, awaited_model_id=model_id, retry_at=retry_at)


@transaction.atomic
def await_data(experiment_id: int, detail: str) -> None:
    """Scores on other data could not be compared with the earlier ones."""
    experiment = _locked(experiment_id)
    if experiment.status == Status.RUNNING:
        _pause(experiment, Pause.DATA, detail)


def claim_retry(experiment_id: int, model_id: int, seconds: float) -> bool:
    """Whether the caller is the one agent that tries the awaited model in the next `seconds`.

    One is enough, and a failed try may be billed.
    """
    due = Experiment.objects.filter(pk=experiment_id, awaited_model=model_id, retry_at__lte=Now())
    trying = Call.objects.filter(
        experiment=experiment_id, agent__team__arm__saved_model=model_id, state=CallState.OPEN
    )
    return bool(due.filter(~Exists(trying)).update(retry_at=Now() + timedelta(seconds=seconds)))


@transaction.atomic
def model_is_back(experiment_id: int, model_id: int) -> None:
    experiment = _locked(experiment_id)
    if experiment.awaited_model_id == model_id:
        _resume(experiment, "The model answers again.")


def follow_disks() -> None:
    """Pause the experiments that have agents on a worker whose disk is low, and resume the rest."""
    warnings: dict[int, str] = {}
    for worker in Worker.objects.alive().exclude(disk_warning=""):
        held = Agent.objects.filter(worker_id=worker.pk).values_list("team__experiment", flat=True)
        warnings |= dict.fromkeys(held, worker.disk_warning)
    paused = Experiment.objects.filter(pause_reason=Pause.DISK).values_list("pk", flat=True)
    for experiment_id in warnings.keys() ^ set(paused):
        with transaction.atomic():
            experiment = _locked(experiment_id)
            if experiment_id not in warnings and experiment.pause_reason == Pause.DISK:
                _resume(experiment, "There is room on the disk again.")
            elif experiment_id in warnings and experiment.status == Status.RUNNING:
                _pause(experiment, Pause.DISK, warnings[experiment_id])


def _locked(experiment_id: int) -> Experiment:
    return Experiment.objects.select_for_update(no_key=True).get(pk=experiment_id)


def _undecided(experiment: Experiment) -> Experiment:
    experiment = _locked(experiment.pk)
    if experiment.stop_reason:
        state = "is ending" if experiment.live else f"has ended: {experiment.status}"
        raise InputError([Fault("", f"Experiment {experiment.pk} {state}.")])
    return experiment


def _pause(experiment: Experiment, reason: Pause, detail: str, **more: Any) -> None:
    if experiment.stop_reason:
        return
    changes = {"awaited_model_id": None, "retry_at": None, **more}
    Experiment.objects.filter(pk=experiment.pk).update(
        status=Status.PAUSED, pause_reason=reason, detail=detail, **changes
    )
    log.record(experiment, LogKind.PAUSED, f"{reason.label}. {detail}".strip())
    dispatch.wake()


def _resume(experiment: Experiment, why: str) -> None:
    status = Status.RUNNING if experiment.started_at else Status.QUEUED
    Experiment.objects.filter(pk=experiment.pk).update(status=status, detail="", **UNPAUSED)
    log.record(experiment, LogKind.RESUMED, why)
    dispatch.wake()
