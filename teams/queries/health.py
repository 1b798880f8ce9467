"""These queries tell how an experiment's machinery is doing, and if its arms are treated alike."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, cast

from django.core.cache import cache
from django.db.models import Avg, Count, F, Max, Q, QuerySet, Sum
from django.db.models.functions import Coalesce, Now

from llm.errors import ErrorKind
from teams.analysis.warning import RunWarning, WarningKind
from teams.models import (
    Activity,
    Agent,
    AgentStatus,
    AgentStop,
    Arm,
    Call,
    CallState,
    Evaluation,
    EvaluationProgress,
    Experiment,
    JudgeCall,
    LogEntry,
    Step,
    TeamStatus,
)
from teams.models.teams import clock, time_limit
from teams.queries import caching, capacity, treatment
from teams.queries.past_work import PastWork
from teams.queries.treatment import AgentGroup
from verifiers.verdict import Verdict

LARGE_RUN = 5_000  # steps
LARGE_RUN_SECONDS = 30
LOG_LENGTH = 20

OUR_ERRORS = {
    "cancelled": "The agent ended while its call was in flight.",
    "check": "A short call showed that the model answers, after it had rejected a request.",
    "interrupted": "The call was in flight when its agent was interrupted.",
}
BAD_REPLY = "The model was told, and went on. Each is a step of its agent."
BEYOND_THE_CAP = RunWarning(
    WarningKind.UNKNOWN_SPEND,
    "The spending cap holds only for the calls that pat makes. External agents bring their own "
    "models, so the cap does not cover what they spend.",
)


@dataclass(frozen=True)
class Errors:
    """This counts the model calls that failed with one kind of error."""

    kind: str
    count: int
    latest: str
    latest_at: datetime
    ours: bool


@dataclass(frozen=True)
class Queue:
    waiting: int
    mean_seconds: float
    longest_seconds: float | None = None


@dataclass(frozen=True)
class _Totals:
    estimated_cost: Decimal  # replies with no usage
    bad_replies: list[Errors]
    evaluation_queue: Queue
    scorer_errors: int
    scorer_message: str


@dataclass(frozen=True)
class Health(_Totals):
    states: list[tuple[str, int]]
    stops: list[tuple[str, int]]
    errors: list[Errors]
    retries: int
    restarts: int
    team_queue: Queue
    model_queue: Queue
    lost_cost: Decimal  # calls with no reply, counted at their reservation
    caches: list[caching.CacheUse]
    log: list[LogEntry]  # the newest first
    warnings: list[RunWarning]

    @property
    def cache_warnings(self) -> list[RunWarning]:
        return caching.warnings(self.caches)

    @property
    def only_held_up(self) -> bool:
        return all(warning.kind is WarningKind.HELD_UP for warning in self.warnings)


@dataclass(frozen=True)
class _Records:
    """These are the rows that health is worked out from."""

    steps: QuerySet[Step]
    failed_calls: QuerySet[Call]
    judge_calls: QuerySet[JudgeCall]
    evaluations: QuerySet[Evaluation]
    log: QuerySet[LogEntry]


def health(experiment: Experiment) -> Health:
    """Return the experiment's health. It takes the same few queries for a run of any size."""
    arms, groups = list(experiment.arms.prefetch_related("kinds")), _groups(experiment)
    records = _Records(
        Step.objects.filter(agent__team__experiment=experiment),
        experiment.calls.filter(state__in=Call.FAILED),
        experiment.judge_calls.all(),
        Evaluation.objects.filter(submission__team__experiment=experiment),
        experiment.log.all(),
    )
    large = sum(group.step_total for group in groups) > LARGE_RUN
    totals = _recent_totals(experiment, records) if large else _totals(records)
    return _health(experiment, arms, groups, records, totals)


def health_then(experiment: Experiment, arms: list[Arm], work: PastWork) -> Health:
    """Return a rewound run's health. Waits for the model and restarts have no time, and read 0."""
    groups = [
        replace(
            AgentGroup.of(agent, agent.team),
            queued=0,
            answering=0,
            restarted=0,
            read=agent.input_tokens,
            cached=agent.cached_tokens,
        )
        for agent in work.agents
    ]
    steps = Step.objects.filter(agent__team__experiment=experiment)
    records = _Records(
        steps.filter(at__lte=work.moment.until("agent__team")),
        work.failed_calls(),
        work.judge_calls(experiment),
        work.evaluations(experiment),
        experiment.log.filter(created_at__lte=work.date),
    )
    return _health(experiment, arms, groups, records, _totals(records))


def _health(
    experiment: Experiment,
    arms: list[Arm],
    groups: list[AgentGroup],
    records: _Records,
    totals: _Totals,
) -> Health:
    steps = sum(group.step_total for group in groups)
    errors, lost_cost = _errors(records.failed_calls)
    errors += totals.bad_replies
    if experiment.judge_config:
        judges_errors, guessed = _judges_errors(records.judge_calls)
        errors, lost_cost = errors + judges_errors, lost_cost + guessed
    states: Counter[str] = Counter()
    stops: Counter[str] = Counter()
    for group in groups:
        states[_state(group, experiment)] += group.count
        if group.stop_reason:
            stops[AgentStop(group.stop_reason).label] += group.count
    return Health(
        **vars(totals),
        states=sorted(states.items()),
        stops=sorted(stops.items()),
        errors=errors,
        retries=sum(each.count for each in errors if not each.ours),
        restarts=sum(group.restarted for group in groups),
        team_queue=_team_queue(experiment),
        model_queue=Queue(
            sum(group.count for group in groups if group.activity == Activity.WAITING),
            sum(group.queued for group in groups) / max(steps, 1),
        ),
        lost_cost=lost_cost,
        caches=caching.cache_uses(arms, groups),
        log=list(records.log.order_by("-pk")[:LOG_LENGTH]),
        warnings=_warnings(experiment, arms, groups),
    )


def warnings(experiment: Experiment) -> list[RunWarning]:
    """Return a warning for each way in which the arms have not been treated alike so far.

    Warnings about money follow them: for each poor cache, and for seats under a cap.
    """
    arms, groups = list(experiment.arms.prefetch_related("kinds")), _groups(experiment)
    poor = caching.warnings(caching.cache_uses(arms, groups))
    seats = any(kind.external for arm in arms for kind in arm.kinds.all())
    uncovered = [BEYOND_THE_CAP] if seats and experiment.max_cost else []
    return [*_warnings(experiment, arms, groups), *poor, *uncovered]


def _groups(experiment: Experiment) -> list[AgentGroup]:
    rows: Iterable[Mapping[str, Any]] = (
        Agent.objects.filter(team__experiment=experiment)
        .values(
            "kind_id",
            "status",
            "activity",
            "stop_reason",
            arm_id=F("team__arm"),
            team_status=F("team__status"),
            early=Q(ended_at__isnull=False, ended_at__lt=time_limit("team__") - 1),
        )
        .annotate(
            count=Count("pk"),
            step_total=Sum("step_count"),
            seconds=Sum(Coalesce("ended_at", clock("team__"))),
            queued=Sum("wait_seconds"),
            answering=Sum("model_seconds"),
            restarted=Sum("restarts"),
            read=Sum("input_tokens"),
            cached=Sum("cached_tokens"),
        )
        .order_by()
    )
    return [AgentGroup(**row) for row in rows]


def _state(group: AgentGroup, experiment: Experiment) -> str:
    if group.status != AgentStatus.RUNNING:
        return AgentStatus(group.status).label
    if experiment.pause_reason:
        return "Paused"
    return Activity(group.activity).label if group.activity else AgentStatus.RUNNING.label


def _bad_replies(steps: QuerySet[Step]) -> list[Errors]:
    """Count the steps that stand in for a bad reply. A rejection is counted with the calls."""
    stand_ins = steps.exclude(fault="")
    kinds = stand_ins.exclude(fault=ErrorKind.REJECTED).values_list("fault").order_by("fault")
    return [
        Errors(kind.replace("_", " "), count, BAD_REPLY, latest_at, ours=False)
        for kind, count, latest_at in kinds.annotate(Count("pk"), Max("created_at"))
    ]


def _errors(failed: QuerySet[Call]) -> tuple[list[Errors], Decimal]:
    lost = Sum("cost", filter=Q(state=CallState.LOST), default=0)
    kinds = failed.values("error_kind").annotate(n=Count("pk"), last=Max("pk"), lost=lost)
    rows = list(kinds.order_by("-n", "error_kind"))
    latest = Call.objects.in_bulk([row["last"] for row in rows])
    errors = [
        Errors(
            kind=row["error_kind"].replace("_", " "),
            count=row["n"],
            latest=latest[row["last"]].detail or OUR_ERRORS.get(row["error_kind"], ""),
            latest_at=latest[row["last"]].created_at,
            ours=row["error_kind"] in OUR_ERRORS,
        )
        for row in rows
    ]
    return errors, sum((row["lost"] for row in rows), Decimal(0))


def _judges_errors(calls: QuerySet[JudgeCall]) -> tuple[list[Errors], Decimal]:
    """Count the judge model's failed calls, and add up all that cost their reservations."""
    odd = calls.filter(Q(estimated=True) | ~Q(error_kind=""))
    guessed = Sum("cost", filter=Q(estimated=True), default=0)
    kinds = odd.values_list("error_kind").annotate(n=Count("pk"), at=Max("created_at"), sum=guessed)
    rows = list(kinds.order_by("error_kind"))
    errors = [
        Errors(f"judge: {kind.replace('_', ' ')}", count, "", at, ours=kind in OUR_ERRORS)
        for kind, count, at, _ in rows
        if kind
    ]
    return errors, sum((row[3] for row in rows), Decimal(0))


def _team_queue(experiment: Experiment) -> Queue:
    waiting = Q(status=TeamStatus.QUEUED)
    wait = F("started_at") - F("experiment__created_at")
    launched = Q(lane=None)  # a replacement has not waited since the launch
    found = experiment.teams.aggregate(
        n=Count("pk", waiting), mean=Avg(wait, filter=launched), most=Max(wait, filter=launched)
    )
    return Queue(found["n"], _seconds(found["mean"]), _seconds(found["most"]))


def _seconds(span: timedelta | None) -> float:
    return max(span.total_seconds(), 0) if span else 0


def _recent_totals(experiment: Experiment, records: _Records) -> _Totals:
    """Return totals from a cache, as they read every step and open pages refresh often."""
    key = f"health:{experiment.pk}:{experiment.status}"
    return cast(_Totals, cache.get_or_set(key, lambda: _totals(records), LARGE_RUN_SECONDS))


def _totals(records: _Records) -> _Totals:
    guessed, evaluations = records.steps.filter(estimated=True), records.evaluations
    queued, broken = Q(progress=EvaluationProgress.QUEUED), Q(verdict=Verdict.ERROR)
    wait = Coalesce("started_at", Now()) - F("created_at")
    timed = queued | Q(started_at__isnull=False)
    found = evaluations.aggregate(
        n=Count("pk", queued),
        mean=Avg(wait, filter=timed),
        most=Max(wait, filter=timed),
        errors=Count("pk", broken),
        last=Max("pk", filter=broken),
    )
    return _Totals(
        bad_replies=_bad_replies(records.steps),
        estimated_cost=guessed.aggregate(cost=Sum("cost", default=0))["cost"],
        evaluation_queue=Queue(found["n"], _seconds(found["mean"]), _seconds(found["most"])),
        scorer_errors=found["errors"],
        scorer_message=evaluations.get(pk=found["last"]).feedback if found["last"] else "",
    )


def _warnings(
    experiment: Experiment, arms: list[Arm], groups: list[AgentGroup]
) -> list[RunWarning]:
    return [
        *(RunWarning(WarningKind.HELD_UP, text) for text in _hold_ups(experiment)),
        *treatment.unequal_limits({arm.name: arm for arm in arms}),
        *treatment.while_running(experiment, arms, groups),
        *treatment.losses(arms, groups),
        *treatment.unstarted(arms, groups),
    ]


def _hold_ups(experiment: Experiment) -> Iterator[str]:
    if not experiment.live or not experiment.started_at or experiment.rewound:
        return
    if missing := capacity.hold_up(experiment):
        yield f"The run is held up: {missing}."
    if experiment.teams.filter(stalled_at__isnull=False).exists():
        yield (
            "A model has not answered for a while, so the clocks of the teams that wait for it "
            "stand. If it is only slow, that time is added when it answers."
        )
