"""Carries this machine's workspaces into Postgres, for agents that must go on elsewhere."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection
from django.db.models import Q, QuerySet

from sandbox.files import FilesError
from teams.actions.lifecycle.leases import LeaseLost
from teams.actions.workspaces import cargo
from teams.models import Agent, AgentStatus
from teams.queries import machine, whereabouts
from teams.queries.problems import problem_of
from teams.runtime.workspaces.cargo import load
from teams.runtime.workspaces.workspace import latest_folder

logger = logging.getLogger(__name__)

AT_ONCE = 4
ATTEMPTS = 3
RETRY_SECONDS = 5.0

progress = threading.Event()
"""Set whenever a part of a workspace has been stored."""


def turned_away(*, full: bool) -> QuerySet[Agent]:
    """Those that wait for a worker, and that this machine has no slot or no resources for."""
    waiting = whereabouts.uncarried(machine.home()).filter(status=AgentStatus.DISPATCHED)
    if full:
        return waiting
    offered = list(settings.PAT_RESOURCES.units)
    return waiting.exclude(team__experiment__problem__agent_resources__contained_by=offered)


def carry_some(agents: QuerySet[Agent]) -> bool:
    """Carry for a few of those that no worker holds, ended ones last. False if none is left."""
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
