"""Work is held by this worker from its claim until it ends or is handed back."""

import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection
from django.db.models import F

from teams.actions import statements
from teams.actions.lifecycle import leases, recovery
from teams.actions.scoring import evaluating
from teams.models import Agent, AgentStatus, Evaluation, EvaluationProgress, Role
from teams.queries import machine, whereabouts
from teams.runtime.agent.thread import AgentThread
from teams.runtime.worker import shutdown

WORKER_ID = uuid.uuid4()

# An id is listed from before its claim, so the heartbeat never takes a new claim for dropped work.
_threads: dict[int, AgentThread | None] = {}
_evaluations: dict[int, list[str]] = {}  # with the resources that each takes
_claiming = threading.Lock()
# Agents start a few at a time, so that a large launch doesn't crowd out those that are at work.
_door = threading.Semaphore(2)
any_leased = {
    Role.AGENTS: statements.poll(
        Agent.objects.filter(worker_id=WORKER_ID, status=AgentStatus.RUNNING)
    ),
    Role.EVALUATIONS: statements.poll(
        Evaluation.objects.filter(worker_id=WORKER_ID, progress=EvaluationProgress.RUNNING)
    ),
}


def threads() -> list[AgentThread]:
    return [thread for thread in list(_threads.values()) if thread]


def thread_of(agent_id: int) -> AgentThread | None:
    return _threads.get(agent_id)


def count() -> int:
    """Count the agents and the evaluations that are held, or are being claimed."""
    return len(_threads) + len(_evaluations)


@contextmanager
def agent(agent_id: int) -> Iterator[AgentThread | None]:
    """Claim the agent, or yield None. One that has not ended with the block is handed back."""
    with _claiming:
        taken = shutdown.has_begun() or agent_id in _threads
        if not taken:
            _threads[agent_id] = None
    if taken:
        yield None
        return
    try:
        with _door:
            lease = leases.claim(agent_id, WORKER_ID) if _suits(agent_id) else None
        thread = _threads[agent_id] = AgentThread(lease) if lease else None
        if thread and shutdown.has_begun():  # since the check above
            thread.leave()
        yield thread
    finally:
        del _threads[agent_id]


def _suits(agent_id: int) -> bool:
    """Return whether to take the agent here. The reconciler offers a declined one again."""
    needs = F("team__experiment__problem__agent_resources")
    agent = Agent.objects.only("home").annotate(needs=needs).filter(pk=agent_id).first()
    if agent is None or whereabouts.belongs_elsewhere(agent, machine.home()):
        return False
    return not settings.PAT_RESOURCES.lacking(agent.needs)


@contextmanager
def evaluation() -> Iterator[Evaluation | None]:
    """Claim the next evaluation, or yield None. One that gets no verdict is handed back."""
    connection.ensure_connection()  # not inside the lock, whose waiters may hold the whole pool
    with _claiming:
        evaluation = (
            None if shutdown.has_begun() else evaluating.claim(WORKER_ID, _free_resources())
        )
        if evaluation:
            _evaluations[evaluation.pk] = evaluation.problem.resources
    try:
        yield evaluation
    finally:
        if evaluation:
            _evaluations.pop(evaluation.pk, None)


def _free_resources() -> list[str]:
    """Name the resources with a free unit. Evaluations wait for the others in the fair queue."""
    units = settings.PAT_RESOURCES.units
    taken = Counter(name for names in list(_evaluations.values()) for name in names)
    return [name for name in units if taken[name] < len(units[name])]


def hand_back_dropped(role: Role) -> None:
    if not any_leased[role]():
        return
    with _claiming:
        if role is Role.AGENTS:
            recovery.take_back_agents(
                Agent.objects.filter(worker_id=WORKER_ID).exclude(pk__in=list(_threads))
            )
        else:
            mine = Evaluation.objects.filter(worker_id=WORKER_ID)
            recovery.take_back_evaluations(mine.exclude(pk__in=list(_evaluations)))
