"""These views answer the buttons with which an owner controls an experiment."""

from collections.abc import Callable
from functools import partial

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from inputs.faults import InputError
from inputs.schemas import validate
from teams.actions import annotations
from teams.actions.checks.worker_checker import WorkerChecker
from teams.actions.lifecycle import control, deleting, extending, pausing
from teams.actions.workspaces import disk
from teams.models import Experiment
from teams.planning import reruns
from teams.spec.schema import Extension
from teams.web.forms import extension
from teams.web.forms.fields import Form, filled, typed


@require_POST
def pause(request: HttpRequest, pk: int) -> HttpResponse:
    return _press(request, pk, pausing.pause)


@require_POST
def resume(request: HttpRequest, pk: int) -> HttpResponse:
    return _press(request, pk, pausing.resume)


@require_POST
def stop(request: HttpRequest, pk: int) -> HttpResponse:
    return _press(request, pk, control.stop)


@require_POST
def extend(request: HttpRequest, pk: int) -> HttpResponse:
    """Answer a fault with the form alone, which htmx puts in place of the one that was sent."""
    experiment = get_object_or_404(Experiment, pk=pk)
    values = typed(request.POST)
    try:
        wanted = validate(Extension, filled(values))
        reruns.require_packages(experiment, WorkerChecker())
        extending.extend(experiment, wanted)
    except InputError as error:
        form = extension.shown(list(experiment.arms.all()), Form(values, error.faults))
        context = {"experiment": experiment, "extension": form}
        return render(request, "parts/extend.html", context, status=422)
    messages.success(request, "The run was extended.")
    if "HX-Request" in request.headers:
        return HttpResponseClientRedirect(reverse("experiment", args=[pk]))
    return redirect("experiment", pk)


@require_POST
def notes(request: HttpRequest, pk: int) -> HttpResponse:
    return _press(
        request, pk, partial(annotations.write_notes, notes=request.POST.get("notes", ""))
    )


@require_POST
def archive(request: HttpRequest, pk: int) -> HttpResponse:
    return _press(request, pk, partial(annotations.archive, archived="undo" not in request.POST))


@require_POST
def share(request: HttpRequest, pk: int) -> HttpResponse:
    annotations.share(get_object_or_404(Experiment, pk=pk), shared="withdraw" not in request.POST)
    return redirect(f"{reverse('experiment', args=[pk])}#manage")


@require_POST
def clean(request: HttpRequest, pk: int) -> HttpResponse:
    return _press(request, pk, lambda run: messages.success(request, str(disk.free([run])[0])))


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


def _press(request: HttpRequest, pk: int, action: Callable[[Experiment], object]) -> HttpResponse:
    try:
        action(get_object_or_404(Experiment, pk=pk))
    except InputError as error:
        messages.error(request, str(error))
    return redirect("experiment", pk)
