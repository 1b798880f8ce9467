"""These functions take work back from workers that have dropped it or died, and queue it again."""

from datetime import timedelta
from uuid import UUID

import psutil
from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from teams.actions.ledger import calls, spending
from teams.actions.lifecycle.moves import AgentMove
from teams.actions.messages import events
from teams.actions.scheduling import dispatch
from teams.actions.scoring import evaluating
from teams.models import (
    Agent,
    AgentStatus,
    AgentStop,
    Evaluation,
    EvaluationProgress,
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
# Work that brings down every worker which takes it is given up after so many drops in a row.
MOST_AGENT_DROPS = 10
MOST_EVALUATION_DROPS = 3
STEADY_LEASE = timedelta(minutes=5)  # one that lasted this long ends a row of drops, as a step does


def take_back_agents(agents: QuerySet[Agent]) -> int:
    """Void the leases on these agents and offer them to any worker. Return how many there were."""
    running = agents.filter(status=AgentStatus.RUNNING)
    return sum(_take_back(running.filter(pk=pk)) for pk in running.values_list("pk", flat=True))


@transaction.atomic
def _take_back(candidates: QuerySet[Agent]) -> bool:
    # A frozen worker may hold the row. Postgres ends its transaction, and a later pass succeeds.
    agent = candidates.select_for_update(no_key=True, skip_locked=True).first()
    if agent is None:
        return False
    row, drops = Agent.objects.filter(pk=agent.pk), agent.drops
    if not _was_planned(agent.worker_id, agent.team):
        drops = 1 if row.filter(dispatched_at__lt=Now() - STEADY_LEASE).exists() else drops + 1
    AgentMove.TAKE_BACK.apply(row, drops=drops)
    if drops < MOST_AGENT_DROPS:
        dispatch.run_agents([agent.pk])
    else:
        AgentMove.END_WAITING.apply(
            row,
            stop_reason=AgentStop.ERROR,
            ended_at=Team.objects.values_list(clock(), flat=True).get(pk=agent.team_id),
            detail=f"Its worker dropped it {drops} times in a row before it could take a step. "
            "The workers' logs may say why.",
        )
    if spending.hourly_rate(agent.kind):
        spending.charge_time(agent.kind, row)
    calls.abandon(agent, "interrupted")
    events.agent_changed(agent)
    return True


def take_back_evaluations(evaluations: QuerySet[Evaluation]) -> int:
    """Queue these evaluations again, and return how many were running."""
    # They are read with all that is needed of them, as a run that has ended may be deleted.
    related = ("problem", "submission__agent__team__experiment")
    running = list(evaluations.filter(progress=EvaluationProgress.RUNNING).select_related(*related))
    for evaluation in running:
        drops = evaluation.drops + (
            not _was_planned(evaluation.worker_id, evaluation.submission.agent.team)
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


def _was_planned(worker_id: UUID | None, team: Team) -> bool:
    """Tell whether work came back because its worker is stopping or its team has to wait."""
    waits = team.status == TeamStatus.QUEUED or team.experiment.status == Status.PAUSED
    return waits or Worker.objects.filter(id__in=[worker_id], draining=True).exists()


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
