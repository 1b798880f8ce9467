"""Work is held by this worker from its claim until it ends or is handed back."""

import os
import random
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cache

from django.conf import settings
from django.db.models import Exists, OuterRef

from teams.actions import statements
from teams.actions.lifecycle import leases, recovery
from teams.actions.lifecycle.leases import Lease
from teams.actions.scheduling import dispatch
from teams.actions.scoring import evaluating
from teams.models import (
    Agent,
    AgentStatus,
    Arm,
    Evaluation,
    EvaluationProgress,
    MemberKind,
    Role,
    Worker,
)
from teams.planning.takers import best_places, interchangeable, takers
from teams.queries import capacity, machine, whereabouts
from teams.runtime.agent.thread import AgentThread
from teams.runtime.worker import offering, shutdown
from teams.spec.needs import Needs, Offer

WORKER_ID = uuid.uuid4()
DOOR_SECONDS = 1.0  # for which a worker leaves its queue unread, at most
MOST_PASSES = 3  # of one message, as what is free may change while it travels

# An id is listed from before its claim, so the heartbeat never takes a new claim for dropped work.
_threads: dict[int, AgentThread | None] = {}
_evaluations: dict[int, list[str]] = {}  # with the resources that each takes
_claiming = threading.Lock()
# Agents start a few at a time, so that a large launch doesn't crowd out those that are at work.
_door = threading.Semaphore(2)
_weighing = threading.Lock()  # so that two claims never count on the same free memory


def _take_own_id() -> None:
    """Each fork of the host is another worker. So read `held.WORKER_ID`, and keep no copy of it."""
    global WORKER_ID
    WORKER_ID = uuid.uuid4()


os.register_at_fork(after_in_child=_take_own_id)


def threads() -> list[AgentThread]:
    return [thread for thread in list(_threads.values()) if thread]


def thread_of(agent_id: int) -> AgentThread | None:
    return _threads.get(agent_id)


def count() -> int:
    """Count the agents and the evaluations that are held, or are being claimed."""
    return len(_threads) + len(_evaluations)


@contextmanager
def agent(agent_id: int, declined: int = 0) -> Iterator[AgentThread | None]:
    """Claim the agent, or yield None. One that has not ended with the block is handed back.

    `declined` counts the workers in a row that have passed it on.
    """
    with _claiming:
        taken = shutdown.has_begun() or agent_id in _threads
        if not taken:
            _threads[agent_id] = None
    if taken:
        yield None
        return
    try:
        with _door:
            lease = _claim(agent_id, declined)
        thread = _threads[agent_id] = AgentThread(lease) if lease else None
        if thread and shutdown.has_begun():  # since the check above
            thread.leave()
        yield thread
    finally:
        del _threads[agent_id]


def wait_at_the_door() -> None:
    """Wait for the agents that are starting, so that the next ones go to whichever worker is free.

    Otherwise each would take thousands at once, and most teams would wait for the slowest.
    """
    if _door.acquire(timeout=DOOR_SECONDS):
        _door.release()


def _claim(agent_id: int, declined: int) -> Lease | None:
    """Claim the agent if it belongs here, and else pass it on to a worker where it does.

    If there is none now, the reconciler offers it again.
    """
    row = Agent.objects.filter(pk=agent_id, status=AgentStatus.DISPATCHED)
    programs = MemberKind.objects.running_programs().filter(arm=OuterRef("team__arm"))
    agent = row.only("home").annotate(among_programs=Exists(programs)).first()
    needs = next(iter(Arm.objects.filter(teams__agents=agent_id).needs().values()), None)
    if agent is None or needs is None:
        return None
    can = offering.look([needs]).meets(needs)
    workers = list(Worker.objects.taking(Role.AGENTS))
    with _weighing if agent.among_programs else nullcontext():
        able = takers(row).get(agent_id, ()) if agent.among_programs else None
        can = can and (able is None or WORKER_ID in able)
        can = can and not whereabouts.belongs_elsewhere(agent, machine.home(), able)
        if can and (declined or interchangeable(workers)):
            return leases.claim(agent_id, WORKER_ID)
        rivals = [it for it in workers if can or it.pk != WORKER_ID]
        places = best_places(needs, agent.home, [w for w in rivals if able is None or w.pk in able])
        if can and (WORKER_ID in places or not places):
            return leases.claim(agent_id, WORKER_ID)
    if places and declined < MOST_PASSES:
        [chosen] = random.choices(list(places), list(places.values()))
        dispatch.pass_on(agent_id, declined + 1, chosen)
    return None


@contextmanager
def evaluation(*, pass_on: bool = False) -> Iterator[Evaluation | None]:
    """Claim the next evaluation, or yield None. One that gets no verdict is handed back.

    With `pass_on`, other workers are woken for those that this one can't take now.
    """
    waiting = capacity.awaiting_scores()  # not inside the lock, whose waiters may hold the pool
    offer = offering.look(waiting.values())
    suits_all = all(offer.meets(it.in_full) and not it.resources for it in waiting.values())
    workers = [] if suits_all else list(Worker.objects.taking(Role.EVALUATIONS))
    others = [worker for worker in workers if worker.pk != WORKER_ID]
    every = [offer, *(worker.offer for worker in others)]
    with _claiming:
        free = replace(offer, resources=_free_resources())
        mine = [pk for pk, it in waiting.items() if offer.should_take(it, every)]
        mine = [pk for pk in mine if free.meets(waiting[pk])]
        evaluation = None if shutdown.has_begun() else evaluating.claim(WORKER_ID, mine)
        if evaluation:
            _evaluations[evaluation.pk] = evaluation.problem.resources
    try:
        if pass_on and others:
            _wake_for({needs for pk, needs in waiting.items() if pk not in mine}, others, every)
        yield evaluation
    finally:
        if evaluation:
            _evaluations.pop(evaluation.pk, None)


def _wake_for(left: set[Needs], others: list[Worker], every: list[Offer]) -> None:
    """Wake an able worker with a free slot for each. A full one looks when it has scored."""
    running = Evaluation.objects.filter(progress=EvaluationProgress.RUNNING)
    busy = Counter(running.values_list("worker_id", flat=True)) if left else Counter()
    idle = [worker for worker in others if busy[worker.pk] < worker.slots]
    for needs in left:
        if able := [worker for worker in idle if worker.offer.should_take(needs, every)]:
            dispatch.pass_on_evaluations(min(able, key=lambda worker: busy[worker.pk]).pk)


def _free_resources() -> list[str]:
    """Name the resources with a free unit. Evaluations wait for the others in the fair queue."""
    units = settings.PAT_RESOURCES.units
    taken = Counter(name for names in list(_evaluations.values()) for name in names)
    return [name for name in units if taken[name] < len(units[name])]


def any_leased(role: Role) -> bool:
    return _leases_poll(role, WORKER_ID)()


@cache
def _leases_poll(role: Role, worker_id: uuid.UUID) -> Callable[[], bool]:
    if role is Role.AGENTS:
        agents = Agent.objects.filter(worker_id=worker_id, status=AgentStatus.RUNNING)
        return statements.poll(agents)
    scoring = Evaluation.objects.filter(worker_id=worker_id, progress=EvaluationProgress.RUNNING)
    return statements.poll(scoring)


def hand_back_dropped(role: Role) -> None:
    if not any_leased(role):
        return
    with _claiming:
        if role is Role.AGENTS:
            leased = Agent.objects.filter(worker_id=WORKER_ID).order_by()
            if dropped := set(leased.values_list("pk", flat=True)) - set(_threads):
                recovery.take_back_agents(leased.filter(pk__in=dropped))
        else:
            mine = Evaluation.objects.filter(worker_id=WORKER_ID)
            recovery.take_back_evaluations(mine.exclude(pk__in=list(_evaluations)))
