from collections.abc import Sequence
from dataclasses import dataclass

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from inputs.faults import InputError
from teams.analysis import figures
from teams.analysis.planner import advise
from teams.analysis.pools import Axis
from teams.analysis.schema import Advice, Option
from teams.models import Experiment
from teams.reporting import gather, pooling, stored
from teams.reporting.options import Options
from teams.reporting.records import Record
from teams.web import advised, backtest_parts
from teams.web.forms import report as controls
from teams.web.forms.fields import Form, typed
from teams.web.report_parts import digits_for
from teams.web.selection import selected

USUAL_AGENTS = 100


@dataclass(frozen=True)
class Plan:
    """A plan holds the advice for one problem, and the run that each choice would launch."""

    advice: Advice
    rows: list[tuple[Option, advised.NextRun]]
    figure: figures.Figure
    digits: int
    backtest: backtest_parts.Panel

    @property
    def run(self) -> advised.NextRun | None:
        return next((run for option, run in self.rows if option == self.advice.recommended), None)

    @property
    def cautions(self) -> list[str]:
        runs = [self.run, self.backtest.answer.advised.run if self.backtest.answer else None]
        return advised.cautions([run for run in runs if run])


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
        rows = [
            (each, advised.of_option(each, origins[pilot.name, each.arm], advice, options.cut))
            for each in advice.options
        ]
        digits = digits_for([option.expected_best for option in advice.options])
        figure = figures.by_size(advice.options, advice.direction, advice.score)
        panel = (
            backtest_parts.panel(
                section, _without_cut(pooled.records, options, advice), options, arms
            )
            if len(uncut) == 1
            else backtest_parts.Panel(elsewhere=backtest_parts.address(section, options))
        )
        plans.append(Plan(advice, rows, figure, digits, panel))
    return plans


def _without_cut(records: Sequence[Record], options: Options, advice: Advice) -> Advice:
    """The backtest counts agents that work for the whole limit, and money buys fewer of those."""
    if not options.cut or options.axis is Axis.AGENTS:
        return advice
    whole = options.model_copy(update={"cut": None})
    [pilot] = gather.comparisons(pooling.sections(records, whole), whole)
    return advise(pilot, advice.budget, options.axis, options.score)
