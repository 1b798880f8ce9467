"""These reads add up what agents had done and spent by an earlier moment, in memory only.

Steps are stored with their time on the team's clock. Failed calls and the run's history have only
a date, so they are placed by the dates of the steps around the moment.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from django.db import connection
from django.db.models import FloatField, Func, Q, QuerySet, Sum

from teams.models import (
    Agent,
    AgentStatus,
    AgentStop,
    Arm,
    Call,
    Evaluation,
    Experiment,
    JudgeCall,
    LogKind,
    Submission,
    Team,
    TeamStatus,
)
from teams.queries import replay
from teams.queries.moments import Moment, by_team
from verifiers.verdict import Phase

FOREVER = datetime(9000, 1, 1, tzinfo=UTC)

# The ORM has no lateral join, which makes this a scan of the index `step_by_then` for each agent.
_SUMS = """
    SELECT agent.id, done.*, (
        SELECT created_at FROM teams_step
        WHERE agent_id = agent.id AND at > agent.clock ORDER BY at LIMIT 1
    )
    FROM unnest(%s::bigint[], %s::float8[]) AS agent (id, clock), LATERAL (
        SELECT count(*), coalesce(sum(input_tokens), 0)::bigint,
            coalesce(sum(cached_tokens), 0)::bigint, coalesce(sum(output_tokens), 0)::bigint,
            coalesce(sum(cost), 0), max(at), max(created_at)
        FROM teams_step WHERE agent_id = agent.id AND at <= agent.clock
    ) AS done
"""
_EPOCH = "EXTRACT(EPOCH FROM %(expressions)s)::float8"
_METERED = ("input_tokens", "cached_tokens", "output_tokens", "cost")


class _Steps(NamedTuple):
    """This sums up one agent's steps by the moment."""

    step_count: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost: Decimal
    last_at: float | None
    last_date: datetime | None
    next_date: datetime | None


@dataclass(frozen=True)
class PastWork:
    """It holds teams and their agents as they were at the moment."""

    moment: Moment
    teams: Sequence[Team]
    agents: Sequence[Agent]  # by their numbers
    dates: Mapping[int, datetime]  # of the moment, for each team that was at work then

    @property
    def date(self) -> datetime:
        """Return the latest date by which none of the teams had passed the moment."""
        ends = (team.ended_at for team in self.teams if team.ended_at)
        return min(self.dates.values(), default=None) or max(ends, default=FOREVER)

    def failed_calls(self) -> QuerySet[Call]:
        ended = {team.pk: FOREVER for team in self.teams if team.ended_at}
        until = {pk: date.timestamp() for pk, date in (ended | dict(self.dates)).items()}
        began = Func("created_at", template=_EPOCH, output_field=FloatField())
        failed = Call.objects.filter(agent__team__in=list(until), state__in=Call.FAILED)
        return failed.alias(began=began).filter(began__lte=by_team(until, "agent__team", 0))

    def evaluations(self, experiment: Experiment) -> QuerySet[Evaluation]:
        """A hand-in is scored as it is made, but confirmations wait for its team's end."""
        own = replay.handed_in(Submission.objects.filter(team__experiment=experiment), self.moment)
        begun = Q(submission__team__in=[team for team in self.teams if team.ended_at])
        if not self.moment.sealed:
            begun |= Q(phase=Phase.SEARCH)
        return Evaluation.objects.filter(begun, submission__in=own, round=0)

    def judge_calls(self, experiment: Experiment) -> QuerySet[JudgeCall]:
        return experiment.judge_calls.filter(evaluation__in=self.evaluations(experiment))

    def costs_by_kind(self) -> dict[int, Decimal]:
        costs: dict[int, Decimal] = defaultdict(Decimal)
        for agent in self.agents:
            costs[agent.kind_id] += agent.cost
        return costs

    def agent_totals(self) -> dict[str, int]:
        return {
            "count": len(self.agents),
            "running": sum(agent.status == AgentStatus.RUNNING for agent in self.agents),
            "steps": sum(agent.step_count for agent in self.agents),
            "tokens": sum(agent.input_tokens + agent.output_tokens for agent in self.agents),
        }

    def rewind_cost(self, experiment: Experiment) -> None:
        """This needs the work of all the run's teams."""
        if experiment.judge_config:
            calls = self.judge_calls(experiment)
            experiment.judge_cost = calls.aggregate(cost=Sum("cost", default=0))["cost"]
        agents = sum(agent.cost for agent in self.agents)
        experiment.cost = experiment.preflight_cost + experiment.judge_cost + agents

    def rewind_limits(self, experiment: Experiment, arms: Sequence[Arm]) -> bool:
        """Undo the extensions if all came later. Return whether the limits are now those of then.

        Only the limits of the launch and the present ones are stored as numbers.
        """
        dates = experiment.log.filter(kind=LogKind.EXTENDED).values_list("created_at", flat=True)
        date = self.date
        later = {each > date for each in dates}
        if later != {True}:
            return True not in later
        spec = experiment.spec
        experiment.max_cost = spec.get("max_cost")
        for arm in arms:
            table = spec["arms"][arm.index]
            arm.max_steps = table.get("max_steps") or spec.get("max_steps")
            if self.moment.at <= (limit := table.get("time_limit") or spec["time_limit"]):
                arm.time_limit = limit
        return True


def of_teams(teams: Sequence[Team], moment: Moment) -> PastWork:
    """The teams must be rewound already. Each is also given its `steps` and its `cost`."""
    by_id = {team.pk: team for team in teams}
    agents = list(Agent.objects.filter(team__in=teams).prefetch_related("kind"))
    for agent in agents:
        agent.team = by_id[agent.team_id]
    working = [agent for agent in agents if not _had_ended(agent, moment)]
    steps = _steps(working, moment)
    work = PastWork(moment, teams, agents, _dates(teams, working, steps, moment))
    calls = work.failed_calls().values_list("agent").order_by()
    rows = calls.annotate(*(Sum(name) for name in _METERED))
    failed = {pk: dict(zip(_METERED, amounts, strict=True)) for pk, *amounts in rows}
    for agent in working:
        _rewind(agent, steps[agent.pk], failed.get(agent.pk, {}))
    for team in teams:
        vars(team).update(steps=0, cost=Decimal(0))
    for agent in agents:
        vars(agent.team)["steps"] += agent.step_count
        vars(agent.team)["cost"] += agent.cost
    return work


def of_team(team: Team, moment: Moment) -> PastWork:
    """Rewind the team of a page, with its run and its limits, and return its work."""
    replay.rewind_team(team, moment)
    work = of_teams([team], moment)
    work.rewind_limits(team.experiment, [team.arm])
    replay.rewind_bests(work.agents, "agent", moment, team.experiment.problem.goal)
    return work


def _had_ended(agent: Agent, moment: Moment) -> bool:
    team = agent.team
    if team.ended_at:
        return True
    # These ended with their team, whose clock may have stood for a while before.
    with_team = agent.stop_reason == AgentStop.RETIRED and not team.stop_reason
    if agent.ended_at is None or with_team or team.status == TeamStatus.QUEUED:
        return False
    return agent.ended_at <= moment.clock(team)


def _steps(agents: Sequence[Agent], moment: Moment) -> dict[int, _Steps]:
    with connection.cursor() as cursor:
        clocks = [float(moment.clock(agent.team)) for agent in agents]
        cursor.execute(_SUMS, [[agent.pk for agent in agents], clocks])
        return {pk: _Steps._make(sums) for pk, *sums in cursor.fetchall()}


def _dates(
    teams: Sequence[Team], agents: Sequence[Agent], steps: Mapping[int, _Steps], moment: Moment
) -> dict[int, datetime]:
    """Count on from each team's last step. If its clock stood since, this is too early a date."""
    dates = {
        team.pk: team.started_at + timedelta(seconds=moment.clock(team))
        for team in teams
        if team.started_at and not team.ended_at
    }
    timed = [(agent.team, steps[agent.pk]) for agent in agents if agent.team_id in dates]
    for team, own in timed:
        if own.last_date and own.last_at is not None:
            since = timedelta(seconds=moment.clock(team) - own.last_at)
            dates[team.pk] = max(dates[team.pk], own.last_date + since)
    for team, own in timed:
        dates[team.pk] = min(dates[team.pk], own.next_date or FOREVER)
    return dates


def _rewind(agent: Agent, steps: _Steps, failed: Mapping[str, int | Decimal]) -> None:
    agent.step_count = steps.step_count
    for name in _METERED:
        setattr(agent, name, getattr(steps, name) + failed.get(name, 0))
    if (price := agent.kind.model and agent.kind.model.price) and price.per_agent_hour:
        agent.cost += round(Decimal(price.per_agent_hour * agent.team.elapsed / 3600), 12)
    waits = agent.team.status == TeamStatus.QUEUED
    agent.status = AgentStatus.QUEUED if waits else AgentStatus.RUNNING
    agent.activity = agent.stop_reason = agent.detail = ""
    agent.ended_at = None
