"""A gain is a hand-in that beat all that its team had before."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from django.db.models import F, Max, Min, Q, RowRange, Window

from teams.models import Submission, Team
from teams.queries.moments import Moment
from teams.queries.replay import scored
from verifiers.config import Direction


class Gain(NamedTuple):
    pk: int  # of the submission
    score: float
    at: float  # on its team's clock
    step_number: int


def of_teams(
    teams: Collection[Team], goal: Direction, moment: Moment | None
) -> dict[int, list[Gain]]:
    """Map each team's id to its gains, in their order."""
    best, beats = (Max, "score__gt") if goal is Direction.MAXIMIZE else (Min, "score__lt")
    before = Window(best("score"), "team_id", order_by="number", frame=RowRange(None, -1))
    rows = (
        scored(Submission.objects.filter(team__in=teams), moment)
        .annotate(before=before)
        .filter(Q(before=None) | Q(**{beats: F("before")}))
        .order_by("number")
    )
    gains = defaultdict(list)
    for team, *gain in rows.values_list("team_id", *Gain._fields):
        gains[team].append(Gain._make(gain))
    return gains
