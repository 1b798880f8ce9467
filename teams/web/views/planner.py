from dataclasses import dataclass
from urllib.parse import urlencode

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from inputs.faults import InputError
from teams.analysis import figures
from teams.analysis.planner import advise
from teams.analysis.pools import Axis
from teams.analysis.schema import Advice, Option
from teams.models import Arm, Experiment
from teams.reporting import gather, pooling, stored
from teams.reporting.options import Options
from teams.web import backtest_parts
from teams.web.forms import report as controls
from teams.web.forms.fields import Form, as_typed, typed
from teams.web.report_parts import digits_for
from teams.web.selection import selected

USUAL_AGENTS = 100


@dataclass(frozen=True)
class Plan:
    """A plan holds the advice for one problem, and the launch form's address for each choice."""

    advice: Advice
    rows: list[tuple[Option, str]]
    figure: figures.Figure
    digits: int
    backtest: backtest_parts.Panel

    @property
    def launch(self) -> str:
        return next((url for option, url in self.rows if option == self.advice.recommended), "")


@require_safe
def page(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    chosen = selected(request, pk)
    if not chosen.experiments:
        messages.info(request, "Tick the runs to plan from.")
        return redirect("runs")
    values = typed(request.GET)
    usual = not values.get("budget") and values.get("axis", "") in ("", Axis.AGENTS)
    arms = request.GET.getlist("arm")
    try:
        plans, faults = _plans(chosen.experiments, controls.options(values), arms), []
    except InputError as error:
        plans, faults = [], error.faults
    shown = values | {"budget": str(USUAL_AGENTS)} if usual else values
    context = {
        "chosen": chosen,
        "title": gather.title(chosen.experiments),
        "plans": plans,
        "counting": controls.counting(values),
        "arms": arms,
        "faults": faults,
        "fields": Form(shown, faults).fields(("budget", "axis", "pool_unlike")),
        "usual_budget": usual,
        "axes": controls.axis_choices([Axis.DOLLARS]),
    }
    return render(request, "planner.html", context, status=422 if faults else 200)


def _plans(pilots: list[Experiment], options: Options, arms: list[str]) -> list[Plan]:
    if options.budget is None and options.axis is not Axis.AGENTS:
        raise InputError("is required, such as 500", field="budget")
    pooled = stored.pooled(pilots, options)
    # A backtest replays whole curves, so the report's cut has no part in which teams it takes.
    uncut = pooling.sections(pooled.records, Options(pool_unlike=options.pool_unlike))
    origins, plans = gather.origins(pooled.sections), []
    for pilot, section in zip(gather.comparisons(pooled.sections, options), uncut, strict=True):
        advice = advise(pilot, options.budget or USUAL_AGENTS, options.axis, options.score)
        rows = [(o, _launch(origins[pilot.name, o.arm], o, advice)) for o in advice.options]
        digits = digits_for([option.expected_best for option in advice.options])
        figure = figures.by_size(advice.options, advice.direction, advice.score)
        panel = (
            backtest_parts.panel(section, advice, options, arms)
            if len(uncut) == 1
            else backtest_parts.Panel(elsewhere=backtest_parts.address(section, options))
        )
        plans.append(Plan(advice, rows, figure, digits, panel))
    return plans


def _launch(arm: Arm, option: Option, advice: Advice) -> str:
    query = {"again": arm.experiment_id, "arm": arm.index, "teams": option.teams}
    billed = any(kind.model for kind in arm.kinds.all())
    cap = {"cap": as_typed(advice.budget)} if advice.axis is Axis.DOLLARS and billed else {}
    return f"{reverse('launch')}?{urlencode(query | cap)}"
