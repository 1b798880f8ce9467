"""These views follow a study while it is prepared, and stop it."""

from typing import cast
from urllib.parse import urlencode

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST
from django_htmx.http import HttpResponseClientRedirect

from inputs.faults import InputError
from inputs.text import storable_text
from teams.actions.lifecycle import background, control
from teams.models import LaunchState
from teams.web.permissions import controlled_study
from teams.web.views import drafts


@require_http_methods(["GET", "HEAD", "POST"])
def preparing(request: HttpRequest, pk: int) -> HttpResponse:
    """Show a launch's progress, and then lead to its runs or back to its form."""
    launch = get_object_or_404(background.of(cast(User, request.user)), pk=pk)
    if request.method == "POST":
        background.call_off(launch)
        return redirect("preparing", pk)
    if launch.state == LaunchState.PREPARING:
        return render(request, "preparing.html", {"launch": launch})
    background.mark_shown(launch)
    if launch.state == LaunchState.LAUNCHED:
        for warning in launch.warnings:
            messages.warning(request, warning)
        address = _runs_of(launch.study)
    elif draft := launch.drafts.first():
        address = drafts.address(draft)
    else:  # its draft has since been changed or discarded
        messages.error(request, f"{launch.study} was not launched. {InputError(launch.faults)}")
        address = reverse("launch")
    if "HX-Request" in request.headers:
        return HttpResponseClientRedirect(address)
    return redirect(address)


@require_POST
def stop(request: HttpRequest) -> HttpResponse:
    study = storable_text(request.POST.get("study", ""))
    control.stop_all(controlled_study(request.user, study))
    messages.success(request, "The study was stopped. What was handed in is kept.")
    return redirect(_runs_of(study))


def _runs_of(study: str) -> str:
    return f"{reverse('runs')}?{urlencode({'study': study})}"
