"""A worker has one heartbeat, which keeps its leases until all its work is handed back."""

import logging
import math
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from django.conf import settings
from django.db import connection
from django.db.models import F, Q, Value
from django.db.models.functions import Coalesce, Now, NullIf

from sandbox.protocol import ProgressCallback
from teams.actions import chores
from teams.actions.ledger import spending
from teams.actions.lifecycle import recovery
from teams.actions.lifecycle.leases import LeaseLost
from teams.actions.scheduling import admission, clocks, dispatch, workers
from teams.actions.workspaces import disk
from teams.models import Agent, Role, TeamStatus, Worker
from teams.models.teams import clock, max_steps, time_limit
from teams.queries import machine, whereabouts
from teams.runtime import eviction
from teams.runtime.agent.thread import HeartbeatReport, stagger
from teams.runtime.worker import checks, held, offering, porter, shutdown
from teams.runtime.workspaces import snapshots

logger = logging.getLogger(__name__)

BEAT_SECONDS = 1.0
SHORTEST_BEAT = 0.1  # a launch asks for one beat for each agent
SLOW_BEAT = 3.0  # seconds, after which a beat renews the leases again on its way
PROGRESS_SECONDS = 3.0
LAST_ATTEMPTS = 10  # of a heartbeat that fails while the worker is stopping


def start(role: str, slots: int, grace: float, on_progress: ProgressCallback) -> threading.Thread:
    """Start the worker's own threads, and return the heartbeat, which ends last.

    What is in flight at a stop has `grace` seconds to end. `on_progress` hears of a slow stop.
    """
    arguments = (Role(role), slots, on_progress)
    heart = threading.Thread(target=_keep_beating, args=arguments, name="heartbeat")
    if role == Role.AGENTS:
        porter.start(slots)
    offering.start(held.WORKER_ID, shutdown.stopping)
    heart.start()
    chores.repeat_aside(disk.sweep, disk.SWEEP_SECONDS, shutdown.stopping)
    threading.Thread(target=_see_work_out, args=[grace], daemon=True).start()
    return heart


def _see_work_out(grace: float) -> None:
    """Keep the grace of a stop. This has its own thread, as the heartbeat may wait for Postgres."""
    shutdown.stopping.wait()
    for thread in held.threads():
        thread.leave()
    if eviction.is_under_way():  # Its commands are dead, and its time is needed for carrying.
        shutdown.hurry()
    cause = "it was told to hurry" if shutdown.hurried.wait(grace) else "its grace is over"
    if held.count():
        logger.info("The worker cuts off what is in flight, as %s", cause)
    shutdown.cut_off.set()
    for thread in held.threads():
        thread.interrupt(LeaseLost("the worker is shutting down"))


def _keep_beating(role: Role, slots: int, on_progress: ProgressCallback) -> None:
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
                shutdown.stop()
                attempts += 1
                if not _busy(role) or attempts == LAST_ATTEMPTS:
                    shutdown.hurry()
                    return
            time.sleep(BEAT_SECONDS)


def _beat_until_stopped(role: Role, slots: int, listener: psycopg.Connection) -> None:
    for thread in held.threads():
        thread.wake_in_turn()  # as its wake-up is lost if it came while nobody listened
    _beat(role, slots)
    admission.admit()
    while not _leaving():
        _listen(listener)  # it keeps its connection, or it would queue behind every agent for one
        if _leaving():
            break  # Work that a beat handed back now would count as dropped.
        _beat(role, slots)
        if shutdown.draining.is_set() and not _busy(role) and not checks.any_running():
            os.kill(os.getpid(), signal.SIGTERM)
            break
    shutdown.stop()


def _wind_down(role: Role, slots: int, on_progress: ProgressCallback) -> None:
    """Keep beating until the work is handed back and the workspaces are carried."""
    workers.drain(held.WORKER_ID)
    beat_at = said_at = time.monotonic()
    holding = -1
    while _busy(role):
        time.sleep(0.02)
        if time.monotonic() - beat_at >= BEAT_SECONDS:
            _beat(role, slots)
            beat_at = time.monotonic()
        advanced = porter.progress.is_set() or held.count() != holding
        if advanced and role is Role.AGENTS and time.monotonic() - said_at >= PROGRESS_SECONDS:
            porter.progress.clear()
            holding, said_at = held.count(), time.monotonic()
            left = (
                whereabouts.uncarried(machine.home()).count() if porter.has_more_to_carry() else 0
            )
            on_progress(f"agents to hand back: {holding}; workspaces to carry: {left}")
    if role is Role.AGENTS and (failed := whereabouts.failed_cargoes(machine.home()).count()):
        on_progress(
            f"workspaces that could NOT be carried: {failed}. Keep this data folder, read "
            "logs/agents.log in it, and then start and stop this worker again"
        )
    held.hand_back_dropped(role)
    workers.leave(held.WORKER_ID)
    connection.close()


def _busy(role: Role) -> bool:
    return bool(held.count()) or (role is Role.AGENTS and porter.has_more_to_carry())


def _leaving() -> bool:
    return shutdown.stopping.is_set() or not threading.main_thread().is_alive()


@contextmanager
def _listening() -> Iterator[psycopg.Connection]:
    with psycopg.connect(**connection.get_connection_params(), autocommit=True) as listener:
        listener.execute(f"LISTEN {dispatch.CHANNEL}")
        yield listener


def _listen(listener: psycopg.Connection) -> None:
    """Pass wake-ups on to agents until the next beat is due, or is asked for."""
    began = time.monotonic()
    soonest = min(SHORTEST_BEAT * (1 + held.count() / 25), BEAT_SECONDS)  # a beat costs more then
    # Only a beat stops a clock, so one is taken as a team reaches its mark.
    to_a_mark = min((thread.time_to_mark for thread in held.threads()), default=math.inf)
    due = began + min(max(to_a_mark, soonest), BEAT_SECONDS)
    while (left := due - time.monotonic()) > 0:
        for notice in listener.notifies(timeout=left, stop_after=1):
            if notice.payload == dispatch.EVERYONE:
                due = began + soonest
            elif thread := held.thread_of(int(notice.payload)):
                thread.wake()


def _beat(role: Role, slots: int) -> None:
    began = time.monotonic()
    disk_warning = disk.warning()
    if not workers.beat(held.WORKER_ID, disk_warning):
        this = Worker(
            id=held.WORKER_ID,
            host=socket.gethostname(),
            pid=os.getpid(),
            role=role,
            slots=slots,
            program_memory=settings.PAT_PROGRAM_MEMORY,
            home=machine.home(),
            key_mark=machine.key_mark(),
            **offering.columns(),
        )
        workers.join(this)
        recovery.expire_vanished(socket.gethostname())
    everyone = Worker.objects.alive().values_list("pk", "role", "home", "draining")
    if not shutdown.stopping.is_set() and any(
        pk == held.WORKER_ID and drains for pk, _, _, drains in everyone
    ):
        shutdown.drain()
    others = any(
        theirs == Role.AGENTS and home != machine.home() for _, theirs, home, _ in everyone
    )
    (snapshots.among_others.set if others else snapshots.among_others.clear)()
    held.hand_back_dropped(role)
    if role is Role.EVALUATIONS and not shutdown.has_begun():
        checks.start_waiting(held.WORKER_ID)
    if threads := held.threads():
        _renew_if_slow(began, disk_warning)
        clocks.tick({thread.agent.team_id for thread in threads}, stagger.room)
        _renew_if_slow(began, disk_warning)
        for kind in {thread.agent.kind for thread in threads}:
            if spending.hourly_rate(kind):
                spending.charge_time(
                    kind, Agent.objects.filter(worker_id=held.WORKER_ID, kind=kind)
                )
        reports = _reports()
        for thread in threads:
            thread.update(reports.get(thread.agent.pk))
            if shutdown.draining.is_set():
                thread.leave()


def _renew_if_slow(began: float, disk_warning: str) -> None:
    """Among thousands of busy threads, a whole beat can take longer than a lease lasts."""
    if time.monotonic() - began >= SLOW_BEAT:
        workers.beat(held.WORKER_ID, disk_warning)


def _reports() -> dict[int, HeartbeatReport]:
    due = Q(
        team__experiment__awaited_model=F("kind__saved_model"),
        team__experiment__retry_at__lte=Now(),
    )
    rows = Agent.objects.filter(worker_id=held.WORKER_ID).values(
        "pk",
        "epoch",
        ticking=Q(team__ticked_at__isnull=False),
        clock=clock("team__"),
        time_limit=time_limit("team__"),
        max_steps=max_steps("team__"),
        mark_time=F("team__mark_time"),
        mark_step=F("team__mark_step"),
        ending=Coalesce(NullIf("team__stop_reason", Value("")), "team__experiment__stop_reason"),
        retry_is_due=due,
        sent_back=Q(team__status=TeamStatus.QUEUED),
        on_hold=Q(team__ticked_at=None, team__stalled_at=None),
    )
    return {row.pop("pk"): HeartbeatReport(**row) for row in map(dict[str, Any], rows)}
