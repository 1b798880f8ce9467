import math
from typing import cast

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.db.models.functions import Least
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.html import format_html
from django.views.decorators.http import require_POST, require_safe

from teams.actions.messages import posts
from teams.models import Submission, Team
from teams.models.teams import clock, time_limit
from teams.queries import corrections, losses, past_work, replay
from teams.queries.posts import entries, with_readers
from teams.queries.seats import empty_seats
from teams.queries.standings import best_first, costs_by_kind
from teams.reporting import diffusion
from teams.web import lineage, makeup, pictures, timeline
from teams.web.refusals import refusing
from teams.web.replay import moment_of, rewinds
from teams.web.scores import digits_for
from teams.web.views import seats
from teams.web.window import OPENING, cursor, number, window

RECENT_SUBMISSIONS = 10
PAGE_SIZE = 100


@rewinds
@require_safe
def page(request: HttpRequest, pk: int) -> HttpResponse:
    team = _team(pk)
    goal = team.experiment.problem.goal
    led = team.arm.orchestrated
    assignments, until = team.assignments.select_related("agent"), None
    if moment := moment_of(request):
        work = past_work.of_team(team, moment)
        members, costs, until = work.agents, work.costs_by_kind(), moment.clock(team)
        assignments = assignments.filter(at__lte=until)
    else:
        members, costs = list(team.agents.all()), costs_by_kind(team.agents.all())
    count = assignments.count() if led else team.forum.post_count
    shown = window(request, count, corrections.revision(team))
    numbers, reads_seen = range(shown.first, shown.last + 1), cursor(request, "reads")
    listed = [] if led else entries(team.forum, numbers, shown.kept, reads_seen, until)
    latest = list(replay.handed_in(_submissions(team), moment)[:RECENT_SUBMISSIONS])
    replay.rewind_verdicts([*latest, *filter(None, [team.best_submission])], team, moment)
    context = {
        "team": team,
        "experiment": team.experiment,
        "board": replay.board(team.experiment, moment),
        "lineage": lineage.of_team(team, moment) if team.arm.schedule else None,
        "lost": team.pk in losses.lost_teams([team]),
        "members": [(member, member.idle_by(vars(team)["now"])) for member in members],
        "cost": sum(costs.values()),
        "shares": makeup.shares(team.arm, costs),
        "seats": {} if moment else seats.panel(request, team),
        "empty_seats": set() if moment else empty_seats(team),
        "window": shown,
        "entries": listed,
        "signatures": makeup.signatures([team.arm], (each.post for each in listed if each.post)),
        "assignments": corrections.marked(assignments.filter(number__in=numbers) if led else []),
        "until": until,
        "clock": min(team.elapsed, team.time_limit) if moment else vars(team)["now"],
        "draws": pictures.draws(team.experiment.problem),
        "submissions": latest,
        "digits": digits_for((member.best_score for member in members), goal),
        "live": team.experiment.live,
    }
    return render(request, "team.html", context)


@rewinds
@require_safe
def submissions(request: HttpRequest, pk: int) -> HttpResponse:
    team, moment = _team(pk), moment_of(request)
    replay.rewind_team(team, moment)
    goal = team.experiment.problem.goal
    found = replay.handed_in(_submissions(team), moment)
    agent = None
    if agent_id := number(request, "agent"):
        agent = get_object_or_404(team.agents, pk=agent_id)
        found = found.filter(agent=agent)
    if request.GET.get("sort") == "best" and not (moment and moment.seals(team)):
        found = found.order_by(best_first(goal, "score"), "number")
    shown = Paginator(found, PAGE_SIZE).get_page(request.GET.get("page"))
    replay.rewind_verdicts(shown, team, moment)
    context = {
        "team": team,
        "experiment": team.experiment,
        "agent": agent,
        "submissions": shown,
        "digits": digits_for((submission.score for submission in shown), goal),
    }
    return render(request, "submissions.html", context)


@rewinds
@require_safe
def filtered_posts(request: HttpRequest, pk: int) -> HttpResponse:
    team, moment = _team(pk), moment_of(request)
    replay.rewind_team(team, moment)
    found = replay.in_forum(team.forum.posts.order_by("-number"), moment)
    author, gains = request.GET.get("author", ""), "gains" in request.GET
    if author:
        found = found.filter(author_id=number(request, "author"))
    if gains:
        led = diffusion.of_team(team, diffusion.DEFAULT_WINDOW, moment).gains
        found = found.filter(number__in={gain.post for gain in led})
    shown = Paginator(found, OPENING).get_page(request.GET.get("page"))
    context = {
        "team": team,
        "experiment": team.experiment,
        "authors": team.agents.all(),
        "author": author,
        "gains": gains,
        "page": shown,
        "entries": with_readers(team.forum, list(shown), moment.clock(team) if moment else None),
        "signatures": makeup.signatures([team.arm], shown),
    }
    return render(request, "posts.html", context)


@rewinds
@require_safe
def timeline_page(request: HttpRequest, pk: int) -> HttpResponse:
    team, moment = _team(pk), moment_of(request)
    replay.rewind_team(team, moment)
    start = number(request, "start")
    end = number(request, "end") or math.ceil(team.elapsed if moment else vars(team)["now"])
    context = {
        "team": team,
        "experiment": team.experiment,
        "drawn": timeline.of_team(team, start, max(end, start + 1), moment),
        "live": team.experiment.live,
    }
    return render(request, "timeline.html", context)


@require_POST
def post_as_person(request: HttpRequest, pk: int) -> HttpResponse:
    title, body = (request.POST.get(name, "").replace("\r\n", "\n") for name in ("title", "body"))
    with refusing(request):
        made = posts.post_as_person(_team(pk), cast(User, request.user), title, body)
        address = f"{reverse('team', args=[pk])}?from={made.number}#post-{made.number}"
        done = 'Your hint was posted. <a href="{}">See post #{}</a>'
        messages.success(request, format_html(done, address, made.number))
    return redirect("team", pk)


def _team(pk: int) -> Team:
    teams = Team.objects.select_related("arm", "forum", "experiment__problem")
    teams = teams.prefetch_related("arm__kinds").annotate(now=Least(clock(), time_limit()))
    return get_object_or_404(teams, pk=pk)


def _submissions(team: Team) -> QuerySet[Submission]:
    return team.submissions.select_related("agent").defer("metrics").order_by("-number")
