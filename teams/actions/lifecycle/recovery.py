"""Taking work back from workers that have dropped it or died, and queueing it again."""

from datetime import timedelta

import psutil
from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from teams.actions.ledger import calls
from teams.actions.messages import events
from teams.actions.scheduling import dispatch
from teams.actions.scoring import evaluating
from teams.models import (
    Agent,
    AgentStatus,
    Evaluation,
    EvaluationProgress,
    Experiment,
    ExperimentStop,
    Role,
    Worker,
)
from teams.models.workers import LEASE
from teams.queries.capacity import lacking

RESEND_AFTER = timedelta(seconds=5)
GIVE_UP_AFTER = timedelta(minutes=10)


def take_back_agents(agents: QuerySet[Agent]) -> int:
    """Void the leases on these agents and offer them to any worker. Returns how many."""
    running = agents.filter(status=AgentStatus.RUNNING)
    return sum(_take_back(running.filter(pk=pk)) for pk in running.values_list("pk", flat=True))


@transaction.atomic
def _take_back(candidates: QuerySet[Agent]) -> bool:
    # A frozen worker may hold the row. Postgres ends its transaction, and a later pass succeeds.
    agent = candidates.select_for_update(no_key=True, skip_locked=True).first()
    if agent is None:
        return False
    Agent.objects.filter(pk=agent.pk).update(
        status=AgentStatus.DISPATCHED,
        activity="",
        epoch=F("epoch") + 1,
        restarts=F("restarts") + 1,
        worker_id=None,
        dispatched_at=Now(),
    )
    calls.abandon(agent, "interrupted")
    dispatch.run_agents([agent.pk])
    events.agent_changed(agent)
    return True


@transaction.atomic
def take_back_evaluations(evaluations: QuerySet[Evaluation]) -> int:
    running = evaluations.filter(progress=EvaluationProgress.RUNNING)
    free = list(
        running.select_for_update(no_key=True, skip_locked=True).values_list("pk", flat=True)
    )
    count = Evaluation.objects.filter(pk__in=free).update(
        progress=EvaluationProgress.QUEUED, epoch=F("epoch") + 1, worker_id=None
    )
    dispatch.evaluate(count)
    return count


def expire_vanished(this_host: str) -> None:
    """End the leases of this machine's workers whose processes are gone, without the usual wait.

    A container may share the name and not the processes. A worker that is misjudged so renews its
    lease with its next heartbeat, and at worst its agents are resumed.
    """
    here = Worker.objects.alive().filter(host=this_host)
    gone = [worker.pk for worker in here if not psutil.pid_exists(worker.pid)]
    Worker.objects.filter(pk__in=gone).update(seen_at=Now() - LEASE)


def take_back_from_the_dead() -> int:
    alive = Worker.objects.alive().values("pk")
    agents = take_back_agents(Agent.objects.exclude(worker_id__in=alive))
    evaluations = take_back_evaluations(Evaluation.objects.exclude(worker_id__in=alive))
    Worker.objects.filter(seen_at__lt=Now() - timedelta(days=1)).delete()
    return agents + evaluations


def give_up_unscorable() -> None:
    """Let a stopped run end although the only worker that could score it has left."""
    waiting = Evaluation.objects.filter(
        progress=EvaluationProgress.QUEUED, created_at__lt=Now() - GIVE_UP_AFTER
    ).values("submission__team__experiment")
    stopped = Experiment.objects.filter(
        status__in=Experiment.LIVE, stop_reason=ExperimentStop.STOPPED, pk__in=waiting
    )
    for experiment in stopped.select_related("problem"):
        if why := lacking(experiment.problem.resources, ()):
            evaluating.give_up(experiment, f"Not scored: {why}.")


@transaction.atomic
def send_again() -> None:
    """Repeat the messages for work that nobody has claimed, as Redis may have lost them."""
    stale = Now() - RESEND_AFTER
    workers = Worker.objects.alive()
    if workers.filter(role=Role.AGENTS).exists():
        unclaimed = Agent.objects.filter(status=AgentStatus.DISPATCHED, dispatched_at__lt=stale)
        if unclaimed.exists() and not dispatch.has_backlog(Role.AGENTS):  # they may be in it
            free = unclaimed.select_for_update(no_key=True, skip_locked=True).order_by("pk")
            agent_ids = list(free.values_list("pk", flat=True))
            Agent.objects.filter(pk__in=agent_ids).update(dispatched_at=Now())
            dispatch.run_agents(agent_ids)
    slots = sum(workers.filter(role=Role.EVALUATIONS).values_list("slots", flat=True))
    idle = slots - Evaluation.objects.filter(progress=EvaluationProgress.RUNNING).count()
    waiting = Evaluation.objects.filter(
        progress=EvaluationProgress.QUEUED, created_at__lt=stale
    ).count()
    dispatch.evaluate(min(idle, waiting))
