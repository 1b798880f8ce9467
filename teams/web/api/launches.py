"""This module launches experiments, and follows a launch that is prepared in the background."""

import json
from collections.abc import Sequence
from typing import Self

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Router, Status
from ninja.errors import HttpError
from pydantic import BaseModel

from inputs.faults import Fault
from teams.actions import receipts
from teams.actions.checks.worker_checker import WorkerChecker
from teams.actions.lifecycle import background
from teams.actions.lifecycle.launch import Watcher, check_and_launch
from teams.analysis.warning import RunWarning
from teams.models import Experiment, Launch, LaunchState
from teams.planning import plans
from teams.queries import results
from teams.spec.stand_ins import check_in_full
from teams.web.api import idempotency
from teams.web.api.requests import body, caller, clearance
from teams.web.api.tokens import Token
from teams.web.permissions import LAUNCH

router = Router(tags=["experiments"])

Launched = results.Result | results.StudyResult


class Progress(BaseModel):
    id: int
    state: str  # preparing, launched or refused
    study: str | None
    problems: int
    done: int  # problems that are ready or refused
    faults: list[Fault]  # so far
    warnings: list[str]
    experiments: list[int]  # once it is launched

    @classmethod
    def of(cls, launch: Launch) -> Self:
        values = {name: getattr(launch, name) for name in cls.model_fields}
        return cls(**values | {"study": launch.study or None})


class _Outcome(BaseModel):
    """A request began a launch in the background, or stored these experiments."""

    launch: int | None = None
    experiments: list[int] = []
    warnings: list[RunWarning] = []


class _Receipt(Watcher):
    """This keeps a request's outcome in the transaction that stores its launch or its runs."""

    def __init__(self, claim: receipts.Claim) -> None:
        self._claim = claim

    def begun(self, launch: Launch) -> None:
        self._claim.keep(_Outcome(launch=launch.pk).model_dump_json().encode(), launch)

    def stored(self, experiments: Sequence[Experiment], warnings: Sequence[RunWarning]) -> None:
        outcome = _Outcome(experiments=[each.pk for each in experiments], warnings=list(warnings))
        self._claim.keep(json.dumps(outcome.model_dump()).encode())


def launch_once(
    request: HttpRequest, response: HttpResponse
) -> Status[Launched] | Status[Progress]:
    """Carry out a request to launch, or give what came of it when it was first sent."""
    data, owner = body(request), caller(request)
    waits = "respond-async" not in request.headers.get("Prefer", "").lower()
    background.refuse_lost(owner)  # which frees their keys
    with idempotency.claimed(request, response, data) as claim:
        if claim.outcome is None:
            outlines = check_in_full(data, lambda spec: plans.outline_all(spec, owner))
            if waits:
                check_and_launch(outlines, WorkerChecker(), watcher=_Receipt(claim))
            else:
                background.begin(outlines, stored=_Receipt(claim).begun)
    outcome = _Outcome.model_validate(json.loads(claim.outcome or b""))
    if outcome.launch:
        launch = Launch.objects.get(pk=outcome.launch)
        if not waits:
            return Status(202, Progress.of(launch))
        if launch.state != LaunchState.LAUNCHED:
            raise receipts.Unfinished
        outcome.experiments = launch.experiments
    launched = _result(request, outcome)
    is_study = isinstance(data, dict) and data.get("problems")
    return Status(201, launched if is_study else launched.experiments[0])


def _result(request: HttpRequest, outcome: _Outcome) -> results.StudyResult:
    left = Experiment.objects.filter(pk__in=outcome.experiments).values_list("pk", flat=True)
    if gone := set(outcome.experiments) - set(left):
        deleted = f"This request launched experiment {min(gone)}, which has since been deleted."
        raise HttpError(410, f"{deleted} To launch again, use a new {idempotency.HEADER}.")
    launched = results.study_result(outcome.experiments, clearance(request))
    first = launched.experiments[0]
    first.warnings += [each for each in outcome.warnings if each not in first.warnings]
    return launched


@router.get("/launches/{id}", response=Progress)
def get_launch(request: HttpRequest, id: int) -> Progress:
    """Only the person who made a launch can read it."""
    return Progress.of(get_object_or_404(background.of(caller(request)), pk=id))


@router.post("/launches/{id}/stop", response=Progress, auth=Token(LAUNCH))
def stop_launch(request: HttpRequest, id: int) -> Progress:
    """Call off a launch that is still being prepared."""
    background.call_off(get_object_or_404(background.of(caller(request)), pk=id))
    return get_launch(request, id)
