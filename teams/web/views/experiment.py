from dataclasses import asdict

from django.core.paginator import Paginator
from django.db.models import Count, Max, OuterRef, Q, QuerySet, Subquery, Sum, Window
from django.db.models.functions import Least, Rank
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from forum.models import Post
from teams.models import Agent, AgentStatus, Arm, Experiment, Submission, Team
from teams.models.teams import clock
from teams.queries.health import health
from teams.queries.leaderboard import leaderboard
from teams.queries.problems import catalog, unpacked
from teams.web import chart, pictures, replay
from teams.web.forms import extension
from teams.web.forms.fields import Form
from teams.web.scores import best_first, digits_for

PAGE_SIZE = 100


@require_safe
@vary_on_headers("HX-Request")  # or Back would show a cached update, which omits what never changes
def page(request: HttpRequest, pk: int) -> HttpResponse:
    experiment = get_object_or_404(Experiment.objects.select_related("problem", "owner"), pk=pk)
    at, board = replay.moment(request), leaderboard(experiment)
    winners = Submission.objects.select_related("team__arm")
    winner = winners.get(pk=board.winner.submission_id) if board.winner else None
    standings: QuerySet[Team] | list[Team]
    standings = _ranked(experiment) if at is None else _rewound(experiment, at)
    teams = Paginator(standings, PAGE_SIZE).get_page(request.GET.get("page"))
    arms: list[Arm] = list(
        experiment.arms.annotate(cost=Sum("teams__agents__cost")).order_by("index")
    )
    agents = Agent.objects.filter(team__experiment=experiment).aggregate(
        count=Count("pk"),
        running=Count("pk", filter=Q(status=AgentStatus.RUNNING)),
        steps=Sum("step_count"),
        tokens=Sum("input_tokens") + Sum("output_tokens"),
    )
    totals = experiment.teams.aggregate(
        posts=Sum("forum__post_count"),
        submissions=Sum("submission_count"),
        clock=Max(Least(clock(), "arm__time_limit")),
    )
    context = {
        "experiment": experiment,
        "best": winner if at is None else standings[0].best_submission,
        "board": board,
        "winner": winner,
        "arms": arms,
        "arm_bests": [(arm, board.of_arm(arm.pk).winner) for arm in arms],
        "teams": teams,
        "tiles": _with_latest_posts(list(teams)),
        "at": at,
        "agents": agents,
        "totals": totals,
        "time_limit": max(arm.time_limit for arm in arms),
        "uses_model": any(arm.model_config for arm in arms),
        "unpriced": any(arm.model and not arm.model.price for arm in arms),
        "digits": digits_for((team.best_score for team in teams), experiment.problem.goal),
        "draws": pictures.draws(experiment.problem),
        "health": health(experiment),
        "extension": extension.shown(arms, Form({})),
        "is_patch": unpacked(experiment.problem).config.starter is not None,
        "known": experiment.launched_by_slug and experiment.problem.slug in catalog().folders(),
        "live": experiment.live,
    }
    return render(request, "experiment.html", context)


@require_safe
def chart_lines(request: HttpRequest, pk: int) -> JsonResponse:
    experiment = get_object_or_404(Experiment.objects.select_related("problem"), pk=pk)
    lines = [asdict(line) for line in chart.lines(experiment, replay.moment(request))]
    return JsonResponse(
        {
            "lines": lines,
            "target": experiment.target_score,
            "direction": experiment.problem.direction,
        }
    )


def _ranked(experiment: Experiment) -> QuerySet[Team]:
    order = best_first(experiment.problem.goal)
    members = Agent.objects.filter(team=OuterRef("pk")).order_by().values("team")
    return (
        experiment.teams.select_related("arm", "forum", "best_submission")
        .defer("best_submission__feedback", "best_submission__metrics")
        .annotate(
            rank=Window(Rank(), order_by=order),
            cost=Subquery(members.annotate(total=Sum("cost")).values("total")),
            steps=Subquery(members.annotate(total=Sum("step_count")).values("total")),
        )
        .order_by(order, "best_submission_id", "pk")
    )


def _rewound(experiment: Experiment, at: float) -> list[Team]:
    teams, goal = list(experiment.teams.select_related("arm", "forum")), experiment.problem.goal
    replay.rewind_teams(teams, at, goal)
    return replay.ranked(teams, goal)


def _with_latest_posts(teams: list[Team]) -> list[tuple[Team, Post | None]]:
    wanted = Q(pk=None)
    for team in teams:
        if team.forum.post_count:
            wanted |= Q(forum=team.forum_id, number=team.forum.post_count)
    latest = {post.forum_id: post for post in Post.objects.filter(wanted).defer("body")}
    return [(team, latest.get(team.forum_id)) for team in teams]
