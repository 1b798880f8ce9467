from typing import Any, cast

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from inputs.faults import Fault, InputError
from sandbox.protocol import SandboxError
from teams.actions.checks.worker_checker import WorkerChecker
from teams.actions.lifecycle.launch import check_and_launch
from teams.analysis.power import outlook
from teams.models import Experiment
from teams.planning import estimates
from teams.planning.caps import CapNeeded
from teams.queries.capacity import unavailable
from teams.queries.problems import catalog
from teams.queries.saved_models import listed_models
from teams.spec.schema import MAX_ARMS, Harness
from teams.web.filters import ARM_COLOURS
from teams.web.forms import launch as forms
from teams.web.forms.fields import Form, in_use, typed
from teams.web.window import number


@require_http_methods(["GET", "HEAD", "POST"])
def page(request: HttpRequest) -> HttpResponse:
    earlier = _earlier(request)
    if request.method != "POST":
        draft = _opening(request, earlier)
        if not request.user.is_superuser:
            draft.settings.pop("webhook", None)  # its address may be a secret
        return _form(request, draft, earlier, [])
    draft = forms.Draft.read(typed(request.POST, without=["edit"]))
    if "edit" in request.POST:
        return _form(request, draft.edited(request.POST["edit"]), earlier, [])
    try:
        outline = forms.outline(draft, cast(User, request.user), earlier)
        [experiment], warnings = check_and_launch([outline], WorkerChecker())
    except CapNeeded as error:
        draft.settings["max_cost"] = str(error.proposed)
        return _form(request, draft, earlier, error.faults)
    except InputError as error:
        return _form(request, draft, earlier, error.faults)
    except SandboxError as error:
        return _form(request, draft, earlier, [Fault("", str(error))])
    for warning in warnings:
        messages.warning(request, warning.text)
    return redirect("experiment", experiment.pk)


@require_POST
def estimate(request: HttpRequest) -> HttpResponse:
    """Estimate the form as it stands. A half-typed form is told what it still lacks."""
    draft = forms.Draft.read(typed(request.POST))
    try:
        outline = forms.outline(draft, cast(User, request.user), _earlier(request))
    except InputError as error:
        return render(request, "parts/estimate.html", {"fault": error.faults[0]})
    shapes = [(arm.team_size, arm.teams) for arm in outline.spec.arms]
    context = {"estimate": estimates.estimate(outline), "outlook": outlook(shapes)}
    return render(request, "parts/estimate.html", context)


def _opening(request: HttpRequest, earlier: forms.Earlier | None) -> forms.Draft:
    if earlier is None:
        newest = listed_models().order_by("pk").last()
        return forms.first_draft(newest.label if newest else "", request.GET.get("problem", ""))
    if teams := number(request, "teams"):
        arm = get_object_or_404(earlier.experiment.arms, index=number(request, "arm"))
        return earlier.scaled(arm, teams, request.GET.get("cap", ""))
    draft = earlier.draft()
    if start := number(request, "start"):
        draft.settings.update(start_from=str(start), seed="", target_score="", finish_by="")
    return draft


def _earlier(request: HttpRequest) -> forms.Earlier | None:
    again = number(request, "again")
    return forms.Earlier(get_object_or_404(Experiment, pk=again)) if again else None


def _form(
    request: HttpRequest, draft: forms.Draft, earlier: forms.Earlier | None, faults: list[Fault]
) -> HttpResponse:
    form = Form(draft.values, faults)
    more = form.fields(forms.MORE_FIELDS)
    problems = [
        (p.slug, p.config.title, p.config.direction.value, unavailable(p))
        for p in catalog().problems()
    ]
    models = list(listed_models().values_list("label", flat=True))
    if earlier:
        models += earlier.inline_models
        if stored := earlier.stored_problem:
            version = earlier.experiment.problem
            problems.append((stored, version.title, version.direction, ""))
    # A choice that no longer exists stays chosen, to be refused by name, not silently replaced.
    models += [table["model"] for table in (draft.settings, *draft.arms) if table.get("model")]
    context = {
        "faults": faults,
        "fields": form.fields(forms.MAIN_FIELDS) | more,
        "more_open": in_use(more.values()),
        "time_zone": draft.settings.get("time_zone", "UTC"),
        "checks": [("false", "Skip the check")],
        "arms": [_arm(form, index) for index in range(len(draft.arms))],
        "room_for_arms": len(draft.arms) < MAX_ARMS,
        "presets": forms.PRESETS,
        "problems": problems,
        "models": [(label, label) for label in sorted(set(models))],
        "harnesses": [(harness.value, harness.label) for harness in Harness],
        "topologies": [("orchestrated", "A lead and members")],
        "on_or_off": [("true", "On"), ("false", "Off")],
        "usual_toolchain": f"As usual: {'on' if settings.PAT_TOOLCHAIN else 'off'}",
        "on": [("true", "On")],
        "off": [("false", "Off")],
        "earlier": earlier,
    }
    return render(request, "launch.html", context, status=422 if faults else 200)


def _arm(form: Form, index: int) -> dict[str, Any]:
    prefix = f"arms[{index}]."
    more = form.fields(forms.MORE_ARM_FIELDS, prefix)
    layout = {"colour": f"arm-{index % ARM_COLOURS}", "more_open": in_use(more.values())}
    sharing = form.fields(forms.SHARING_FIELDS, prefix)
    layout["sharing_open"] = in_use(sharing.values())
    return form.fields(forms.ARM_FIELDS, prefix) | more | sharing | layout
