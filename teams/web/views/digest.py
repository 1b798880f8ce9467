"""A run's digest has a page of its own, and heads the Overview for someone who has been away."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, cast

from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from inputs.quantities import parse_duration
from teams.actions import looks
from teams.models import Experiment
from teams.queries import quotas
from teams.queries.looks import unread
from teams.reporting.digest import digest
from teams.web.permissions import may_control
from teams.web.replay import in_replay
from teams.web.scores import digits_for

START = "start"
SPANS = {"1h": "Last hour", "12h": "Last 12 hours", START: "From the start"}


@require_safe
def page(request: HttpRequest, pk: int) -> HttpResponse:
    if in_replay(request):  # a replay has no digest
        return redirect(reverse("experiment", args=[pk], query={"at": request.GET["at"]}))
    run = _run(pk)
    away_since = unread(request.user, [run]).get(pk)
    span, fault = request.GET.get("since", "").strip() or ("" if away_since else START), ""
    try:
        since = _start_of(span, run) if span else away_since
    except ValueError as error:
        since, fault = None, f"The span {error}."
    shown = _shown(request, run, since, after_look=not span) if since else {}
    context = {"experiment": run, "catch_up": shown | {"away": away_since, "span": span}}
    return render(request, "digest.html", context | {"fault": fault}, status=422 if fault else 200)


def on_overview(request: HttpRequest, run: Experiment) -> dict[str, Any]:
    """Give what `digest/catch_up.html` needs. A live update keeps the digest that the page has."""
    if "HX-Request" in request.headers or in_replay(request):
        return {}
    since = unread(request.user, [run]).get(run.pk)
    return _shown(request, run, since, after_look=True) | {"away": since} if since else {}


@require_POST
def look(request: HttpRequest, pk: int) -> HttpResponse:
    user, run = cast(User, request.user), get_object_or_404(Experiment, pk=pk)
    returned = looks.record(user, run)
    return JsonResponse({"returned": returned, "unread": pk in unread(user, [run])})


@require_POST
def mark_as_read(request: HttpRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Experiment, pk=pk)
    with suppress(ValueError):
        if timezone.is_aware(until := datetime.fromisoformat(request.POST.get("until", ""))):
            looks.record(cast(User, request.user), run, read_until=until)
            return redirect("experiment", pk)
    return HttpResponseBadRequest("until must be the time at which the digest was made.")


def _run(pk: int) -> Experiment:
    runs = Experiment.objects.select_related("problem", "owner").prefetch_related("arms__kinds")
    return get_object_or_404(runs, pk=pk)


def _start_of(span: str, run: Experiment) -> datetime:
    if span == START:
        return run.created_at
    return timezone.now() - timedelta(seconds=parse_duration(span))


def _shown(
    request: HttpRequest, run: Experiment, since: datetime, *, after_look: bool
) -> dict[str, Any]:
    made = digest(run, since, after_look=after_look)
    scores = [made.bests.before, *(each.submission.score for each in made.bests.shown)]
    return {
        "digest": made,
        "spans": SPANS,
        "seconds": (made.until - since).total_seconds(),
        "digits": digits_for(scores, run.problem.goal),
        "quota_left": quotas.left(run.owner) if may_control(request.user, run) else None,
        "has_forum": any(arm.has_forum for arm in run.arms.all()),
    }
