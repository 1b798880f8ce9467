from dataclasses import asdict

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from teams.models import Experiment
from teams.queries import leaps, network, overview, posts, seats, standings
from teams.queries.problems import catalog, unpacked
from teams.reporting import sources
from teams.web import chart, lanes, makeup, pictures
from teams.web.forms import extension
from teams.web.forms.fields import Form
from teams.web.replay import moment_of, rewinds
from teams.web.scores import digits_for
from teams.web.views import digest
from teams.web.window import number

PAGE_SIZE = 100


@rewinds
@require_safe
@vary_on_headers("HX-Request")  # or Back would show a cached update, which omits what never changes
def page(request: HttpRequest, pk: int) -> HttpResponse:
    runs = Experiment.objects.select_related("problem", "owner").prefetch_related("arms__kinds")
    experiment = get_object_or_404(runs, pk=pk)
    moment = moment_of(request)
    run = overview.then(experiment, moment) if moment else overview.now(experiment)
    arms, kinds = list(experiment.arms.all()), makeup.kinds_in(experiment)
    teams = Paginator(run.ranking, PAGE_SIZE).get_page(request.GET.get("page"))
    latest = posts.latest(teams, 1)
    seated = not moment and any(arm.seat_wait for arm in arms)
    context = {
        "experiment": experiment,
        "best": run.winner,
        "board": run.board,
        "winner": run.winner,
        "leaps": leaps.of_run(experiment, moment),
        "sources": run.winner and sources.behind(run.winner),
        "arms": arms,
        "arm_rows": [
            (
                arm,
                run.board.of_arm(arm.pk).winner,
                sum(run.costs[kind.pk] for kind in arm.kinds.all()),
                makeup.shares(arm, run.costs),
            )
            for arm in arms
        ],
        "arm_by_id": {arm.pk: arm for arm in arms},
        "teams": teams,
        "tiles": [(team, next(iter(latest[team.forum_id]), None)) for team in teams],
        "drawings": lanes.of_run(arms, experiment.problem.goal, moment, number(request, "repeat")),
        "agents": run.agents,
        "totals": run.totals,
        "reached": (standings.team_totals(experiment) if moment else run.totals)["clock"],
        "true_limits": run.true_limits,
        "time_limit": max(arm.time_limit for arm in arms),
        "uses_model": any(kind.model_config for kind in kinds),
        "unpriced": any(kind.model_config and not kind.priced for kind in kinds),
        "digits": digits_for((team.best_score for team in teams), experiment.problem.goal),
        "draws": pictures.draws(experiment.problem),
        "seats_wanted": seats.waiting_teams(experiment) if seated else [],
        "health": run.health,
        "open_network": network.warnings(network.listed_for(experiment)),
        "extension": extension.shown(arms, Form({})),
        "is_patch": unpacked(experiment.problem).config.starter is not None,
        "known": experiment.launched_by_slug and experiment.problem.slug in catalog().folders(),
        "live": experiment.live,
        "catch_up": digest.on_overview(request, experiment),
    }
    return render(request, "experiment.html", context)


@rewinds
@require_safe
def chart_lines(request: HttpRequest, pk: int) -> JsonResponse:
    experiment = get_object_or_404(Experiment.objects.select_related("problem"), pk=pk)
    lines = [asdict(line) for line in chart.lines(experiment, moment_of(request))]
    return JsonResponse(
        {
            "lines": lines,
            "target": experiment.target_score,
            "direction": experiment.problem.direction,
        }
    )
