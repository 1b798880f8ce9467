from itertools import chain

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from teams.models import Experiment
from teams.queries import replay
from teams.queries.posts import latest
from teams.spec.schema import Topology
from teams.web import makeup
from teams.web.replay import moment_of, rewinds
from teams.web.scores import digits_for

TEAMS_AT_ONCE = 12
POSTS_EACH = 8


@rewinds
@require_safe
def page(request: HttpRequest, pk: int) -> HttpResponse:
    """Teams keep their places, so that nothing moves while it is read."""
    runs = Experiment.objects.select_related("problem").prefetch_related("arms__kinds")
    experiment = get_object_or_404(runs, pk=pk)
    talking = experiment.teams.filter(arm__team_size__gt=1, arm__topology=Topology.FLAT)
    ordered = talking.select_related("arm", "forum").order_by("arm__index", "number")
    moment = moment_of(request)
    begun = replay.rewind_fates(ordered, moment) if moment else ordered
    teams = Paginator(begun, TEAMS_AT_ONCE).get_page(request.GET.get("page"))
    if moment:
        replay.rewind_run(experiment)
        replay.rewind_teams(list(teams), moment, experiment.problem.goal)
    posts = latest(teams, POSTS_EACH)
    context = {
        "experiment": experiment,
        "page": teams,
        "forums": [(team, posts[team.forum_id]) for team in teams],
        "signatures": makeup.signatures(experiment.arms.all(), chain(*posts.values())),
        "digits": digits_for((team.best_score for team in teams), experiment.problem.goal),
        "live": experiment.live,
    }
    return render(request, "wall.html", context)
