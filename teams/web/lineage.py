"""A team's lineage says where in its arm's schedule it came from, and what became of it."""

from dataclasses import dataclass

from django.db.models import Q

from teams.models import Team
from teams.queries.moments import Moment
from teams.web import decisions
from teams.web.decisions import Evidence, Row

MOST_FORKS = 20


@dataclass(frozen=True)
class Lineage:
    parent: Team | None
    replaced: Team | None
    forks: list[Team]
    more_forks: int
    decisions: list[Evidence]  # those that judged it
    retirement: tuple[Evidence, Row] | None
    mark: float | None  # where it waits
    awaited: int  # how many teams have yet to reach that mark


def of_team(team: Team, moment: Moment | None) -> Lineage:
    repeat, goal = Q(arm=team.arm, repeat=team.repeat), team.experiment.problem.goal
    made = decisions.made(repeat, moment)
    teams = Team.objects.filter(repeat).order_by("number").in_bulk()
    forks = [
        each
        for each in teams.values()
        if each.parent_id == team.pk and (not moment or moment.had_begun(each))
    ]
    before = [
        each
        for each in teams.values()
        if each.lane_number == team.lane_number and each.number < team.number
    ]
    judged = [
        decisions.evidence(decision, teams, goal, team)
        for decision in made
        if any(each.team == team.pk for each in decision.standings)
    ]
    rows = ((each, row) for each in judged for row in each.rows if row.team == team)
    passed = max((decision.mark or 0 for decision in made), default=0)
    return Lineage(
        parent=teams.get(team.parent_id or 0),
        replaced=before[-1] if before else None,
        forks=forks[:MOST_FORKS],
        more_forks=len(forks[MOST_FORKS:]),
        decisions=judged,
        retirement=next(((each, row) for each, row in rows if not row.standing.kept), None),
        mark=next(iter(team.arm.marks[passed:]), None),
        awaited=sum(
            each.status in Team.LIVE and not (each.waits or each.stop_reason)
            for each in teams.values()
        ),
    )
