"""These reads rewind a run to an earlier moment, in memory only."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import TypeVar

from django.db.models import Count, QuerySet
from django.db.models.functions import Least

from forum.models import Post, Read
from teams.models import Agent, Evaluation, Experiment, Status, Step, Submission, Team, TeamStatus
from teams.models.submissions import UNSCORED
from teams.models.teams import TeamStop, time_limit
from teams.queries import leaderboard
from teams.queries.leaderboard import Leaderboard, TeamBest
from teams.queries.moments import Moment
from teams.queries.standings import best_first
from verifiers.config import Direction
from verifiers.verdict import Phase

Holder = TypeVar("Holder", Agent, Team)
Entry = TypeVar("Entry", Post, Read)


def handed_in(submissions: QuerySet[Submission], moment: Moment | None) -> QuerySet[Submission]:
    return submissions.filter(at__lte=moment.until("team")) if moment else submissions


def scored(submissions: QuerySet[Submission], moment: Moment | None) -> QuerySet[Submission]:
    """Keep the submissions that had a valid score."""
    valid = handed_in(submissions.filter(score__isnull=False), moment)
    if moment and moment.sealed:
        ends = valid.alias(end=Least("team__elapsed", time_limit("team__")))
        return ends.filter(team__status__in=Team.ENDED, end__lte=moment.until("team"))
    return valid


def in_forum(entries: QuerySet[Entry], moment: Moment | None) -> QuerySet[Entry]:
    """Keep the posts or the reads that had been made."""
    return entries.filter(at__lte=moment.until("forum__team")) if moment else entries


def rewind_run(experiment: Experiment) -> None:
    """Show the run at work, as it was at any moment. No clock runs while it is paused."""
    experiment.rewound, experiment.archived, experiment.ended_at = True, False, None
    experiment.status = Status.RUNNING if experiment.started_at else Status.QUEUED
    experiment.stop_reason = experiment.pause_reason = experiment.detail = ""


def rewind_bests(holders: Sequence[Holder], kind: str, moment: Moment, goal: Direction) -> None:
    """Give each holder the best that it had at that moment. `kind` is "agent" or "team"."""
    key = f"{kind}_id"
    valid = scored(Submission.objects.filter(**{f"{kind}__in": holders}), moment)
    ordered = valid.order_by(key, best_first(goal, "score"), "pk").defer("feedback", "metrics")
    bests = {getattr(best, key): best for best in ordered.distinct(key)}
    for holder in holders:
        holder.best_submission = best = bests.get(holder.pk)
        holder.best_score = best.score if best else None


def rewind_fates(teams: Iterable[Team], moment: Moment) -> list[Team]:
    """Return the teams that had begun, without the waits and the endings that came later."""
    begun = [team for team in teams if moment.had_begun(team)]
    for team in begun:
        still_waits = team.waits and moment.clock(team) >= team.elapsed
        team.waits = still_waits or team.pk in moment.waiting
        if moment.had_ended(team):
            continue
        if team.stop_reason != TeamStop.RETIRED or team.pk not in moment.retired:
            team.stop_reason = ""
        team.status = TeamStatus.RUNNING if team.started_at else TeamStatus.QUEUED
        team.elapsed, team.ended_at = min(team.elapsed, moment.clock(team)), None
    return begun


def rewind_teams(teams: Sequence[Team], moment: Moment, goal: Direction) -> None:
    """Rewind the teams' bests, and their counts of posts and submissions."""
    rewind_bests(teams, "team", moment, goal)
    posts = in_forum(Post.objects.filter(forum__team__in=teams), moment).values_list("forum__team")
    submissions = handed_in(Submission.objects.filter(team__in=teams), moment).values_list("team")
    posted, handed = (dict(rows.annotate(Count("pk")).order_by()) for rows in (posts, submissions))
    for team in teams:
        team.forum.post_count, team.submission_count = (
            posted.get(team.pk, 0),
            handed.get(team.pk, 0),
        )


def rewind_team(team: Team, moment: Moment | None) -> None:
    """Rewind the team of a page, and its run."""
    if moment:
        rewind_run(team.experiment)
        rewind_teams(rewind_fates([team], moment), moment, team.experiment.problem.goal)
        team.forum.read_count = in_forum(team.forum.reads.all(), moment).count()


def rewind_verdicts(submissions: Iterable[Submission], team: Team, moment: Moment | None) -> None:
    """Take from the rewound team's submissions what is only known once a team has ended."""
    if not moment or team.ended_at:
        return
    for each in submissions:
        each.confirmed_score = None
        if moment.sealed:
            each.verdict, each.score, each.feedback, each.metrics = UNSCORED, None, "", {}


def rewind_submission(submission: Submission, moment: Moment | None) -> bool:
    """Rewind the submission of a page, and its team. Return False if it was still to come."""
    if moment and submission.at > moment.clock(submission.team):
        return False
    rewind_team(submission.team, moment)
    rewind_verdicts([submission], submission.team, moment)
    return True


def evaluations(submission: Submission, moment: Moment | None) -> list[Evaluation]:
    """Return the rewound submission's evaluations, oldest first."""
    found = submission.evaluations.order_by("pk")
    if moment and not submission.team.ended_at:
        return [] if moment.sealed else list(found.filter(phase=Phase.SEARCH))
    return list(found)


def rewind_results(step: Step, clock: float) -> None:
    """Take from the step the results that came after that time on its team's clock."""
    spent = accumulate(result.seconds for result in step.tool_results)
    if (arrived := sum(step.at + seconds <= clock for seconds in spent)) < len(step.results):
        step.results, step.notice = step.results[:arrived], ""


def board(
    experiment: Experiment, moment: Moment | None, teams: Sequence[Team] | None = None
) -> Leaderboard:
    """Return the rewound run's leaderboard. `teams` are its `standings`, if at hand."""
    if not moment:
        return leaderboard.leaderboard(experiment)
    if teams is None:
        teams = rewind_fates(experiment.teams.select_related("arm"), moment)
        rewind_bests(teams, "team", moment, experiment.problem.goal)
    for team in teams:
        rewind_verdicts(filter(None, [team.best_submission]), team, moment)
    bests = [
        TeamBest(team.pk, team.arm_id, team.status, team.best_submission_id, team.best_score)
        for team in teams
        if team.best_submission_id and team.best_score is not None
    ]
    ended = [team for team in teams if team.ended_at]
    return leaderboard.assemble(experiment, bests, leaderboard.confirmations_of(ended), ())


def ranked(teams: Sequence[Team], goal: Direction) -> list[Team]:
    """Sort the teams best first, and give each a `rank`."""
    sign = -1 if goal is Direction.MAXIMIZE else 1
    order = sorted(
        teams,
        key=lambda t: (
            t.best_score is None,
            sign * (t.best_score or 0),
            t.best_submission_id or 0,
            t.pk,
        ),
    )
    ranks: dict[float | None, int] = {}
    for place, team in enumerate(order, 1):
        vars(team)["rank"] = ranks.setdefault(team.best_score, place)
    return order


def standings(experiment: Experiment, moment: Moment) -> list[Team]:
    """Rank the teams as they were. They share the experiment's prefetched arms."""
    teams = list(experiment.teams.select_related("forum"))
    arm_by_id = {arm.pk: arm for arm in experiment.arms.all()}
    for team in teams:
        team.arm = arm_by_id[team.arm_id]
    teams, goal = rewind_fates(teams, moment), experiment.problem.goal
    rewind_teams(teams, moment, goal)
    return ranked(teams, goal)
