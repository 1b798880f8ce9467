"""This module reads stored teams as the histories that diffusion is worked out from."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from django.db.models import Max, QuerySet

from forum.models import PERSON, Post, Read
from inputs.faults import InputError
from inputs.quantities import parse_duration
from teams.analysis import diffusion, lineage
from teams.analysis.lineage import History
from teams.analysis.schema import Record
from teams.models import Agent, Arm, Experiment, ProblemVersion, Submission, Team, TeamStatus
from teams.queries import losses, replay
from teams.queries.moments import Moment
from teams.queries.starters import starter_of

DEFAULT_WINDOW = 600.0
AGENTS_AT_ONCE = 200
BEGUN = (TeamStatus.RUNNING, TeamStatus.FINISHED, TeamStatus.LOST)

Item = TypeVar("Item")


class Diffusion(Record):
    window: float
    provisional: bool
    arms: list[diffusion.ArmDiffusion]


def window_of(text: str) -> float:
    """Return the seconds in a typed duration, or the default for a blank, or raise InputError."""
    try:
        return parse_duration(text) if text.strip() else DEFAULT_WINDOW
    except ValueError as error:
        raise InputError(str(error), field="window") from None


def of_team(team: Team, window: float, moment: Moment | None = None) -> diffusion.TeamDiffusion:
    """With a moment, the team must be rewound to it."""
    starter = team.start_digest or starter_of(team.experiment)
    [(_, _, history)] = histories([team], team.experiment.problem, starter, moment)
    until = max([team.elapsed, *(each.at for each in history.submissions)])
    return diffusion.of_team(history, window, diffusion.moments(min(until, team.time_limit)))


def of_experiment(experiment: Experiment, window: float, moment: Moment | None = None) -> Diffusion:
    starter = starter_of(experiment)
    arms = [
        _of_arm(arm, experiment.problem, starter, window, moment)
        for arm in experiment.arms.all()
        if not arm.orchestrated and not arm.schedule  # whose teams are no independent sample
    ]
    return Diffusion(window=window, provisional=experiment.live, arms=arms)


def _of_arm(
    arm: Arm, problem: ProblemVersion, starter: str, window: float, moment: Moment | None
) -> diffusion.ArmDiffusion:
    begun = list(arm.teams.filter(status__in=BEGUN).order_by("number"))
    lost = losses.lost_teams(replay.rewind_fates(begun, moment) if moment else begun)
    teams = [team for team in begun if team.pk not in lost]
    handed_in = replay.handed_in(Submission.objects.filter(team__in=teams), moment)
    ends = [handed_in.aggregate(at=Max("at", default=0))["at"], *(team.elapsed for team in teams)]
    times = diffusion.moments(min(max(ends), arm.time_limit))
    at_once = max(AGENTS_AT_ONCE // arm.team_size, 1)
    read = (
        history
        for start in range(0, len(teams), at_once)
        for history in histories(teams[start : start + at_once], problem, starter, moment)
    )
    return diffusion.of_arm(arm.name, arm.team_size, arm.index, read, window, times)


def histories(
    teams: Sequence[Team], problem: ProblemVersion, starter: str, moment: Moment | None = None
) -> Iterator[tuple[int, int, History]]:
    """Yield each team's id, number and history."""
    forums = [team.forum_id for team in teams]
    # Last things first, so that while a team runs, whatever a row names is found too.
    reads = replay.in_forum(Read.objects.filter(forum__in=forums), moment)
    read = _grouped(reads, lineage.Read, "forum_id", "post__number", "reader_id", "at")
    posts = replay.in_forum(Post.objects.filter(forum__in=forums), moment).exclude(author_id=PERSON)
    posted = _grouped(posts, lineage.Post, "forum_id", "number", "author_id", "at", "attachment_id")
    valid = replay.scored(Submission.objects.filter(team__in=teams), moment)
    handed = _grouped(
        valid, lineage.Submission, "team_id", "pk", "agent_id", "at", "blob_id", "score"
    )
    agents = Agent.objects.filter(team__in=teams)
    members = _grouped(agents, lambda pk, name: (pk, name), "team_id", "pk", "name")
    for team in teams:
        record = handed[team.pk], posted[team.forum_id], read[team.forum_id]
        yield team.pk, team.number, History(dict(members[team.pk]), *record, problem.goal, starter)


def _grouped(
    rows: QuerySet[Any], make: Callable[..., Item], *columns: str
) -> dict[int, list[Item]]:
    """Group the rows by the first column. The other columns are passed to `make`."""
    groups = defaultdict(list)
    for owner, *values in rows.order_by("number").values_list(*columns):
        groups[owner].append(make(*values))
    return groups
