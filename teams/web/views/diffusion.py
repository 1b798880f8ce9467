from collections.abc import Sequence
from html import escape
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from inputs.faults import InputError
from teams.models import Experiment, Team
from teams.queries import replay
from teams.reporting import diffusion
from teams.web.filters import ARM_COLOURS
from teams.web.replay import moment_of, rewinds
from teams.web.scores import digits_for

PAGE_SIZE = 50
MOST_HERDS = 10
MOST_CONTRIBUTIONS = 100

Line = tuple[str, str, Sequence[float], Sequence[float]]  # name, colour, seconds, counts


@rewinds
@require_safe
def team_page(request: HttpRequest, pk: int) -> HttpResponse:
    teams = Team.objects.select_related("arm", "experiment__problem")
    team = get_object_or_404(teams.prefetch_related("arm__kinds"), pk=pk)
    window, fault = _window(request)
    moment = moment_of(request)
    replay.rewind_team(team, moment)
    found = diffusion.of_team(team, window, moment)
    colour = _colour(team.arm.index)
    context = {
        "team": team,
        "experiment": team.experiment,
        "window": window,
        "fault": fault,
        "found": found,
        "summary": found.summary,
        "herds": found.herds[:MOST_HERDS],
        "lineage": found.lineage[::-1][:MOST_CONTRIBUTIONS],
        "page": Paginator(found.gains, PAGE_SIZE).get_page(request.GET.get("page")),
        "held": _figure([(team.name, colour, found.times, found.held)]),
        "tried": _figure([(team.name, colour, found.times, found.found)]),
        "digits": digits_for((part.score for part in found.lineage), team.experiment.problem.goal),
    }
    return render(request, "team_diffusion.html", context)


@rewinds
@require_safe
def experiment_page(request: HttpRequest, pk: int) -> HttpResponse:
    runs = Experiment.objects.select_related("problem").prefetch_related("arms__kinds")
    experiment = get_object_or_404(runs, pk=pk)
    window, fault = _window(request)
    if moment := moment_of(request):
        replay.rewind_run(experiment)
    arms = [arm for arm in diffusion.of_experiment(experiment, window, moment).arms if arm.teams]
    rows = [
        (arm, arm.colour % ARM_COLOURS, team)
        for arm in arms
        if arm.team_size > 1
        for team in arm.teams
    ]
    context = {
        "experiment": experiment,
        "window": window,
        "fault": fault,
        "arms": [(arm, arm.colour % ARM_COLOURS) for arm in arms],
        "page": Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page")),
        "inside": _figure([(a.name, _colour(a.colour), a.times, a.inside) for a in arms]),
        "across": _figure([(a.name, _colour(a.colour), a.times, a.across) for a in arms]),
    }
    return render(request, "diffusion.html", context)


def _window(request: HttpRequest) -> tuple[float, str]:
    try:
        return diffusion.window_of(request.GET.get("window", "")), ""
    except InputError as error:
        return diffusion.DEFAULT_WINDOW, error.faults[0].message


def _colour(index: int) -> str:
    return f"var(--arm-{index % ARM_COLOURS})"


def _figure(lines: Sequence[Line]) -> dict[str, Any]:
    longest = max((times[-1] for _, _, times, _ in lines), default=0)
    most = max((max(counts) for *_, counts in lines), default=0)
    units = (("Hours", 3600), ("Minutes", 60))
    unit, size = next((each for each in units if longest > 3 * each[1]), ("Seconds", 1))
    data = [
        {
            "name": escape(name, quote=False),
            "x": [round(time / size, 3) for time in times],
            "y": [round(count, 2) for count in counts],
            "mode": "lines",
            "line": {"color": colour, "shape": "hv"},
        }
        for name, colour, times, counts in lines
    ]
    whole = {"dtick": 1} if most < 6 else {}
    layout = {
        "xaxis": {"title": {"text": f"{unit} on the team's clock"}},
        "yaxis": {"title": {"text": "Distinct solutions"}, "rangemode": "tozero", **whole},
    }
    return {"data": data, "layout": layout}
