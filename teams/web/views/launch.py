import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, cast

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from inputs.faults import Fault, InputError
from sandbox.protocol import SandboxError
from teams.actions import drafts as keeping
from teams.actions.checks.worker_checker import WorkerChecker
from teams.actions.drafts import Page
from teams.actions.lifecycle import background
from teams.actions.lifecycle.launch import Watcher, check_and_launch
from teams.analysis.power import Planned, outlook
from teams.analysis.warning import RunWarning
from teams.models import DraftState, Experiment, Launch
from teams.planning import estimates
from teams.planning.caps import CapNeeded
from teams.planning.plans import ArmPlan
from teams.planning.sizing import Fit
from teams.queries.saved_models import listed_models
from teams.reporting import likeness
from teams.spec.members import MAX_KINDS, Harness
from teams.spec.schema import MAX_ARMS, SEAT_WAIT
from teams.web import once
from teams.web.filters import ARM_COLOURS
from teams.web.forms import budgets, members, problem_choice, programs, schedules
from teams.web.forms import launch as forms
from teams.web.forms.earlier import Earlier
from teams.web.forms.fields import Field, Form, as_typed_duration, in_use
from teams.web.forms.problem_choice import Choice
from teams.web.views import again, drafts

AS_FILLED = "as_filled"  # a post with this launches the form as its address fills it in
LAUNCHED_ELSEWHERE = "Launch had been pressed for this draft on another page."
_FIT = re.compile(r"fit:([0-9]{1,4})")  # the value of the button that sizes an arm


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache  # so that Back asks for the draft
def page(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _opened(request)
    sender, earlier = drafts.page_of(request), again.earlier(request)
    if AS_FILLED in request.POST:
        return _launched(request, sender, _opening(request, earlier), earlier)
    draft = forms.Draft.posted(request.POST)
    answer = _edited if "edit" in request.POST else _launched
    try:
        return answer(request, sender, draft, earlier)
    except keeping.TooLarge as error:
        return _form(request, sender, draft, earlier, error.faults)


def _opened(request: HttpRequest) -> HttpResponse:
    kept = drafts.to_restore(request)
    if kept and (address := drafts.elsewhere(request, kept)):
        return redirect(address)
    page, earlier = drafts.page_of(request, kept), again.earlier(request)
    if kept is None:
        return _form(request, page, _opening(request, earlier), earlier, [])
    draft = forms.Draft.read(kept.values)
    launched = kept.state == DraftState.LAUNCHED
    faults = [] if launched else _rechecked(page, draft, earlier, kept.faults)
    return _form(request, page, draft, earlier, faults)


def _launched(
    request: HttpRequest, page: Page, draft: forms.Draft, earlier: Earlier | None
) -> HttpResponse:
    kept = keeping.keep(page, draft.values, [])
    if (launched := keeping.launched(kept)) and launched.key != page.told_of:
        return _form(request, page, draft, earlier, [Fault("", LAUNCHED_ELSEWHERE)])
    try:
        outlines = forms.outlines(draft, page.owner, earlier)
    except InputError as error:
        keeping.refuse(page, draft.values, [])
        faults = error.faults + forms.lack_of_cap(draft, page.owner, earlier, error.faults)
        return _form(request, page, draft, earlier, faults)
    receipt = _Receipt(request)
    try:
        if len(outlines) > 1:
            return redirect("preparing", background.begin(outlines, kept, receipt.begun).pk)
        with keeping.launching(kept):
            [experiment], warnings = check_and_launch(outlines, WorkerChecker(), watcher=receipt)
            keeping.mark_launched(kept, run=experiment.pk)
    except CapNeeded as error:
        draft.settings["max_cost"] = str(error.proposed)
        keeping.refuse(page, draft.values, [])
        return _form(request, page, draft, earlier, error.faults)
    except (InputError, SandboxError) as error:
        faults = error.faults if isinstance(error, InputError) else [Fault("", str(error))]
        keeping.refuse(page, draft.values, faults)
        return _form(request, page, draft, earlier, faults)
    for warning in warnings:
        messages.warning(request, warning.text)
    return redirect("experiment", experiment.pk)


class _Receipt(Watcher):
    """This stores with a launch where a repeat of its form leads."""

    def __init__(self, request: HttpRequest) -> None:
        self._request = request

    def begun(self, launch: Launch) -> None:
        once.keep_answer(self._request, redirect("preparing", launch.pk), launch=launch)

    def stored(self, experiments: Sequence[Experiment], warnings: Sequence[RunWarning]) -> None:
        answer = redirect("experiment", experiments[0].pk)
        once.keep_answer(self._request, answer, (each.text for each in warnings))


def _edited(
    request: HttpRequest, page: Page, draft: forms.Draft, earlier: Earlier | None
) -> HttpResponse:
    """Answer a button that changes the arms. A form that shows its faults has them found anew."""
    edit, fits, unfit = request.POST["edit"], {}, []
    kept = keeping.keep(page, draft.values)
    found, draft = draft.moved(kept.faults, edit), draft.edited(edit)
    if (pressed := _FIT.fullmatch(edit)) and (index := int(pressed[1])) < len(draft.arms):
        try:
            fits[index] = forms.fit(draft, index, page.owner, earlier)
            draft = draft.with_teams(index, fits[index].teams)
        except InputError as error:
            unfit = [Fault(f"arms[{index}].{budgets.FIELD}", error.faults[0].message)]
    keeping.keep(page, draft.values, found)
    faults = _rechecked(page, draft, earlier, found) if kept.checked else []
    return _form(request, page, draft, earlier, faults + unfit, fits)


def _rechecked(
    page: Page, draft: forms.Draft, earlier: Earlier | None, found: list[Fault]
) -> list[Fault]:
    """Return the draft's faults as it is now, with those that its last launch `found`."""
    return list(dict.fromkeys(forms.faults_of(draft, page.owner, earlier) + found))


@require_POST
def estimate(request: HttpRequest) -> HttpResponse:
    """Estimate the form as it stands. A half-typed form is told what it still lacks."""
    try:
        outlines = forms.outlines(
            forms.Draft.posted(request.POST), cast(User, request.user), again.earlier(request)
        )
    except InputError as error:
        context = {"fault": error.faults[0], "more_faults": len(error.faults) - 1}
        return render(request, "parts/estimate.html", context)
    found = estimates.estimate(*outlines)
    shapes = list(map(_planned, outlines[0].arms, found.arms))
    shown = {"estimate": found, "outlook": outlook(shapes)}
    return render(request, "parts/estimate.html", shown | {"problems": len(outlines)})


def _planned(arm: ArmPlan, work: estimates.ArmEstimate) -> Planned:
    scheduled = bool(arm.spec.schedule)
    units = arm.spec.repeats if scheduled else arm.spec.launched_teams
    return Planned(likeness.planned(arm), units, work.name, work.agent_hours, scheduled)


def _opening(request: HttpRequest, earlier: Earlier | None) -> forms.Draft:
    draft = _filled(request, earlier)
    return draft if request.user.is_superuser else draft.without_secrets()


def _filled(request: HttpRequest, earlier: Earlier | None) -> forms.Draft:
    if earlier is None:
        newest = listed_models().order_by("pk").last()
        draft = forms.first_draft(newest.label if newest else "", request.GET.get("problem", ""))
        if any(search := [request.GET.get(name, "") for name in ("q", "source")]):
            draft.settings.update(problem_choice.matching(*search))
        return draft
    return again.filled(request, earlier).draft


def _form(
    request: HttpRequest,
    page: Page,
    draft: forms.Draft,
    earlier: Earlier | None,
    faults: list[Fault],
    fits: Mapping[int, Fit] = MappingProxyType({}),
) -> HttpResponse:
    form = Form(draft.values, faults)
    more = form.fields(forms.MORE_FIELDS)
    stored_problems = []
    models = list(listed_models().values_list("label", flat=True))
    if earlier:
        models += earlier.inline_models
        if stored := earlier.stored_problem:
            version = earlier.experiment.problem
            stored_problems = [Choice(stored, version.title, "Stored", version.direction)]
    # A choice that no longer exists stays chosen, to be refused by name, not silently replaced.
    models += [table["model"] for table in draft.tables if table.get("model")]
    arms = [_arm(request, form, index, arm) for index, arm in enumerate(draft.arms)]
    for index, fit in fits.items():
        arms[index]["fitted"] = budgets.outcome(fit)
    context = {
        "faults": faults,
        "fields": form.fields(forms.MAIN_FIELDS) | more,
        "more_open": in_use(more.values()),
        "time_zone": draft.settings.get("time_zone", "UTC"),
        "checks": [("false", "Skip the check")],
        "arms": arms,
        "room_for_arms": len(draft.arms) < MAX_ARMS,
        "presets": forms.PRESETS,
        "picker": problem_choice.shown(draft.settings, faults, stored_problems),
        "models": [(label, label) for label in sorted(set(models))],
        "usual_program": programs.USUAL,
        "usual_seat_wait": as_typed_duration(SEAT_WAIT),
        "schedule_kinds": [(kind.value, label) for kind, label in schedules.KIND_LABELS.items()],
        "topologies": [("orchestrated", "A lead and members")],
        "on_or_off": [("true", "On"), ("false", "Off")],
        "usual_toolchain": f"As usual: {'on' if settings.PAT_TOOLCHAIN else 'off'}",
        "on": [("true", "On")],
        "off": [("false", "Off")],
        "earlier": earlier,
        "differences": again.filled(request, earlier).differences if earlier else [],
        "kept": drafts.shown(request, page),
    }
    status = 422 if faults and request.method == "POST" and "edit" not in request.POST else 200
    return render(request, "launch.html", context, status=status)


def _arm(request: HttpRequest, form: Form, index: int, arm: dict[str, str]) -> dict[str, Any]:
    path, rows = f"arms[{index}]", range(len(members.rows(arm)))
    more = form.fields(forms.MORE_ARM_FIELDS, f"{path}.")
    sharing = form.fields(forms.SHARING_FIELDS, f"{path}.")
    unfolded = ("seat_wait", "topology") if rows else ("seat_wait",)
    folded = [field for name, field in more.items() if name not in unfolded]
    program = _program(form, path)
    layout = {
        "colour": f"arm-{index % ARM_COLOURS}",
        "more_open": in_use(folded) or program["program_open"],
        "sharing_open": in_use(sharing.values()),
        "harnesses": _harnesses(request, more["harness"]),
        "members": [_member(request, form, f"{path}.members[{row}]") for row in rows],
        "members_faults": _as_the_form_names_them(form.faults_of(f"{path}.members")),
        "room_for_members": len(rows) < MAX_KINDS,
    }
    main = form.fields(forms.ARM_FIELDS, f"{path}.")
    return main | more | sharing | program | _schedule(form, path, main["repeats"]) | layout


def _schedule(form: Form, path: str, repeats: Field) -> dict[str, Any]:
    fields = form.fields((*schedules.FIELDS, budgets.FIELD), f"{path}.")
    faults = form.faults_of(f"{path}.schedule")
    shown = in_use([fields["schedule_kind"], repeats, fields["budget"]])
    return fields | {"schedule_faults": faults, "schedule_open": shown}


def _member(request: HttpRequest, form: Form, path: str) -> dict[str, Any]:
    fields = form.fields(members.FIELDS, f"{path}.")
    faults = _as_the_form_names_them(form.faults_of(path))
    layout = {"harnesses": _harnesses(request, fields["harness"]), "faults": faults}
    return fields | _program(form, path) | layout


def _program(form: Form, path: str) -> dict[str, Any]:
    fields, faults = form.fields(programs.FIELDS, f"{path}."), form.faults_of(f"{path}.program")
    return fields | {"program_faults": faults, "program_open": faults or in_use(fields.values())}


def _harnesses(request: HttpRequest, field: Field) -> list[tuple[str, str]]:
    """Only an administrator is offered `acp`, but it is never silently replaced."""
    return [
        (harness.value, label)
        for harness, label in members.HARNESS_LABELS.items()
        if harness is not Harness.ACP or request.user.is_superuser or field.value == harness
    ]


def _as_the_form_names_them(faults: list[str]) -> list[str]:
    """A file counts its members from 0, and a person counts rows from 1."""
    return [
        re.sub(r"members\[(\d+)\]", lambda found: f"row {int(found[1]) + 1}", fault).replace(
            "team_size", "“Agents in each”"
        )
        for fault in faults
    ]
