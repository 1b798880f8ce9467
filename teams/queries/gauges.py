"""These reads say what the whole installation is doing now, for the gauges of `/metrics`.

Each gives every value of its label, with 0 where nothing is counted.
"""

from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any

from django.db.models import Count, F, Max, Q, QuerySet, Sum
from django.db.models.functions import Now

from teams.models import (
    Activity,
    Agent,
    AgentStatus,
    Call,
    CallState,
    Evaluation,
    EvaluationProgress,
    Experiment,
    JudgeCall,
    Role,
    Status,
    Team,
    TeamStatus,
    Worker,
)

PAUSED = "paused"


@dataclass(frozen=True)
class Queue:
    length: int
    longest_wait: float  # seconds


def runs() -> dict[str, int]:
    counts = Experiment.objects.values_list("status").annotate(Count("pk"))
    return dict.fromkeys(Status.values, 0) | dict(counts)


def agents() -> dict[str, int]:
    """Count the agents of live runs. A running one is counted by its activity, if it has one."""
    counts = dict.fromkeys([*AgentStatus.values, *Activity.values, PAUSED], 0)
    live = Agent.objects.filter(team__experiment__status__in=Experiment.LIVE).order_by()
    groups = live.values_list("team__experiment__status", "status", "activity")
    for run_status, status, activity, count in groups.annotate(Count("pk")):
        if run_status == Status.PAUSED and status != AgentStatus.FINISHED:
            counts[PAUSED] += count
        else:
            counts[activity if activity and status == AgentStatus.RUNNING else status] += count
    return counts


def queues() -> dict[str, Queue]:
    teams = Team.objects.filter(status=TeamStatus.QUEUED, waiting_since=None)
    teams = teams.filter(experiment__status__in=Experiment.LIVE, experiment__pause_reason="")
    since_launch = Q(started_at=None, lane=None)  # no time is stored for the others' waits
    calls = Call.objects.filter(state=CallState.WAITING)
    return {
        "slots": _queue(teams, "experiment__created_at", since_launch),
        "workers": _queue(Agent.objects.filter(status=AgentStatus.DISPATCHED), "dispatched_at"),
        "money": _queue(calls.filter(funded=False), "created_at"),
        "model": _queue(calls.filter(funded=True), "created_at"),
        "scoring": _queue(
            Evaluation.objects.filter(progress=EvaluationProgress.QUEUED), "created_at"
        ),
    }


def calls_in_flight() -> dict[str, int]:
    return {
        "agent": Call.objects.filter(state=CallState.OPEN).count(),
        "judge": JudgeCall.objects.filter(in_flight=True).count(),
    }


def reserved() -> Decimal:
    return Decimal(Experiment.objects.aggregate(sum=Sum("promised", default=0))["sum"])


def slots() -> dict[str, int]:
    """Count the slots of the workers that take new work, by their role."""
    taking = Worker.objects.alive().filter(draining=False)
    return dict.fromkeys(Role.values, 0) | dict(taking.values_list("role").annotate(Sum("slots")))


def _queue(rows: QuerySet[Any], since: str, timed: Q | None = None) -> Queue:
    found = rows.aggregate(length=Count("pk"), longest=Max(Now() - F(since), filter=timed))
    return Queue(found["length"], max((found["longest"] or timedelta()).total_seconds(), 0))
