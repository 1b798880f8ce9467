"""These views answer the buttons with which an owner controls an experiment."""

from collections.abc import Callable
from functools import partial

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from inputs.faults import InputError
from teams.actions import annotations
from teams.actions.checks.worker_checker import WorkerChecker
from teams.actions.lifecycle import control, deleting, extending, pausing
from teams.actions.workspaces import disk
from teams.models import Experiment
from teams.planning import reruns
from teams.web.forms import extension
from teams.web.forms.fields import Form, filled, typed
from teams.web.refusals import refusing


@require_POST
def pause(request: HttpRequest, pk: int) -> HttpResponse:
    return _press(request, pk, pausing.pause, "The run is paused. Calls under way will finish.")


@require_POST
def resume(request: HttpRequest, pk: int) -> HttpResponse:
    return _press(request, pk, pausing.resume, "The run was resumed.")


@require_POST
def stop(request: HttpRequest, pk: int) -> HttpResponse:
    if not get_object_or_404(Experiment, pk=pk).live:
        messages.info(request, "The run had ended already.")
        return redirect("experiment", pk)
    return _press(request, pk, control.stop, "The run was stopped. What was handed in is kept.")


@require_POST
def extend(request: HttpRequest, pk: int) -> HttpResponse:
    """Answer a fault with the form alone, which takes the place of the one that was sent."""
    experiment = get_object_or_404(Experiment, pk=pk)
    values = typed(request.POST)
    try:
        wanted = extending.read(experiment, filled(values))
        reruns.require_packages(experiment, WorkerChecker())
        extending.extend(experiment, wanted)
    except InputError as error:
        form = extension.shown(list(experiment.arms.all()), Form(values, error.faults))
        context = {"experiment": experiment, "extension": form}
        return render(request, "parts/extend.html", context, status=422)
    messages.success(request, "The run was extended.")
    return redirect("experiment", pk)


@require_POST
def notes(request: HttpRequest, pk: int) -> HttpResponse:
    write = partial(annotations.write_notes, notes=request.POST.get("notes", ""))
    return _press(request, pk, write, "The notes were saved.")


@require_POST
def archive(request: HttpRequest, pk: int) -> HttpResponse:
    archived = "undo" not in request.POST
    done = "The run was archived." if archived else "The run is back in the list."
    return _press(request, pk, partial(annotations.archive, archived=archived), done)


@require_POST
def share(request: HttpRequest, pk: int) -> HttpResponse:
    shared = "withdraw" not in request.POST
    done = "The read-only link is ready, under Manage." if shared else "The link no longer works."
    return _press(request, pk, partial(annotations.share, shared=shared), done)


@require_POST
def clean(request: HttpRequest, pk: int) -> HttpResponse:
    with refusing(request):
        messages.success(request, str(disk.free([get_object_or_404(Experiment, pk=pk)])[0]))
    return redirect("experiment", pk)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        deleting.delete(get_object_or_404(Experiment, pk=pk))
    except InputError as error:
        messages.error(request, str(error))
        return redirect("experiment", pk)
    disk.sweep()
    messages.success(request, f"Run {pk} was deleted.")
    return redirect("runs")


def _press(
    request: HttpRequest, pk: int, action: Callable[[Experiment], object], done: str
) -> HttpResponse:
    with refusing(request):
        action(get_object_or_404(Experiment, pk=pk))
        messages.success(request, done)
    return redirect("experiment", pk)
