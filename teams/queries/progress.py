"""A run's progress is its summary with a few totals. Its size does not grow with the run."""

from django.db.models import Max, QuerySet

from teams.models import Experiment, Submission
from teams.models.submissions import UNSCORED
from teams.queries import results, standings
from teams.queries.leaderboard import leaderboard
from teams.queries.privacy import Clearance


class RunProgress(results.Summary):
    agents: int
    running: int  # agents
    steps: int
    posts: int
    submissions: int
    scored: int  # submissions that have a verdict
    seconds: float  # on the clock of the team that is furthest
    time_limit: float  # of the arm that has the longest


def of(experiment: Experiment, clearance: Clearance) -> RunProgress:
    # This is read first, so that the totals are complete once it says that the run is final.
    summary = results.summary(experiment, leaderboard(experiment), clearance)
    agents, teams = standings.agent_totals(experiment), standings.team_totals(experiment)
    return RunProgress(
        **dict(summary),
        agents=agents["count"],
        running=agents["running"],
        steps=agents["steps"] or 0,
        posts=teams["posts"] or 0,
        submissions=teams["submissions"] or 0,
        scored=with_verdict(Submission.objects.filter(team__experiment=experiment)).count(),
        seconds=teams["clock"] or 0,
        time_limit=experiment.arms.aggregate(longest=Max("time_limit"))["longest"],
    )


def with_verdict(submissions: QuerySet[Submission]) -> QuerySet[Submission]:
    return submissions.exclude(verdict__in=("", UNSCORED))
