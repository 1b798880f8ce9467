"""With `?at=` in its address, a page of a run shows an earlier moment, and its links keep it.

`at` is the run's time on the run's pages. On the pages of a team, its agents and its submissions,
it is the time on that team's clock, which in a replacement began later.
"""

import re
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, render

from inputs.quantities import parse_duration
from teams.models import Experiment, Team
from teams.queries import moments
from teams.queries.moments import Moment
from teams.web import replay_links
from teams.web.access import View

AnyView = TypeVar("AnyView", bound=View)

_START = re.compile(r"0(\.0*)?[smh]?")  # which is a moment, though it is no duration


@dataclass(frozen=True)
class Replay:
    """Templates find this as `request.replay`."""

    at: float  # as in the address
    run_at: float
    experiment: Experiment  # as it is now
    rewinds: bool  # whether this page can show the moment
    moment: Moment | None  # None if it can't, or if the run has not lasted that long
    present: str  # the page's address without `at`

    @property
    def rescored(self) -> bool:
        return bool(self.experiment.rescorings) or self.experiment.rulings.exists()


def rewinds(view: AnyView) -> AnyView:
    """Mark a view that honours `moment_of`. In a replay, any other page says that it does not."""
    vars(view)["rewinds"] = True
    return view


def in_replay(request: HttpRequest) -> bool:
    return "replay" in vars(request)


def moment_of(request: HttpRequest) -> Moment | None:
    """Return the moment that the page is to show, or None for the present."""
    replay: Replay | None = vars(request).get("replay")
    return replay.moment if replay else None


def context(request: HttpRequest) -> dict[str, Any]:
    """This context processor gives every template the `moment`."""
    return {"moment": moment_of(request)}


def not_yet(request: HttpRequest, team: Team, thing: str) -> HttpResponse:
    """Answer for a thing of the team's that came after the moment."""
    shown = {"team": team, "experiment": team.experiment, "thing": thing}
    return render(request, "not_yet.html", shown)


def replayable(kind: str, view: View) -> View:
    """Let the view, whose `pk` is that kind of part of a run, be visited in a replay."""

    @wraps(view)
    def visited(request: HttpRequest, pk: int, **more: Any) -> HttpResponseBase:
        if not (asked := request.GET.get("at", "").strip()):
            return view(request, pk=pk, **more)
        try:
            at = 0.0 if _START.fullmatch(asked) else parse_duration(asked)
        except ValueError as error:
            shown = {"fault": error, "present": _without_moment(request)}
            return render(request, "unreadable_moment.html", shown, status=400)
        replay = vars(request)["replay"] = _replay(request, kind, pk, at, hasattr(view, "rewinds"))
        response = view(request, pk=pk, **more)
        if isinstance(response, HttpResponse) and response["Content-Type"].startswith("text/html"):
            response.content = replay_links.carry(
                response.text, request.path, replay.experiment, replay.run_at
            )
        return response

    return visited


def _without_moment(request: HttpRequest) -> str:
    query = request.GET.copy()
    del query["at"]
    return f"{request.path}?{query.urlencode()}" if query else request.path


def _replay(request: HttpRequest, kind: str, pk: int, at: float, rewinding: bool) -> Replay:
    team, run, run_at = None, pk, at
    if path := replay_links.FROM_TEAM.get(kind):
        team = get_object_or_404(Team, **{path: pk})
        run, run_at = team.experiment_id, round(team.seconds_before + at, 3)
    runs = Experiment.objects.select_related("problem").prefetch_related("arms")
    experiment = get_object_or_404(runs, pk=run)
    moment = moments.in_run(experiment, run_at) if rewinding else None
    if moment and team and team.lane:
        moment = moment.having_begun(team, at)
    return Replay(at, run_at, experiment, rewinding, moment, _without_moment(request))
