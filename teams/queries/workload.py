"""This read says how busy the workers are, and what waits for them."""

from collections import Counter
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Count, Sum

from teams.models import (
    Agent,
    AgentStatus,
    Evaluation,
    EvaluationProgress,
    Experiment,
    Role,
    Team,
    TeamStatus,
    Worker,
)


@dataclass(frozen=True)
class Workload:
    workers: list[tuple[Worker, int]]  # with its busy slots
    roles: list[tuple[str, int, int]]  # each role's label, busy slots and slots
    waiting_agents: int
    waiting_evaluations: int
    queues: list[tuple[Experiment, int, int]]  # with its waiting teams and evaluations


def workload() -> Workload:
    agents = Agent.objects.filter(status=AgentStatus.RUNNING)
    evaluations = Evaluation.objects.filter(progress=EvaluationProgress.RUNNING)
    busy: Counter[UUID | None] = Counter()
    for rows in (agents, evaluations):
        busy.update(dict(rows.values_list("worker_id").annotate(Count("pk")).order_by()))
    alive = list(Worker.objects.alive().order_by("host", "role", "pid"))
    waiting = Team.objects.filter(status=TeamStatus.QUEUED)
    unscored = Evaluation.objects.filter(progress=EvaluationProgress.QUEUED)
    teams = dict(waiting.values_list("experiment").annotate(Count("pk")).order_by())
    scores = dict(
        unscored.values_list("submission__team__experiment").annotate(Count("pk")).order_by()
    )
    queued = Experiment.objects.filter(pk__in=[*teams, *scores]).select_related("owner")
    return Workload(
        workers=[(worker, busy[worker.pk]) for worker in alive],
        roles=[
            (
                role.label,
                sum(busy[worker.pk] for worker in alive if worker.role == role),
                sum(worker.slots for worker in alive if worker.role == role and not worker.fault),
            )
            for role in Role
        ],
        waiting_agents=waiting.aggregate(n=Sum("arm__team_size", default=0))["n"],
        waiting_evaluations=sum(scores.values()),
        queues=[
            (run, teams.get(run.pk, 0), scores.get(run.pk, 0)) for run in queued.order_by("pk")
        ],
    )
