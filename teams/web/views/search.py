from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from inputs.text import storable_text
from teams.models import Experiment
from teams.queries import replay, search
from teams.web.replay import moment_of, rewinds

MAX_QUERY = 200


@rewinds
@require_safe
def page(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    runs = Experiment.objects.prefetch_related("arms__kinds")
    experiment = None if pk is None else get_object_or_404(runs, pk=pk)
    if (moment := moment_of(request)) and experiment:
        replay.rewind_run(experiment)
    words = storable_text(request.GET.get("q", "").strip()[:MAX_QUERY])
    context: dict[str, Any] = {"experiment": experiment, "words": words, "most": search.MOST_HITS}
    if words:
        context["posts"] = search.in_posts(words, experiment, moment)
        context["steps"] = search.in_steps(words, experiment, moment)
    return render(request, "search.html", context)
