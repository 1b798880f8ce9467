"""These functions take work back from workers that have dropped it or died, and queue it again."""

from collections import defaultdict
from datetime import timedelta
from uuid import UUID

import psutil
from django.db import transaction
from django.db.models import Case, F, QuerySet, When
from django.db.models.functions import Now

from teams.actions.ledger import calls, spending
from teams.actions.lifecycle.moves import AgentMove
from teams.actions.messages import assignments, events
from teams.actions.scheduling import dispatch
from teams.actions.scoring import evaluating
from teams.models import (
    Agent,
    AgentStatus,
    AgentStop,
    Evaluation,
    EvaluationProgress,
    Experiment,
    Role,
    Status,
    Team,
    TeamStatus,
    Worker,
)
from teams.models.teams import clock
from teams.models.workers import LEASE
from teams.queries import capacity
from verifiers.verdict import Judgement, Verdict

RESEND_AFTER = timedelta(seconds=5)
AGENTS_AT_ONCE = 200  # are taken back in one transaction, for which their run's calls may wait
# Work that brings down every worker which takes it is given up after so many drops in a row.
MOST_AGENT_DROPS = 10
MOST_EVALUATION_DROPS = 3
STEADY_LEASE = timedelta(minutes=5)  # one that lasted this long ends a row of drops, as a step does


def take_back_agents(agents: QuerySet[Agent]) -> int:
    """Void the leases on these agents and offer them to any worker. Return how many there were."""
    running = agents.filter(status=AgentStatus.RUNNING)
    batches = defaultdict(list)
    for pk, kind_id, worker_id in running.order_by("pk").values_list("pk", "kind", "worker_id"):
        batches[kind_id, worker_id].append(pk)
    return sum(
        _take_back(running.filter(pk__in=ids[first : first + AGENTS_AT_ONCE], worker_id=worker_id))
        for (_, worker_id), ids in batches.items()
        for first in range(0, len(ids), AGENTS_AT_ONCE)
    )


@transaction.atomic
def _take_back(candidates: QuerySet[Agent]) -> int:
    """Take back some agents of one kind, which one worker holds."""
    # A frozen worker may hold a row. Postgres ends its transaction, and a later pass succeeds.
    free = candidates.select_for_update(no_key=True, skip_locked=True, of=["self"])
    agents = list(free.select_related("team").order_by())
    if not agents:
        return 0
    kind, rows = agents[0].kind, Agent.objects.filter(pk__in=[agent.pk for agent in agents])
    if not _all_had_to_go(agents[0].worker_id, agents[0].team.experiment):
        was_steady = When(dispatched_at__lt=Now() - STEADY_LEASE, then=1)
        dropped = [agent.pk for agent in agents if agent.team.status != TeamStatus.QUEUED]
        rows.filter(pk__in=dropped).update(drops=Case(was_steady, default=F("drops") + 1))
    AgentMove.TAKE_BACK.apply(rows)
    for agent in rows.filter(drops__gte=MOST_AGENT_DROPS):
        _give_up(agent)
    dispatch.run_agents(rows.filter(drops__lt=MOST_AGENT_DROPS).values_list("pk", flat=True))
    if spending.hourly_rate(kind):
        spending.charge_time(kind, rows)
    calls.abandon(agents, "interrupted")
    for agent in agents:
        events.agent_changed(agent)
    return len(agents)


def _give_up(agent: Agent) -> None:
    AgentMove.END_WAITING.apply(
        Agent.objects.filter(pk=agent.pk),
        stop_reason=AgentStop.ERROR,
        ended_at=Team.objects.values_list(clock(), flat=True).get(pk=agent.team_id),
        detail=f"Its worker dropped it {agent.drops} times in a row before it could take a step. "
        "The workers' logs may say why.",
    )
    assignments.wake_followers(agent)


def take_back_evaluations(evaluations: QuerySet[Evaluation]) -> int:
    """Queue these evaluations again, and return how many were running."""
    # They are read with all that is needed of them, as a run that has ended may be deleted.
    related = ("problem", "submission__agent__team__experiment")
    running = list(evaluations.filter(progress=EvaluationProgress.RUNNING).select_related(*related))
    for evaluation in running:
        team = evaluation.submission.agent.team
        waits = team.status == TeamStatus.QUEUED
        drops = evaluation.drops + (
            not (waits or _all_had_to_go(evaluation.worker_id, team.experiment))
        )
        if drops >= MOST_EVALUATION_DROPS:
            why = f"Its worker was lost {drops} times while it was being scored."
            evaluating.record_verdict(evaluation, Judgement(Verdict.ERROR, feedback=why))
            continue
        same = Evaluation.objects.filter(
            pk=evaluation.pk, epoch=evaluation.epoch, progress=EvaluationProgress.RUNNING
        )
        with transaction.atomic():
            Evaluation.objects.filter(
                pk__in=same.select_for_update(no_key=True, skip_locked=True)
            ).update(
                progress=EvaluationProgress.QUEUED,
                epoch=F("epoch") + 1,
                worker_id=None,
                drops=drops,
            )
    dispatch.evaluate(len(running))
    return len(running)


def _all_had_to_go(worker_id: UUID | None, run: Experiment) -> bool:
    """Tell whether the run's work came back because it is paused or the worker is stopping."""
    stopping = Worker.objects.filter(id__in=[worker_id], draining=True)
    return run.status == Status.PAUSED or stopping.exists()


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
        progress=EvaluationProgress.QUEUED, created_at__lt=stale, problem__in=capacity.scorable()
    ).count()
    dispatch.evaluate(min(idle, waiting))
