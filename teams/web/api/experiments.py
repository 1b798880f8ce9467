"""These routes launch, read and control experiments."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Query, Router, Status

from inputs.text import storable_text
from teams.actions.checks.worker_checker import WorkerChecker
from teams.actions.lifecycle import control, deleting, extending, pausing
from teams.actions.workspaces import disk
from teams.models import Experiment
from teams.models.experiments import Workspaces
from teams.planning import estimates, plans, reruns
from teams.queries import progress, results
from teams.queries.leaderboard import leaderboards
from teams.spec import schema
from teams.web.api import idempotency
from teams.web.api.launches import Launched, Progress, launch_once
from teams.web.api.paging import Page, Window
from teams.web.api.requests import body, caller, clearance, takes
from teams.web.api.tokens import Token
from teams.web.permissions import CONTROL, LAUNCH, controlled_study

router = Router(tags=["experiments"])


@router.post(
    "/experiments",
    response={201: Launched, 202: Progress},
    openapi_extra=takes(schema.ExperimentSpec) | idempotency.DESCRIBED,
    auth=Token(LAUNCH),
)
def launch_experiment(
    request: HttpRequest, response: HttpResponse
) -> Status[Launched] | Status[Progress]:
    """Launch an experiment. With `problems`, launch one for each or none, and give their study.

    With the header `Prefer: respond-async`, the answer is 202 and does not wait for the problems to
    be prepared. Follow it at /launches/{id}.
    """
    return launch_once(request, response)


@router.post(
    "/estimates",
    response=estimates.Estimate,
    openapi_extra=takes(schema.ExperimentSpec),
    auth=Token(LAUNCH),
)
def estimate_experiment(request: HttpRequest) -> estimates.Estimate:
    """Estimate a launch, with its warnings. Nothing is launched, and no model is called."""
    return estimates.estimate(*plans.outline_all(schema.parse(body(request)), caller(request)))


@router.get("/experiments", response=Page[results.Summary])
def list_experiments(
    request: HttpRequest, window: Query[Window], study: str = ""
) -> Page[results.Summary]:
    """List the experiments, or those of one study, newest first."""
    runs = (
        Experiment.objects.select_related("problem").prefetch_related("arms__kinds").order_by("-pk")
    )
    runs = runs.filter(study=storable_text(study)) if study else runs
    boards = leaderboards(list(runs[window.offset : window.offset + window.limit]))
    items = [results.summary(run, board, clearance(request)) for run, board in boards.items()]
    return Page(items=items, count=runs.count())


@router.get("/experiments/{id}", response=results.Result)
def get_experiment(request: HttpRequest, id: int) -> results.Result:
    return results.result(get_object_or_404(Experiment, pk=id).pk, clearance(request))


@router.get("/experiments/{id}/progress", response=progress.RunProgress)
def get_progress(request: HttpRequest, id: int) -> progress.RunProgress:
    """This has totals in place of the result's teams and agents, so it is the one to poll."""
    return progress.of(get_object_or_404(Experiment, pk=id), clearance(request))


@router.delete("/experiments/{id}", response={204: None}, auth=Token(CONTROL, "experiment"))
def delete_experiment(request: HttpRequest, id: int) -> Status[None]:
    """Delete an experiment that has ended. This can't be undone."""
    deleting.delete(get_object_or_404(Experiment, pk=id))
    disk.sweep()
    return Status(204, None)


@router.get("/experiments/{id}/workspaces", response=Workspaces)
def get_workspaces(request: HttpRequest, id: int) -> Workspaces:
    """`size` is in bytes. A workspace is measured once its agent has ended."""
    return get_object_or_404(Experiment, pk=id).workspaces


@router.post("/experiments/{id}/clean", response=disk.Freed, auth=Token(CONTROL, "experiment"))
def clean_experiment(request: HttpRequest, id: int) -> disk.Freed:
    """Free the workspaces of an experiment that has ended.

    If it is then extended, its agents go on from their best submission, not their own files.
    """
    return disk.free([get_object_or_404(Experiment, pk=id)])[0]


@router.post("/experiments/{id}/stop", response=results.Result, auth=Token(CONTROL, "experiment"))
def stop_experiment(request: HttpRequest, id: int) -> results.Result:
    """The status becomes `stopped` once what was handed in is scored."""
    control.stop(get_object_or_404(Experiment, pk=id))
    return results.result(id, clearance(request))


@router.post("/studies/{path:name}/stop", response=results.StudyResult, auth=Token(LAUNCH))
def stop_study(request: HttpRequest, name: str) -> results.StudyResult:
    """Stop each of the study's experiments that the caller may control, and give those."""
    experiments = controlled_study(caller(request), name)
    control.stop_all(experiments)
    return results.study_result([each.pk for each in experiments], clearance(request))


@router.post("/experiments/{id}/pause", response=results.Result, auth=Token(CONTROL, "experiment"))
def pause_experiment(request: HttpRequest, id: int) -> results.Result:
    pausing.pause(get_object_or_404(Experiment, pk=id))
    return results.result(id, clearance(request))


@router.post("/experiments/{id}/resume", response=results.Result, auth=Token(CONTROL, "experiment"))
def resume_experiment(request: HttpRequest, id: int) -> results.Result:
    pausing.resume(get_object_or_404(Experiment, pk=id))
    return results.result(id, clearance(request))


@router.post(
    "/experiments/{id}/extend",
    response=results.Result,
    openapi_extra=takes(schema.Extension) | idempotency.DESCRIBED,
    auth=Token(CONTROL, "experiment"),
)
def extend_experiment(request: HttpRequest, response: HttpResponse, id: int) -> results.Result:
    """Add time, money, steps or teams. A finished experiment goes on if this lifts its limit."""
    experiment, data = get_object_or_404(Experiment, pk=id), body(request)
    with idempotency.claimed(request, response, data) as claim:
        if claim.outcome is None:
            extension = extending.read(experiment, data)
            reruns.require_packages(experiment, WorkerChecker())
            extending.extend(experiment, extension, claim.keep)
    return results.result(id, clearance(request))
