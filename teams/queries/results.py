"""This module builds an experiment's result, as `pat run --json` and the API give it."""

from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.db.models import F, Prefetch
from pydantic import BaseModel

from teams.analysis.leaps import Leap, leap_warnings
from teams.analysis.warning import PublishedWarning
from teams.models import Agent, Arm, Experiment, MemberKind, Status, Team
from teams.models.decisions import Standing
from teams.models.teams import clock
from teams.queries import health, leaps, network, privacy
from teams.queries.leaderboard import Entry, Leaderboard, leaderboard
from teams.queries.privacy import Clearance
from teams.spec.schema import Harness
from teams.spec.sharing import Sharing
from verifiers.config import Direction


class Best(BaseModel):
    score: float
    confirmed_score: float | None = None
    submission: int


class AgentResult(BaseModel):
    id: int
    name: str
    harness: str
    model: str | None
    status: str
    score: float | None
    steps: int
    cost: float | None
    input_tokens: int | None  # This and the next two are unknown for an external agent.
    cached_tokens: int | None
    output_tokens: int | None
    idle_seconds: float
    stop_reason: str | None
    detail: str


class TeamResult(BaseModel):
    id: int
    name: str
    status: str
    stop_reason: str | None  # its own, or else that of the last of its agents to end
    repeat: int  # from 1
    parent: int | None  # the id of the team whose best a fork started from
    score: float | None
    confirmed_score: float | None = None
    best_submission: int | None
    posts: int
    submissions: int
    seconds: float
    cost: float | None  # None if that of a kind of its members is unknown
    known_cost: float  # of the members whose cost is known
    judge_cost: float  # of scoring its hand-ins, which is no part of those two
    agents: list[AgentResult]


class MemberResult(BaseModel):
    count: int
    harness: str
    model: str | None


class DecisionResult(BaseModel):
    repeat: int
    mark: int | None  # from 1, or None under `restart`
    position: float  # in steps if the arm has `max_steps`, and else in seconds
    evidence: list[Standing]


class ArmResult(BaseModel):
    name: str
    team_size: int
    topology: str
    harness: str | None  # This and `model` are None if its members differ in it.
    uses_language_model: bool
    model: str | None
    members: list[MemberResult]
    time_limit: float
    max_steps: int | None
    cpus: int | None
    memory: int | None
    patience: float | None
    schedule: dict[str, Any] | None
    repeats: int
    decisions: list[DecisionResult]
    sharing: Sharing
    cache_hit_rate: float | None  # the share of its input that was read from a cache
    best: Best | None
    teams: list[TeamResult]


class Summary(BaseModel):
    id: int
    name: str
    study: str | None
    problem: str
    direction: Direction
    seed: int
    status: str
    stop_reason: str | None
    pause_reason: str | None
    detail: str
    cost: float | None  # None if it is unknown, as no call had a price
    unpriced_models: list[str]  # what `cost` leaves out: models with no price, external agents
    judge_model: str | None  # the model that the scorer asks
    judge_cost: float | None  # its part of `cost`
    best: Best | None
    refuted_best: Best | None  # the best by search score, if `best` has taken its place
    provisional: bool  # the run, or its scoring, has not ended
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None


class Result(Summary):
    arms: list[ArmResult]
    leaps: list[Leap]
    warnings: list[PublishedWarning]


class StudyResult(BaseModel):
    """A launch with `problems` gives this. `status` is `finished` only if every experiment is."""

    study: str
    status: str
    cost: float | None
    experiments: list[Result]


def summary(experiment: Experiment, board: Leaderboard, clearance: Clearance) -> Summary:
    return Summary(
        id=experiment.pk,
        name=experiment.name,
        study=experiment.study or None,
        problem=experiment.problem.slug,
        direction=experiment.problem.goal,
        seed=experiment.seed,
        status=experiment.status,
        stop_reason=experiment.stop_reason or None,
        pause_reason=experiment.pause_reason or None,
        detail=privacy.run_detail(experiment, clearance),
        cost=known_cost(experiment.cost, unpriced=bool(experiment.unpriced_models)),
        unpriced_models=experiment.unpriced_models,
        judge_model=experiment.judge_config and experiment.judge_config["name"],
        judge_cost=known_cost(experiment.judge_cost, unpriced=experiment.judge_bill_unknown),
        best=_best(board.winner),
        refuted_best=_best(board.refuted),
        provisional=board.provisional,
        created_at=experiment.created_at,
        started_at=experiment.started_at,
        ended_at=experiment.ended_at,
    )


def result(experiment_id: int, clearance: Clearance) -> Result:
    """Return the experiment's result, or raise Experiment.DoesNotExist."""
    runs = Experiment.objects.select_related("problem").prefetch_related("arms__kinds")
    experiment = runs.get(pk=experiment_id)
    teams = Team.objects.order_by("number").annotate(
        posts=F("forum__post_count"),
        seconds=clock(),
    )
    arms = experiment.arms.prefetch_related("kinds", Prefetch("teams", teams), "teams__agents")
    board, flagged = leaderboard(experiment), leaps.of_run(experiment)
    return Result(
        **dict(summary(experiment, board, clearance)),
        arms=[_arm(arm, board, clearance) for arm in arms],
        leaps=flagged,
        warnings=[
            *board.warnings(),
            *leap_warnings(flagged),
            *health.warnings(experiment),
            *network.warnings(network.listed_for(experiment)),
        ],
    )


def study_result(experiment_ids: Iterable[int], clearance: Clearance) -> StudyResult:
    """Return the joint result of the experiments that one launch made."""
    each = [result(pk, clearance) for pk in experiment_ids]
    telling = [Status.RUNNING, Status.PAUSED, Status.QUEUED, Status.FAILED, Status.STOPPED]
    statuses = {one.status for one in each}
    return StudyResult(
        study=each[0].study or "",
        status=next((status for status in telling if status in statuses), Status.FINISHED),
        cost=known_cost(
            sum(one.cost or 0 for one in each), unpriced=any(one.unpriced_models for one in each)
        ),
        experiments=each,
    )


def known_cost(amount: Decimal | float, *, unpriced: bool) -> float | None:
    """Return the recorded dollars, or None in place of a 0 that only means "no price"."""
    return None if unpriced and not amount else float(amount)


def _best(entry: Entry | None) -> Best | None:
    if entry is None:
        return None
    return Best(score=entry.score, confirmed_score=entry.confirmed, submission=entry.submission_id)


def _arm(arm: Arm, board: Leaderboard, clearance: Clearance) -> ArmResult:
    agents = [agent for team in arm.teams.all() for agent in team.agents.all()]
    read = sum(agent.input_tokens for agent in agents)
    members = [
        MemberResult(count=kind.count, harness=kind.harness, model=_model_name(kind))
        for kind in arm.kinds.all()
    ]
    return ArmResult(
        name=arm.name,
        team_size=arm.team_size,
        topology=arm.topology,
        harness=_shared({member.harness for member in members}),
        uses_language_model=any(Harness(member.harness).uses_model for member in members),
        model=_shared({member.model for member in members}),
        members=members,
        time_limit=arm.time_limit,
        max_steps=arm.max_steps,
        cpus=arm.cpus,
        memory=arm.memory,
        patience=arm.patience,
        schedule=arm.schedule,
        repeats=arm.repeats,
        decisions=[
            DecisionResult.model_validate(each, from_attributes=True)
            for each in (arm.decisions.all() if arm.schedule else ())
        ],
        sharing=arm.sharing,
        cache_hit_rate=sum(agent.cached_tokens for agent in agents) / read if read else None,
        best=_best(board.of_arm(arm.pk).winner),
        teams=[_team(team, board.by_team.get(team.pk), clearance) for team in arm.teams.all()],
    )


def _shared(values: set[str | None]) -> str | None:
    return values.pop() if len(values) == 1 else None


def _model_name(kind: MemberKind) -> str | None:
    return kind.model.name if kind.model else None


def _team(team: Team, best: Entry | None, clearance: Clearance) -> TeamResult:
    agents = team.agents.all()
    annotated = vars(team)
    kinds = {kind.pk: kind for kind in team.arm.kinds.all()}
    spent = float(sum(agent.cost for agent in agents))
    charged = {agent.kind_id for agent in agents if agent.cost}
    unknown = any(kind.bill_unknown and pk not in charged for pk, kind in kinds.items())
    return TeamResult(
        id=team.pk,
        name=team.name,
        status=team.status,
        stop_reason=team.stop_reason or _last_reason(agents),
        repeat=team.repeat,
        parent=team.parent_id,
        score=best.score if best else None,
        confirmed_score=best.confirmed if best else None,
        best_submission=best.submission_id if best else None,
        posts=annotated["posts"],
        submissions=team.submission_count,
        seconds=annotated["seconds"],
        cost=None if unknown else spent,
        known_cost=spent,
        judge_cost=float(team.judge_cost),
        agents=[
            _agent(agent, kinds[agent.kind_id], annotated["seconds"], clearance) for agent in agents
        ],
    )


def _last_reason(agents: Iterable[Agent]) -> str | None:
    """Return the reason of the agent that ended last, or None while one has not ended."""
    last = max(agents, key=lambda agent: (not agent.stop_reason, agent.ended_at or 0))
    return last.stop_reason or None


def _agent(agent: Agent, kind: MemberKind, now: float, clearance: Clearance) -> AgentResult:
    return AgentResult(
        id=agent.pk,
        name=agent.name,
        harness=kind.harness,
        model=_model_name(kind),
        status=agent.status,
        score=agent.best_score,
        steps=agent.step_count,
        cost=known_cost(agent.cost, unpriced=kind.bill_unknown),
        input_tokens=None if kind.external else agent.input_tokens,
        cached_tokens=None if kind.external else agent.cached_tokens,
        output_tokens=None if kind.external else agent.output_tokens,
        idle_seconds=agent.idle_by(now),
        stop_reason=agent.stop_reason or None,
        detail=privacy.agent_detail(agent, clearance),
    )
