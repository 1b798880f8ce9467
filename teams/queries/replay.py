"""These reads rewind a run to an earlier time on its teams' clocks, in memory only."""

from collections.abc import Sequence
from typing import TypeVar

from django.db.models import Count, QuerySet

from forum.models import Post
from teams.models import Agent, Experiment, Submission, Team
from teams.queries.standings import best_first
from verifiers.config import Direction

Holder = TypeVar("Holder", Agent, Team)


def handed_in(submissions: QuerySet[Submission], at: float | None) -> QuerySet[Submission]:
    return submissions if at is None else submissions.filter(at__lte=at)


def rewind_bests(holders: Sequence[Holder], kind: str, at: float, goal: Direction) -> None:
    """Give each holder the best that it had at that time. `kind` is "agent" or "team"."""
    key = f"{kind}_id"
    valid = Submission.objects.filter(score__isnull=False, at__lte=at, **{f"{kind}__in": holders})
    ordered = valid.order_by(key, best_first(goal, "score"), "pk").defer("feedback", "metrics")
    bests = {getattr(best, key): best for best in ordered.distinct(key)}
    for holder in holders:
        holder.best_submission = best = bests.get(holder.pk)
        holder.best_score = best.score if best else None


def rewind_teams(teams: Sequence[Team], at: float, goal: Direction) -> None:
    """Rewind the teams' bests, and their counts of posts and submissions."""
    rewind_bests(teams, "team", at, goal)
    posts = Post.objects.filter(forum__team__in=teams, at__lte=at).values_list("forum__team")
    submissions = Submission.objects.filter(team__in=teams, at__lte=at).values_list("team")
    posted, handed = (dict(rows.annotate(Count("pk")).order_by()) for rows in (posts, submissions))
    for team in teams:
        team.forum.post_count, team.submission_count = (
            posted.get(team.pk, 0),
            handed.get(team.pk, 0),
        )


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


def standings(experiment: Experiment, at: float) -> list[Team]:
    teams, goal = list(experiment.teams.select_related("arm", "forum")), experiment.problem.goal
    rewind_teams(teams, at, goal)
    return ranked(teams, goal)
