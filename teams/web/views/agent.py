import math

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from teams.models import Agent, AgentStatus
from teams.queries import corrections, network, past_work, replay
from teams.queries.seats import empty_seats
from teams.queries.transcript import exchanges
from teams.web.replay import moment_of, rewinds
from teams.web.window import window

LATEST_REQUESTS = 5
REQUESTS_A_PAGE = 100


@rewinds
@require_safe
def page(request: HttpRequest, pk: int) -> HttpResponse:
    related = ("team__arm", "team__experiment__problem", "kind", "prompt")
    agents = Agent.objects.select_related(*related)
    agent = get_object_or_404(agents.prefetch_related("team__arm__kinds"), pk=pk)
    until = math.inf
    if moment := moment_of(request):
        agent = next(each for each in past_work.of_team(agent.team, moment).agents if each == agent)
        until = moment.clock(agent.team)
    shown = window(request, agent.step_count, corrections.revision(agent.team))
    fresh = (max(shown.first, shown.seen + 1), shown.last)
    # A page asks again for the steps that may still change. These are the ones that wait for a
    # result, the newest, and the newest of the main conversation, which may get a notice.
    main = agent.main_steps.filter(number__lte=agent.step_count).values_list("number", flat=True)
    newest = main.last() or agent.step_count
    steps = list(agent.steps.filter(number__range=fresh).defer("wire"))
    if moment and agent.status != AgentStatus.FINISHED:
        for step in steps:
            replay.rewind_results(step, until)
    changing = min([newest, *(step.number for step in steps if not step.complete)])
    context = {
        "agent": agent,
        "team": agent.team,
        "experiment": agent.team.experiment,
        "empty_seats": set() if moment else empty_seats(agent.team),
        "window": shown,
        "steps": [(step, exchanges(step)) for step in steps],
        "corrections": corrections.in_steps(steps),
        "settled": max(min(shown.last, changing - 1), 0),
        "ended": agent.status == AgentStatus.FINISHED,
        "live": agent.team.experiment.live,
    }
    if network.listed_for(agent.team.experiment):
        latest = agent.network_requests.filter(at__lte=until).reverse()[:LATEST_REQUESTS]
        context |= {"network": network.totals(agent, until), "requests": latest}
    return render(request, "agent.html", context)


@rewinds
@require_safe
def network_page(request: HttpRequest, pk: int) -> HttpResponse:
    agent = get_object_or_404(Agent.objects.select_related("team__arm", "team__experiment"), pk=pk)
    moment = moment_of(request)
    until = moment.clock(agent.team) if moment else math.inf
    rows = agent.network_requests.filter(at__lte=until).reverse()
    if "refused" in request.GET:
        rows = rows.filter(allowed=False)
    context = {
        "agent": agent,
        "team": agent.team,
        "experiment": agent.team.experiment,
        "listed": network.listed_for(agent.team.experiment),
        "network": network.totals(agent, until),
        "requests": Paginator(rows, REQUESTS_A_PAGE).get_page(request.GET.get("page")),
    }
    return render(request, "agent_network.html", context)
