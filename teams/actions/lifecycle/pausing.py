"""Pausing stops an experiment's clocks. Calls and commands that have begun run to their end."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Now

from inputs.faults import InputError
from teams.actions.lifecycle import control
from teams.actions.lifecycle.moves import ExperimentMove
from teams.actions.messages import log
from teams.actions.scheduling import dispatch
from teams.models import (
    Agent,
    Call,
    CallState,
    Evaluation,
    EvaluationProgress,
    Experiment,
    LogKind,
    Pause,
    Role,
    Status,
    Worker,
)
from teams.queries import capacity

# An agent that can try the model does so within a heartbeat or two of the time being due.
UNCLAIMED_RETRY = timedelta(seconds=20)
NO_SCORER_HAS_DATA = "No worker for evaluations has the data. pat resumes the run once one has it."


@transaction.atomic
def pause(experiment: Experiment) -> None:
    """Pause the run until a person resumes it. This raises InputError once its end is decided."""
    experiment = _undecided(experiment)
    if experiment.pause_reason != Pause.PERSON:
        _pause(experiment, Pause.PERSON, "")


@transaction.atomic
def resume(experiment: Experiment) -> None:
    """Lift any pause of the run. This raises InputError once its end is decided."""
    _resume(_undecided(experiment), "Resumed by a person.")


@transaction.atomic
def await_model(experiment_id: int, model_id: int, detail: str, retry_in: float) -> None:
    """Pause a running experiment until the model answers, or put off the next try of it."""
    retry_at = Now() + timedelta(seconds=retry_in)
    for experiment in _locked(pk=experiment_id):
        if experiment.awaited_model_id == model_id:
            Experiment.objects.filter(pk=experiment_id).update(detail=detail, retry_at=retry_at)
        elif experiment.status == Status.RUNNING:
            _pause(experiment, Pause.MODEL, detail, awaited_model_id=model_id, retry_at=retry_at)


@transaction.atomic
def await_data(experiment_id: int, detail: str) -> None:
    """Pause a run whose data has changed, as new scores could not be compared with earlier ones."""
    for experiment in _locked(pk=experiment_id, status=Status.RUNNING):
        _pause(experiment, Pause.DATA, detail)


def claim_retry(experiment_id: int, model_id: int, seconds: float) -> bool:
    """Tell whether the caller is the one agent that tries the awaited model in the next `seconds`.

    One is enough, and a failed try may be billed.
    """
    due = Experiment.objects.filter(pk=experiment_id, awaited_model=model_id, retry_at__lte=Now())
    return bool(due.filter(~_being_tried()).update(retry_at=Now() + timedelta(seconds=seconds)))


@transaction.atomic
def model_is_back(experiment_id: int, model_id: int) -> None:
    for experiment in _locked(pk=experiment_id, awaited_model=model_id):
        _resume(experiment, "The model answers again.")


@transaction.atomic
def resume_if_untried(experiment_id: int) -> None:
    """Resume a run that waits for a model which no agent or scorer is left to try.

    If the model is still down, the next agent to call it pauses the run again.
    """
    for experiment in _locked(
        ~_being_tried(), pk=experiment_id, retry_at__lt=Now() - UNCLAIMED_RETRY
    ):
        _resume(experiment, "No agent was left to try the model.")


def follow_disks() -> None:
    """Pause the experiments that have agents on a worker whose disk is low, and resume the rest."""
    warnings: dict[int, str] = {}
    for worker in Worker.objects.alive().exclude(disk_warning=""):
        held = Agent.objects.filter(worker_id=worker.pk).values_list("team__experiment", flat=True)
        warnings |= dict.fromkeys(held, worker.disk_warning)
    paused = Experiment.objects.filter(pause_reason=Pause.DISK).values_list("pk", flat=True)
    for experiment_id in warnings.keys() ^ set(paused):
        with transaction.atomic():
            for experiment in _locked(pk=experiment_id):
                if experiment_id not in warnings and experiment.pause_reason == Pause.DISK:
                    _resume(experiment, "There is room on the disk again.")
                elif experiment_id in warnings and experiment.status == Status.RUNNING:
                    _pause(experiment, Pause.DISK, warnings[experiment_id])


def follow_data() -> None:
    """Pause the runs whose scores wait for data that no worker has, and resume them once one has.

    A machine may come back from a restart without its mount, and the clocks would then run out.
    """
    wanted = {pk: needs.paths for pk, needs in capacity.awaiting_scores().items() if needs.data}
    offers = Worker.objects.offers(Role.EVALUATIONS) if wanted else []
    for problem_id, paths in wanted.items():
        found = [[offer.data.get(path) for path in paths] for offer in offers]  # None if unknown
        runs = Experiment.objects.filter(problem=problem_id, stop_reason="")
        if found and all(False in each for each in found):
            for pk in runs.filter(status=Status.RUNNING).values_list("pk", flat=True):
                await_data(pk, NO_SCORER_HAS_DATA)
        elif any(map(all, found)):
            waits = Q(pause_reason=Pause.DATA, detail=NO_SCORER_HAS_DATA)
            for pk in runs.filter(waits).values_list("pk", flat=True):
                with transaction.atomic():
                    for experiment in _locked(waits, pk=pk):
                        _resume(experiment, "A worker has the data again.")


def _being_tried() -> Q:
    calls = Call.objects.filter(experiment=OuterRef("pk"), state=CallState.OPEN)
    scoring = Evaluation.objects.filter(
        submission__team__experiment=OuterRef("pk"), progress=EvaluationProgress.RUNNING
    )
    by_an_agent = Exists(calls.filter(agent__kind__saved_model=OuterRef("awaited_model")))
    by_a_scorer = Q(Exists(scoring), judge_model__isnull=False, judge_model=F("awaited_model"))
    return by_a_scorer | Q(by_an_agent)


def _locked(*conditions: Any, **columns: Any) -> QuerySet[Experiment]:
    return Experiment.objects.select_for_update(no_key=True).filter(*conditions, **columns)


def _undecided(experiment: Experiment) -> Experiment:
    experiment = control.as_it_is(experiment.pk, locked=True)
    if experiment.stop_reason:
        state = "is ending" if experiment.live else f"has ended: {experiment.status}"
        raise InputError(f"Experiment {experiment.pk} {state}.")
    return experiment


def _pause(experiment: Experiment, reason: Pause, detail: str, **more: Any) -> None:
    row = Experiment.objects.filter(pk=experiment.pk)
    if ExperimentMove.PAUSE.apply(row, pause_reason=reason, detail=detail, **more):
        log.record(experiment, LogKind.PAUSED, f"{reason.label}. {detail}".strip())
        dispatch.wake()


def _resume(experiment: Experiment, why: str) -> None:
    row = Experiment.objects.filter(pk=experiment.pk)
    if ExperimentMove.RESUME.apply(row) or ExperimentMove.QUEUE_AGAIN.apply(row):
        log.record(experiment, LogKind.RESUMED, why)
        dispatch.wake()
