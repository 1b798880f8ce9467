"""An overview holds the figures of a whole run, as they are or as they were at a moment."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from django.db.models import QuerySet

from teams.models import Agent, Experiment, Submission, Team
from teams.queries import past_work, replay, standings
from teams.queries.health import Health, health, health_then
from teams.queries.leaderboard import Leaderboard, leaderboard
from teams.queries.moments import Moment


@dataclass(frozen=True)
class Overview:
    ranking: QuerySet[Team] | list[Team]  # each with its `rank`, `cost` and `steps`
    board: Leaderboard
    winner: Submission | None
    costs: dict[int, Decimal]  # by the id of a kind of member
    agents: Mapping[str, Any]
    totals: Mapping[str, Any]
    health: Health
    true_limits: bool = True  # False if a replay has to show the limits of a later extension


def now(experiment: Experiment) -> Overview:
    board, winners = leaderboard(experiment), Submission.objects.select_related("team__arm")
    return Overview(
        ranking=standings.teams(experiment),
        board=board,
        winner=winners.get(pk=board.winner.submission_id) if board.winner else None,
        costs=standings.costs_by_kind(Agent.objects.filter(team__experiment=experiment)),
        agents=standings.agent_totals(experiment),
        totals=standings.team_totals(experiment),
        health=health(experiment),
    )


def then(experiment: Experiment, moment: Moment) -> Overview:
    """This also rewinds the experiment and its arms, which must be prefetched."""
    arms = list(experiment.arms.all())
    replay.rewind_run(experiment)
    teams = replay.standings(experiment, moment)
    board = replay.board(experiment, moment, teams)
    work = past_work.of_teams(teams, moment)
    work.rewind_cost(experiment)
    true_limits = work.rewind_limits(experiment, arms)
    bests = {team.pk: team.best_submission for team in teams}
    return Overview(
        ranking=teams,
        board=board,
        winner=bests[board.winner.team_id] if board.winner else None,
        costs=work.costs_by_kind(),
        agents=work.agent_totals(),
        totals={
            "posts": sum(team.forum.post_count for team in teams),
            "submissions": sum(team.submission_count for team in teams),
            "clock": moment.at,
        },
        health=health_then(experiment, arms, work),
        true_limits=true_limits,
    )
