"""These queries tell which teams were lost to an error of pat or of a provider.

Reports use them and not a team's stored status, which an earlier release gave for more reasons.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from django.db.models import Case, Count, F, QuerySet, Value, When

from teams.models import Agent, Submission, Team
from teams.models.submissions import SCORER_CRASHED, START, UNSCORED
from verifiers.verdict import Verdict

CRASHED = "crashed"  # stands for the verdict of an error that was the scorer's crash on it


def verdicts(submissions: QuerySet[Submission]) -> Mapping[int, Counter[str]]:
    """Count how many of each verdict each team has, by the team's id."""
    kind = Case(When(SCORER_CRASHED, then=Value(CRASHED)), default=F("verdict"))
    found: dict[int, Counter[str]] = defaultdict(Counter)
    own = submissions.exclude(START)  # a valid start must not hide that a team was lost
    rows = own.values_list("team", kind).annotate(Count("pk")).order_by()
    for team_id, verdict, count in rows:
        found[team_id][verdict] = count
    return found


def lost_members(members: Sequence[Agent]) -> int:
    return sum(agent.was_lost for agent in members)


def is_lost(members: Sequence[Agent], hand_ins: Counter[str]) -> bool:
    """A team is lost if every member was, or if an error of pat's met all that it handed in.

    A looser rule would drop large teams more often than small ones. A scorer's crash is blamed on
    the solution, and is not a loss.
    """
    return lost_members(members) == len(members) or hand_ins.keys() - {UNSCORED} == {Verdict.ERROR}


def ended_lost(team: Team, members: Sequence[Agent], hand_ins: Counter[str]) -> bool:
    """Tell whether a report leaves the team out as lost, which it never does while it is live."""
    return team.status not in Team.LIVE and is_lost(members, hand_ins)


def lost_teams(teams: Sequence[Team]) -> set[int]:
    """Return the ids of those among the teams that have ended, and were lost."""
    ended = [team for team in teams if team.status not in Team.LIVE]
    members = defaultdict(list)
    for agent in Agent.objects.filter(team__in=ended):
        members[agent.team_id].append(agent)
    hand_ins = verdicts(Submission.objects.filter(team__in=ended))
    return {team.pk for team in ended if is_lost(members[team.pk], hand_ins[team.pk])}
