"""A run's chart shows the best score over time, with a line for each leading team."""

import math
from dataclasses import dataclass

from teams.models import Experiment, Team
from teams.models.teams import TeamStop, clock
from teams.queries import gains
from teams.queries.moments import Moment
from teams.queries.replay import ranked, rewind_bests, rewind_fates
from teams.queries.standings import best_first
from teams.web.filters import colour
from teams.web.replay_links import written

MOST_LINES = 100
MOST_POINTS = 200
LATEST_POINTS = 12  # never thinned, as the feed of records lists them

Record = tuple[float, float, int]  # seconds into the run, the new best, and its submission


@dataclass(frozen=True)
class Line:
    team: str
    url: str
    query: str  # keeps the moment of a replay, in the addresses of the team and its submissions
    colour: str
    id: int
    records: list[Record]
    until: float
    retired: bool
    inherited: bool  # its first record is its parent's best


def lines(experiment: Experiment, moment: Moment | None = None) -> list[Line]:
    """The leader comes first. A replacement's line begins where it did in its lane."""
    goal = experiment.problem.goal
    scored = experiment.teams.exclude(best_score=None).select_related("arm").annotate(now=clock())
    teams: list[Team]
    if moment is None:
        teams = list(scored.order_by(best_first(goal), "best_submission_id")[:MOST_LINES])
    else:
        begun = rewind_fates(scored, moment)
        rewind_bests(begun, "team", moment, goal)
        teams = ranked([team for team in begun if team.best_submission], goal)[:MOST_LINES]
    found = gains.of_teams(teams, goal, moment)

    def line(team: Team) -> Line:
        own, before = found[team.pk], team.seconds_before
        then = moment.clock(team) if moment else math.inf
        query = f"?at={written(moment.at, before)}" if moment else ""
        return Line(
            team=team.name,
            id=team.pk,
            url=f"/teams/{team.pk}{query}",
            query=query,
            colour=colour(team.arm),
            records=_thinned([(round(before + gain.at, 2), gain.score, gain.pk) for gain in own]),
            until=before + min(vars(team)["now"], team.time_limit, then),
            retired=team.stop_reason == TeamStop.RETIRED,
            inherited=bool(team.parent_id and own and not own[0].step_number),
        )

    return [line(team) for team in teams]


def _thinned(points: list[Record]) -> list[Record]:
    """Keep at most MOST_POINTS points, which are the latest and an even choice of the rest."""
    if len(points) <= MOST_POINTS:
        return points
    early, kept = len(points) - LATEST_POINTS, MOST_POINTS - LATEST_POINTS
    return [points[i * early // kept] for i in range(kept)] + points[early:]
