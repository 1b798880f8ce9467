"""The porter carries this machine's workspaces into Postgres, for agents that go on elsewhere."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

from django.db import InterfaceError, OperationalError, connection
from django.db.models import Q, QuerySet

from sandbox.files import FilesError
from teams.actions import chores
from teams.actions.lifecycle.leases import LeaseLost
from teams.actions.workspaces import cargo
from teams.models import Agent, AgentStatus, Arm, Role
from teams.planning.takers import takers
from teams.queries import machine, whereabouts
from teams.queries.problems import problem_of
from teams.runtime.worker import held, offering, shutdown
from teams.runtime.workspaces import snapshots
from teams.runtime.workspaces.cargo import load
from teams.runtime.workspaces.workspace import latest_folder

logger = logging.getLogger(__name__)

AT_ONCE = 4
ATTEMPTS = 3
RETRY_SECONDS = 5.0
PASS_SECONDS = 1.0

progress = threading.Event()
"""This is set whenever a part of a workspace has been stored."""
_carried = threading.Event()  # the worker is moving, and every workspace is in Postgres


def start(slots: int) -> None:
    """Carry workspaces on a thread of its own, until the worker has left and none remains."""

    def carry_workspaces() -> None:
        _carry_needed(slots)

    chores.repeat_aside(carry_workspaces, PASS_SECONDS, _carried)


def has_more_to_carry() -> bool:
    """Return whether the worker is moving, and must stay until more workspaces are carried."""
    return shutdown.moving.is_set() and not _carried.is_set()


@cache
def _forget_failed_carries() -> None:
    """This happens once, so that a new worker tries again what an earlier one could not carry."""
    cargo.drop(whereabouts.failed_cargoes(machine.home()))


def _carry_needed(slots: int) -> None:
    """Carry every workspace if this worker is moving, and else those that it has no room for."""
    _forget_failed_carries()
    while not shutdown.moving.is_set():
        if shutdown.stopping.is_set() or not snapshots.among_others.is_set():
            return
        if not carry_some(turned_away(full=held.count() >= slots)):
            return
    while True:
        holding = bool(held.count()) or held.any_leased(Role.AGENTS)
        if not carry_some(whereabouts.uncarried(machine.home())):
            break
    if not holding:
        _carried.set()


def turned_away(*, full: bool) -> QuerySet[Agent]:
    """Return the waiting agents that this machine has no room for, or can't run."""
    waiting = whereabouts.uncarried(machine.home()).filter(status=AgentStatus.DISPATCHED)
    if full:
        return waiting
    needs = Arm.objects.filter(pk__in=waiting.values("team__arm")).needs()
    offer = offering.look(needs.values())
    unsuited = [arm for arm, wanted in needs.items() if not offer.meets(wanted)]
    too_large = [pk for pk, workers in takers(waiting).items() if held.WORKER_ID not in workers]
    return waiting.filter(Q(team__arm__in=unsuited) | Q(pk__in=too_large))


def carry_some(agents: QuerySet[Agent]) -> bool:
    """Carry a few workspaces that no worker holds, ended agents' last. Return whether any was."""
    free = agents.exclude(status=AgentStatus.RUNNING).select_related("team__experiment__problem")
    batch = list(free.alias(ended=Q(status=AgentStatus.FINISHED)).order_by("ended")[:AT_ONCE])
    connection.close()
    with ThreadPoolExecutor(AT_ONCE) as threads:
        list(threads.map(_carry, batch))
    return bool(batch)


def _carry(agent: Agent) -> None:
    try:
        _load_patiently(agent)
    except LeaseLost:
        pass  # it was claimed, freed or deleted meanwhile
    except Exception as error:
        logger.warning("The workspace of agent %s could not be carried: %s", agent.pk, error)
        connection.close()
        with suppress(LeaseLost):
            cargo.give_up(agent)
    finally:
        connection.close()


def _load_patiently(agent: Agent) -> None:
    folder = latest_folder(agent.pk, before=agent.epoch + 1)
    if folder is None:
        raise FilesError("Its folder is gone.")
    for attempt in range(1, ATTEMPTS + 1):
        try:
            problem = problem_of(agent.team.experiment)
            load(cargo.begin(agent), problem, folder, on_part=progress.set)
            return
        except (OperationalError, InterfaceError):
            if attempt == ATTEMPTS:
                raise
            connection.close()
            time.sleep(RETRY_SECONDS)
