"""These views show and send the files that are attached to a post."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from forum.models import Post
from teams.models import Team
from teams.queries.posts import files_of
from teams.web import downloads
from teams.web.replay import moment_of, not_yet, rewinds


@rewinds
@require_safe
def page(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    post = _post(pk, number)
    team = Team.objects.select_related("arm", "experiment").get(pk=pk)
    if (moment := moment_of(request)) and post.at > moment.clock(team):
        return not_yet(request, team, "post")
    context = {
        "post": post,
        "team": team,
        "experiment": team.experiment,
        "files": [downloads.preview(path, file) for path, file in files_of(post).items()],
    }
    return render(request, "post_files.html", context)


@require_safe
def download(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    return downloads.zipped(files_of(_post(pk, number)), f"team-{pk}-post-{number}.zip")


@require_safe
def file(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    return downloads.one_of(files_of(_post(pk, number)), request.GET.get("path", ""))


def _post(team_id: int, number: int) -> Post:
    with_files = Post.objects.exclude(files_digest="")
    return get_object_or_404(with_files, forum__team=team_id, number=number)
