"""A worker process: the work that it holds, and the one heartbeat that keeps its leases."""

import logging
import os
import signal
import socket
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import psycopg
from django.conf import settings
from django.db import connection
from django.db.models import F, Q
from django.db.models.functions import Now

from teams.actions import statements
from teams.actions.ledger import spending
from teams.actions.lifecycle import leases, recovery
from teams.actions.scheduling import admission, clocks, dispatch, workers
from teams.actions.scoring import evaluating
from teams.actions.workspaces import cargo, disk
from teams.models import Agent, AgentStatus, Evaluation, EvaluationProgress, Role, Worker
from teams.models.teams import clock
from teams.queries import machine, whereabouts
from teams.runtime.agent.thread import AgentThread, HeartbeatReport
from teams.runtime.worker import checks, chores, porter
from teams.runtime.workspaces import snapshots

logger = logging.getLogger(__name__)

BEAT_SECONDS = 1.0
SHORTEST_BEAT = 0.1  # a launch asks for one beat for each agent
PROGRESS_SECONDS = 3.0
LAST_ATTEMPTS = 10  # of a heartbeat that fails while workspaces are still to be carried

ID = uuid.uuid4()
stopping = threading.Event()
draining = threading.Event()
replaceable = threading.Event()
"""Set if the deployment outlasts this worker, so that another machine may come in its place."""
_moving = threading.Event()  # it is leaving, and its agents may go on elsewhere
_carried = threading.Event()  # and every workspace that they need for that is in Postgres

# An id is listed from before its claim, so the heartbeat never takes a new claim for dropped work.
_threads: dict[int, AgentThread | None] = {}
_evaluations: dict[int, list[str]] = {}  # with the resources that each takes
_claiming = threading.Lock()
# Agents start a few at a time, so that a large launch doesn't crowd out those that are at work.
_door = threading.Semaphore(2)
_any_leased = {
    Role.AGENTS: statements.poll(Agent.objects.filter(worker_id=ID, status=AgentStatus.RUNNING)),
    Role.EVALUATIONS: statements.poll(
        Evaluation.objects.filter(worker_id=ID, progress=EvaluationProgress.RUNNING)
    ),
}


def start(role: str, slots: int, on_progress: Callable[[str], None]) -> threading.Thread:
    """Gives the heartbeat, which ends last. `on_progress` hears of a stop that takes long."""

    def carry_workspaces() -> None:
        _carry_workspaces(slots)

    arguments = (Role(role), slots, on_progress)
    heart = threading.Thread(target=_keep_beating, args=arguments, name="heartbeat")
    if role == Role.AGENTS:
        chores.repeat_aside(carry_workspaces, BEAT_SECONDS, _carried)
    else:
        _carried.set()
    heart.start()
    chores.repeat_aside(disk.sweep, disk.SWEEP_SECONDS, stopping)
    return heart


def _may_be_succeeded() -> bool:
    """Whether this machine's agents may go on on another."""
    return any(each.is_set() for each in (draining, replaceable, snapshots.among_others))


def stop() -> None:
    """Make every running task return. The heartbeat hands their work back, and ends."""
    if not stopping.is_set() and _may_be_succeeded():
        _moving.set()
    stopping.set()
    for thread in list(_threads.values()):
        if thread:
            thread.interrupt(leases.LeaseLost("the worker is shutting down"))


@contextmanager
def holding_agent(agent_id: int) -> Iterator[AgentThread | None]:
    """Claim the agent; None if it can't be had. Leaving without ending it hands it back."""
    with _claiming:
        taken = stopping.is_set() or draining.is_set() or agent_id in _threads
        if not taken:
            _threads[agent_id] = None
    if taken:
        yield None
        return
    try:
        with _door:
            lease = leases.claim(agent_id, ID) if _suits(agent_id) else None
        _threads[agent_id] = AgentThread(lease) if lease else None
        yield _threads[agent_id]
    finally:
        del _threads[agent_id]


def _suits(agent_id: int) -> bool:
    """One that is declined is offered again by the reconciler."""
    needs = F("team__experiment__problem__agent_resources")
    agent = Agent.objects.only("home").annotate(needs=needs).filter(pk=agent_id).first()
    if agent is None or whereabouts.belongs_elsewhere(agent, machine.home()):
        return False
    return not settings.PAT_RESOURCES.lacking(agent.needs)


@contextmanager
def holding_evaluation() -> Iterator[Evaluation | None]:
    """Claim the next evaluation, if any. Leaving without recording a verdict hands it back."""
    connection.ensure_connection()  # not inside the lock, whose waiters may hold the whole pool
    with _claiming:
        evaluation = (
            None
            if stopping.is_set() or draining.is_set()
            else evaluating.claim(ID, _free_resources())
        )
        if evaluation:
            _evaluations[evaluation.pk] = evaluation.problem.resources
    try:
        yield evaluation
    finally:
        if evaluation:
            _evaluations.pop(evaluation.pk, None)


def _free_resources() -> list[str]:
    """So that evaluations wait for these in the queue, which is fair, and not in a slot."""
    units = settings.PAT_RESOURCES.units
    taken = Counter(name for names in list(_evaluations.values()) for name in names)
    return [name for name in units if taken[name] < len(units[name])]


@cache
def _forget_failed_carries() -> None:
    """This happens once, so that a new worker tries again what an earlier one could not carry."""
    cargo.drop(whereabouts.failed_cargoes(machine.home()))


def _carry_workspaces(slots: int) -> None:
    """All that may be needed if this worker is leaving, and else those that it has no room for."""
    _forget_failed_carries()
    while not _moving.is_set():
        if stopping.is_set() or not snapshots.among_others.is_set():
            return
        if not porter.carry_some(porter.turned_away(full=len(_threads) >= slots)):
            return
    while True:
        holding = bool(_threads) or _any_leased[Role.AGENTS]()
        if not porter.carry_some(whereabouts.uncarried(machine.home())):
            break
    if not holding:
        _carried.set()


def _keep_beating(role: Role, slots: int, on_progress: Callable[[str], None]) -> None:
    attempts = 0
    while True:
        try:
            with _listening() as listener:
                _beat_until_stopped(role, slots, listener)
                _wind_down(role, slots, on_progress)
            return
        except Exception as error:
            logger.warning("The heartbeat failed, and will go on: %s", error)
            connection.close()
            if _leaving():
                stop()
                attempts += 1
                if not _carrying() or attempts == LAST_ATTEMPTS:
                    return
            time.sleep(BEAT_SECONDS)


def _beat_until_stopped(role: Role, slots: int, listener: psycopg.Connection) -> None:
    _beat(role, slots)
    admission.admit()
    while not _leaving():
        _listen(listener)  # it keeps its connection, or it would queue behind every agent for one
        _beat(role, slots)
        if draining.is_set() and not _busy() and not checks.any_running():
            os.kill(os.getpid(), signal.SIGTERM)
            break
    stop()


def _wind_down(role: Role, slots: int, on_progress: Callable[[str], None]) -> None:
    """Beat until the work is handed back and the workspaces are carried, as others wait on that."""
    workers.drain(ID)
    beat_at = said_at = time.monotonic()
    held = -1
    while _busy():
        time.sleep(0.02)
        if time.monotonic() - beat_at >= BEAT_SECONDS:
            _beat(role, slots)
            beat_at = time.monotonic()
        advanced = porter.progress.is_set() or len(_threads) != held
        if advanced and role is Role.AGENTS and time.monotonic() - said_at >= PROGRESS_SECONDS:
            porter.progress.clear()
            held, said_at = len(_threads), time.monotonic()
            left = whereabouts.uncarried(machine.home()).count() if _carrying() else 0
            on_progress(f"agents to hand back: {held}; workspaces to carry: {left}")
    if role is Role.AGENTS and (failed := whereabouts.failed_cargoes(machine.home()).count()):
        on_progress(
            f"workspaces that could NOT be carried: {failed}. Keep this data folder, read "
            "logs/agents.log in it, and then start and stop this worker again"
        )
    _hand_back_dropped(role)
    workers.leave(ID)
    connection.close()


def _busy() -> bool:
    return bool(_threads or _evaluations) or _carrying()


def _carrying() -> bool:
    return _moving.is_set() and not _carried.is_set()


def _leaving() -> bool:
    return stopping.is_set() or not threading.main_thread().is_alive()


@contextmanager
def _listening() -> Iterator[psycopg.Connection]:
    with psycopg.connect(**connection.get_connection_params(), autocommit=True) as listener:
        listener.execute(f"LISTEN {dispatch.CHANNEL}")
        yield listener


def _listen(listener: psycopg.Connection) -> None:
    """Pass wake-ups on to agents until the next beat is due, or is asked for."""
    began = time.monotonic()
    due = began + BEAT_SECONDS
    soonest = min(SHORTEST_BEAT * (1 + len(_threads) / 25), BEAT_SECONDS)  # a beat costs more then
    while (left := due - time.monotonic()) > 0:
        for notice in listener.notifies(timeout=left, stop_after=1):
            if notice.payload == dispatch.EVERYONE:
                due = began + soonest
            elif thread := _threads.get(int(notice.payload)):
                thread.wake()


def _beat(role: Role, slots: int) -> None:
    if not workers.beat(ID, disk.warning()):
        this = Worker(
            id=ID,
            host=socket.gethostname(),
            pid=os.getpid(),
            role=role,
            slots=slots,
            resources=settings.PAT_RESOURCES.units,
            home=machine.home(),
            key_mark=machine.key_mark(),
        )
        workers.join(this)
        recovery.expire_vanished(socket.gethostname())
    everyone = Worker.objects.alive().values_list("pk", "role", "home", "draining")
    if not stopping.is_set() and any(pk == ID and drains for pk, _, _, drains in everyone):
        draining.set()
        _moving.set()
    others = any(
        theirs == Role.AGENTS and home != machine.home() for _, theirs, home, _ in everyone
    )
    (snapshots.among_others.set if others else snapshots.among_others.clear)()
    _hand_back_dropped(role)
    if role is Role.EVALUATIONS and not (stopping.is_set() or draining.is_set()):
        checks.start_waiting(ID)
    if threads := [thread for thread in list(_threads.values()) if thread]:
        clocks.tick({thread.agent.team_id for thread in threads})
        for arm in {thread.agent.team.arm for thread in threads}:
            if spending.hourly_rate(arm):
                spending.charge_time(arm, Agent.objects.filter(worker_id=ID, team__arm=arm))
        reports = _reports()
        for thread in threads:
            thread.update(reports.get(thread.agent.pk))
            if draining.is_set():
                thread.leave()


def _hand_back_dropped(role: Role) -> None:
    if not _any_leased[role]():
        return
    with _claiming:
        if role is Role.AGENTS:
            recovery.take_back_agents(
                Agent.objects.filter(worker_id=ID).exclude(pk__in=list(_threads))
            )
        else:
            mine = Evaluation.objects.filter(worker_id=ID)
            recovery.take_back_evaluations(mine.exclude(pk__in=list(_evaluations)))


def _reports() -> dict[int, HeartbeatReport]:
    due = Q(
        team__experiment__awaited_model=F("team__arm__saved_model"),
        team__experiment__retry_at__lte=Now(),
    )
    rows = Agent.objects.filter(worker_id=ID).values(
        "pk",
        "epoch",
        ticking=Q(team__ticked_at__isnull=False),
        clock=clock("team__"),
        time_limit=F("team__arm__time_limit"),
        max_steps=F("team__arm__max_steps"),
        ending=F("team__experiment__stop_reason"),
        retry_is_due=due,
    )
    return {row.pop("pk"): HeartbeatReport(**row) for row in map(dict[str, Any], rows)}
