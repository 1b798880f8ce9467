import math
from collections import defaultdict
from dataclasses import dataclass
from typing import cast

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.db.models import Min, QuerySet
from django.db.models.functions import Least
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from forum.models import Forum, Post
from inputs.faults import InputError
from teams.actions.messages import posts
from teams.models import Submission, Team
from teams.models.teams import clock
from teams.queries import losses
from teams.queries.leaderboard import leaderboard
from teams.reporting import diffusion
from teams.web import pictures, replay, timeline
from teams.web.scores import best_first, digits_for
from teams.web.window import OPENING, Window, cursor, number, window

RECENT_SUBMISSIONS = 10
PAGE_SIZE = 100


@dataclass(frozen=True)
class Reader:
    id: int
    name: str
    at: float


@dataclass(frozen=True)
class Entry:
    number: int
    post: Post | None  # None if the page already has it, with all its readers
    readers: list[Reader]


@require_safe
def page(request: HttpRequest, pk: int) -> HttpResponse:
    team = _team(pk)
    goal = team.experiment.problem.goal
    led = team.arm.orchestrated
    members, at = list(team.agents.all()), replay.moment(request)
    assignments = team.assignments.select_related("agent")
    if at is not None:
        replay.rewind_teams([team], at, goal)
        replay.rewind_bests(members, "agent", at, goal)
        assignments = assignments.filter(at__lte=at)
    shown = window(request, assignments.count() if led else team.forum.post_count)
    context = {
        "team": team,
        "experiment": team.experiment,
        "board": leaderboard(team.experiment),
        "lost": team.pk in losses.lost_teams([team]),
        "members": [(member, member.idle_by(vars(team)["now"])) for member in members],
        "cost": sum(member.cost for member in members),
        "window": shown,
        "entries": [] if led else _entries(team.forum, shown, cursor(request, "reads"), at),
        "assignments": assignments.filter(number__range=(shown.first, shown.last)),
        "at": at,
        "draws": pictures.draws(team.experiment.problem),
        "submissions": replay.handed_in(_submissions(team), at)[:RECENT_SUBMISSIONS],
        "digits": digits_for((member.best_score for member in members), goal),
        "live": team.experiment.live,
    }
    return render(request, "team.html", context)


@require_safe
def submissions(request: HttpRequest, pk: int) -> HttpResponse:
    team = _team(pk)
    goal = team.experiment.problem.goal
    found = _submissions(team)
    agent = None
    if agent_id := number(request, "agent"):
        agent = get_object_or_404(team.agents, pk=agent_id)
        found = found.filter(agent=agent)
    if request.GET.get("sort") == "best":
        found = found.order_by(best_first(goal, "score"), "number")
    shown = Paginator(found, PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "team": team,
        "experiment": team.experiment,
        "agent": agent,
        "submissions": shown,
        "digits": digits_for((submission.score for submission in shown), goal),
    }
    return render(request, "submissions.html", context)


@require_safe
def filtered_posts(request: HttpRequest, pk: int) -> HttpResponse:
    team = _team(pk)
    found = team.forum.posts.order_by("-number")
    author, gains = request.GET.get("author", ""), "gains" in request.GET
    if author:
        found = found.filter(author_id=number(request, "author"))
    if gains:
        led = diffusion.of_team(team, diffusion.DEFAULT_WINDOW).gains
        found = found.filter(number__in={gain.post for gain in led})
    shown = Paginator(found, OPENING).get_page(request.GET.get("page"))
    readers = _readers(team.forum, list(shown), None)
    context = {
        "team": team,
        "experiment": team.experiment,
        "authors": [(str(pk), name) for pk, name in team.agents.values_list("pk", "name")],
        "author": author,
        "gains": gains,
        "page": shown,
        "entries": [Entry(post.number, post, readers[post.number]) for post in shown],
    }
    return render(request, "posts.html", context)


@require_safe
def timeline_page(request: HttpRequest, pk: int) -> HttpResponse:
    team = _team(pk)
    start = number(request, "start")
    end = number(request, "end") or math.ceil(vars(team)["now"])
    context = {
        "team": team,
        "experiment": team.experiment,
        "drawn": timeline.of_team(team, start, max(end, start + 1)),
        "live": team.experiment.live,
    }
    return render(request, "timeline.html", context)


@require_POST
def post_as_person(request: HttpRequest, pk: int) -> HttpResponse:
    title, body = (request.POST.get(name, "").replace("\r\n", "\n") for name in ("title", "body"))
    try:
        posts.post_as_person(_team(pk), cast(User, request.user), title, body)
    except InputError as error:
        messages.error(request, str(error))
    return redirect("team", pk)


def _team(pk: int) -> Team:
    teams = Team.objects.select_related("arm", "forum", "experiment__problem")
    return get_object_or_404(teams.annotate(now=Least(clock(), "arm__time_limit")), pk=pk)


def _submissions(team: Team) -> QuerySet[Submission]:
    return team.submissions.select_related("agent").defer("metrics").order_by("-number")


def _entries(forum: Forum, shown: Window, reads_seen: int, at: float | None) -> list[Entry]:
    """The forum's counters were read first, so all that they count is found, and maybe more."""
    numbers = range(shown.first, shown.last + 1)
    stale = set(numbers) - set(shown.kept)
    if shown.kept:
        new_reads = forum.reads.filter(number__gt=reads_seen, post__number__in=shown.kept)
        stale.update(new_reads.values_list("post__number", flat=True))
    posts = {post.number: post for post in forum.posts.filter(number__in=stale)}
    readers = _readers(forum, list(posts.values()), at)
    return [Entry(n, posts.get(n), readers[n]) for n in numbers]


def _readers(forum: Forum, posts: list[Post], until: float | None) -> dict[int, list[Reader]]:
    """By the post's number, in the order that they first read it."""
    reads = forum.reads.all() if until is None else forum.reads.filter(at__lte=until)
    first_reads = (
        reads.filter(post__in=posts)
        .values_list("post__number", "reader_id", "reader_name")
        .annotate(first=Min("at"))
        .order_by("first", "reader_id")
    )
    readers = defaultdict(list)
    for post_number, reader_id, name, at in first_reads:
        readers[post_number].append(Reader(reader_id, name, at))
    return readers
