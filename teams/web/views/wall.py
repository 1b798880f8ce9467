from collections import defaultdict

from django.core.paginator import Paginator
from django.db.models import Q
from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from forum.models import Post
from teams.models import Experiment
from teams.spec.schema import Topology
from teams.web.scores import digits_for

TEAMS_AT_ONCE = 12
POSTS_EACH = 8
EXCERPT = 200


@require_safe
def page(request: HttpRequest, pk: int) -> HttpResponse:
    """Teams keep their places, so that nothing moves while it is read."""
    experiment = get_object_or_404(Experiment.objects.select_related("problem"), pk=pk)
    talking = experiment.teams.filter(arm__team_size__gt=1, arm__topology=Topology.FLAT)
    ordered = talking.select_related("arm", "forum").order_by("arm__index", "number")
    teams = Paginator(ordered, TEAMS_AT_ONCE).get_page(request.GET.get("page"))
    latest = Q(pk=None)
    for team in teams:
        latest |= Q(forum=team.forum_id, number__gt=team.forum.post_count - POSTS_EACH)
    posts = defaultdict(list)
    rows = Post.objects.filter(latest).defer("body").annotate(excerpt=Left("body", EXCERPT))
    for post in rows.order_by("-number"):
        posts[post.forum_id].append(post)
    context = {
        "experiment": experiment,
        "page": teams,
        "forums": [(team, posts[team.forum_id]) for team in teams],
        "digits": digits_for((team.best_score for team in teams), experiment.problem.goal),
        "live": experiment.live,
    }
    return render(request, "wall.html", context)
