from dataclasses import asdict

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from teams.models import Agent, Experiment, Submission, Team
from teams.queries import leaps, moments, network, posts, replay, seats, standings
from teams.queries.health import health
from teams.queries.leaderboard import leaderboard
from teams.queries.problems import catalog, unpacked
from teams.reporting import sources
from teams.web import chart, lanes, makeup, pictures
from teams.web.forms import extension
from teams.web.forms.fields import Form
from teams.web.scores import digits_for
from teams.web.views import digest
from teams.web.window import moment, number

PAGE_SIZE = 100


@require_safe
@vary_on_headers("HX-Request")  # or Back would show a cached update, which omits what never changes
def page(request: HttpRequest, pk: int) -> HttpResponse:
    runs = Experiment.objects.select_related("problem", "owner").prefetch_related("arms__kinds")
    experiment = get_object_or_404(runs, pk=pk)
    at, board = moment(request), leaderboard(experiment)
    winners = Submission.objects.select_related("team__arm")
    winner = winners.get(pk=board.winner.submission_id) if board.winner else None
    arms, kinds = list(experiment.arms.all()), makeup.kinds_in(experiment)
    then = None if at is None else moments.in_run(arms, at)
    # Health and confirmations are those of now, and would give away what a schedule decided later.
    scheduled_past = then if any(arm.schedule for arm in arms) else None
    ranking: QuerySet[Team] | list[Team]
    ranking = replay.standings(experiment, then) if then else standings.teams(experiment)
    teams = Paginator(ranking, PAGE_SIZE).get_page(request.GET.get("page"))
    latest = posts.latest(teams, 1)
    costs = standings.costs_by_kind(Agent.objects.filter(team__experiment=experiment))
    context = {
        "experiment": experiment,
        "best": winner if at is None else ranking[0].best_submission,
        "board": replay.rewind_board(board, scheduled_past) if scheduled_past else board,
        "winner": winner,
        "leaps": leaps.of_run(experiment) if at is None else [],
        "sources": winner and sources.behind(winner),
        "arms": arms,
        "arm_rows": [
            (
                arm,
                board.of_arm(arm.pk).winner,
                sum(costs[kind.pk] for kind in arm.kinds.all()),
                makeup.shares(arm, costs),
            )
            for arm in arms
        ],
        "arm_by_id": {arm.pk: arm for arm in arms},
        "teams": teams,
        "tiles": [(team, next(iter(latest[team.forum_id]), None)) for team in teams],
        "at": at,
        "moment": then,
        "drawings": lanes.of_run(arms, experiment.problem.goal, then, number(request, "repeat")),
        "agents": standings.agent_totals(experiment),
        "totals": standings.team_totals(experiment),
        "time_limit": max(arm.time_limit for arm in arms),
        "uses_model": any(kind.model_config for kind in kinds),
        "unpriced": any(kind.model_config and not kind.priced for kind in kinds),
        "digits": digits_for((team.best_score for team in teams), experiment.problem.goal),
        "draws": pictures.draws(experiment.problem),
        "seats_wanted": seats.waiting_teams(experiment) if any(a.seat_wait for a in arms) else [],
        "health": None if scheduled_past else health(experiment),
        "open_network": network.warnings(network.listed_for(experiment)),
        "extension": extension.shown(arms, Form({})),
        "is_patch": unpacked(experiment.problem).config.starter is not None,
        "known": experiment.launched_by_slug and experiment.problem.slug in catalog().folders(),
        "live": experiment.live,
        "catch_up": digest.on_overview(request, experiment),
    }
    return render(request, "experiment.html", context)


@require_safe
def chart_lines(request: HttpRequest, pk: int) -> JsonResponse:
    experiment = get_object_or_404(Experiment.objects.select_related("problem"), pk=pk)
    lines = [asdict(line) for line in chart.lines(experiment, moment(request))]
    return JsonResponse(
        {
            "lines": lines,
            "target": experiment.target_score,
            "direction": experiment.problem.direction,
        }
    )
