"""These reads rewind a run to an earlier moment, in memory only."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from django.db.models import Count, QuerySet

from forum.models import Post
from teams.models import Agent, Experiment, Submission, Team
from teams.models.teams import TeamStop
from teams.queries.leaderboard import Leaderboard
from teams.queries.moments import Moment
from teams.queries.standings import best_first
from verifiers.config import Direction

Holder = TypeVar("Holder", Agent, Team)


def handed_in(submissions: QuerySet[Submission], moment: Moment | None) -> QuerySet[Submission]:
    return submissions.filter(at__lte=moment.until("team")) if moment else submissions


def rewind_bests(holders: Sequence[Holder], kind: str, moment: Moment, goal: Direction) -> None:
    """Give each holder the best that it had at that moment. `kind` is "agent" or "team"."""
    key = f"{kind}_id"
    valid = Submission.objects.filter(score__isnull=False, **{f"{kind}__in": holders})
    valid = handed_in(valid, moment)
    ordered = valid.order_by(key, best_first(goal, "score"), "pk").defer("feedback", "metrics")
    bests = {getattr(best, key): best for best in ordered.distinct(key)}
    for holder in holders:
        holder.best_submission = best = bests.get(holder.pk)
        holder.best_score = best.score if best else None


def rewind_fates(teams: Iterable[Team], moment: Moment) -> list[Team]:
    """Return the teams that had begun, without the retirements and the waits that came later."""
    begun = [team for team in teams if moment.had_begun(team)]
    for team in begun:
        still_waits = team.waits and moment.clock(team) >= team.elapsed
        team.waits = still_waits or team.pk in moment.waiting
        if team.stop_reason == TeamStop.RETIRED and team.pk not in moment.retired:
            team.stop_reason = ""
    return begun


def rewind_teams(teams: Sequence[Team], moment: Moment, goal: Direction) -> None:
    """Rewind the teams' bests, and their counts of posts and submissions."""
    rewind_bests(teams, "team", moment, goal)
    written = Post.objects.filter(forum__team__in=teams, at__lte=moment.until("forum__team"))
    posts = written.values_list("forum__team")
    submissions = handed_in(Submission.objects.filter(team__in=teams), moment).values_list("team")
    posted, handed = (dict(rows.annotate(Count("pk")).order_by()) for rows in (posts, submissions))
    for team in teams:
        team.forum.post_count, team.submission_count = (
            posted.get(team.pk, 0),
            handed.get(team.pk, 0),
        )


def rewind_board(board: Leaderboard, moment: Moment) -> Leaderboard:
    """Keep the teams retired by then. Another's confirmed score would tell that it ended later."""
    return replace(
        board, entries=[each for each in board.entries if each.team_id in moment.retired]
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


def standings(experiment: Experiment, moment: Moment) -> list[Team]:
    teams = rewind_fates(experiment.teams.select_related("arm", "forum"), moment)
    goal = experiment.problem.goal
    rewind_teams(teams, moment, goal)
    return ranked(teams, goal)
