"""A run's chart shows the best score over time, with a line for each leading team."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import cast

from django.db.models import F, Max, Min, Q, RowRange, Window

from teams.models import Experiment, Submission, Team
from teams.models.teams import clock
from teams.queries.replay import handed_in, ranked, rewind_bests
from teams.queries.standings import best_first
from teams.web.filters import colour
from verifiers.config import Direction

MOST_LINES = 100
MOST_POINTS = 200
LATEST_POINTS = 12  # never thinned, as the feed of records lists them

Record = tuple[float, float, int]  # seconds on the team's clock, the new best, and its submission


@dataclass(frozen=True)
class Line:
    team: str
    url: str
    colour: str
    id: int
    records: list[Record]
    until: float


def lines(experiment: Experiment, at: float | None = None) -> list[Line]:
    """The leader comes first."""
    goal = experiment.problem.goal
    scored = experiment.teams.exclude(best_score=None).select_related("arm").annotate(now=clock())
    teams: list[Team]
    if at is None:
        teams = list(scored.order_by(best_first(goal), "best_submission_id")[:MOST_LINES])
    else:
        everyone = list(scored)
        rewind_bests(everyone, "team", at, goal)
        teams = ranked([team for team in everyone if team.best_submission], goal)[:MOST_LINES]
    records = _records([team.pk for team in teams], goal, at)
    return [
        Line(
            team=team.name,
            id=team.pk,
            url=f"/teams/{team.pk}",
            colour=colour(team.arm),
            records=_thinned(records[team.pk]),
            until=min(vars(team)["now"], team.arm.time_limit, math.inf if at is None else at),
        )
        for team in teams
    ]


def _records(team_ids: list[int], goal: Direction, until: float | None) -> dict[int, list[Record]]:
    best, beats = (Max, "score__gt") if goal is Direction.MAXIMIZE else (Min, "score__lt")
    before = Window(best("score"), "team_id", order_by="number", frame=RowRange(None, -1))
    gains = (
        handed_in(Submission.objects.filter(team_id__in=team_ids, score__isnull=False), until)
        .annotate(before=before)
        .filter(Q(before=None) | Q(**{beats: F("before")}))
        .order_by("number")
    )
    records = defaultdict(list)
    for team_id, at, score, pk in gains.values_list("team_id", "at", "score", "pk"):
        records[team_id].append((round(at, 2), cast(float, score), pk))
    return records


def _thinned(points: list[Record]) -> list[Record]:
    """Keep at most MOST_POINTS points, which are the latest and an even choice of the rest."""
    if len(points) <= MOST_POINTS:
        return points
    early, kept = len(points) - LATEST_POINTS, MOST_POINTS - LATEST_POINTS
    return [points[i * early // kept] for i in range(kept)] + points[early:]
