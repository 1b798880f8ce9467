"""These views disqualify a submission, reinstate it, and score a run again."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from inputs.faults import InputError
from sandbox.protocol import SandboxError
from teams.actions.checks.worker_checker import WorkerChecker
from teams.actions.scoring import rulings
from teams.models import Experiment, Submission
from teams.planning import plans, reruns
from teams.spec.schema import added_cost


@require_POST
def disqualify(request: HttpRequest, pk: int) -> HttpResponse:
    with _reporting_faults(request) as user:
        submission = get_object_or_404(Submission, pk=pk)
        rulings.disqualify(submission, user, request.POST.get("reason", ""))
    return redirect("submission", pk)


@require_POST
def reinstate(request: HttpRequest, pk: int) -> HttpResponse:
    with _reporting_faults(request) as user:
        rulings.reinstate(get_object_or_404(Submission, pk=pk), user)
    return redirect("submission", pk)


@require_POST
def rescore(request: HttpRequest, pk: int) -> HttpResponse:
    with _reporting_faults(request) as user:
        experiment = get_object_or_404(Experiment, pk=pk)
        if not experiment.launched_by_slug:
            message = f"This run's problem was a folder. Run `pat rescore {pk} FOLDER`."
            raise InputError(message)
        cost = added_cost(request.POST.get("cost", "").strip() or None)
        corrected = plans.find_problem(experiment.problem.slug, user)
        ready = reruns.correction(experiment, user, corrected, WorkerChecker())
        rulings.rescore(experiment, ready, cost)
    return redirect("experiment", pk)


@contextmanager
def _reporting_faults(request: HttpRequest) -> Iterator[User]:
    try:
        yield cast(User, request.user)
    except (InputError, SandboxError) as error:
        messages.error(request, str(error))
