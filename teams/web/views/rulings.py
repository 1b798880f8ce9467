"""These views disqualify a submission, reinstate it, and score a run again."""

from typing import cast

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from inputs.faults import InputError
from teams.actions.checks.worker_checker import WorkerChecker
from teams.actions.scoring import rulings
from teams.models import Experiment, Submission
from teams.planning import plans, reruns
from teams.spec.schema import added_cost
from teams.web.refusals import refusing


@require_POST
def disqualify(request: HttpRequest, pk: int) -> HttpResponse:
    user = cast(User, request.user)
    with refusing(request):
        submission = get_object_or_404(Submission, pk=pk)
        rulings.disqualify(submission, user, request.POST.get("reason", ""))
        messages.success(request, f"Submission {pk} was disqualified.")
    return redirect("submission", pk)


@require_POST
def reinstate(request: HttpRequest, pk: int) -> HttpResponse:
    user = cast(User, request.user)
    with refusing(request):
        rulings.reinstate(get_object_or_404(Submission, pk=pk), user)
        messages.success(request, f"The ruling on submission {pk} was undone.")
    return redirect("submission", pk)


@require_POST
def rescore(request: HttpRequest, pk: int) -> HttpResponse:
    user = cast(User, request.user)
    with refusing(request):
        experiment = get_object_or_404(Experiment, pk=pk)
        if not experiment.launched_by_slug:
            message = f"This run's problem was a folder. Run `pat rescore {pk} FOLDER`."
            raise InputError(message)
        cost = added_cost(request.POST.get("cost", "").strip() or None)
        corrected = plans.find_problem(experiment.problem.slug, user)
        ready = reruns.correction(experiment, user, corrected, WorkerChecker())
        rulings.rescore(experiment, ready, cost)
        messages.success(request, "Every submission is being scored again.")
    return redirect("experiment", pk)
