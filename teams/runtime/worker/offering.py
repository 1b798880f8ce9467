"""A worker finds out what it can run, and states that in its row.

Looking may wait for a disk or for Docker, so the heartbeat only reads what was last found.
"""

import logging
import math
import os
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Q

from sandbox import docker_address
from sandbox.protocol import SandboxError
from teams.actions import chores, statements
from teams.actions.scheduling import workers
from teams.models import Check, Experiment, ProblemVersion
from teams.runtime.judge import local_judge
from teams.spec.needs import Needs, Offer

logger = logging.getLogger(__name__)

PASS_SECONDS = 3.0
TRUSTED_SECONDS = 1.0  # for which a look at the sandbox and at Docker stands


@dataclass
class _Found:
    at: float = -math.inf
    fault: str = ""
    docker: bool = False
    engine_is_fit: bool | None = None  # None until a job needs it, as its client is large
    data: dict[str, bool] = field(default_factory=dict)


_found = _Found()
_looking = threading.Lock()
_live = ProblemVersion.objects.filter(experiments__status__in=Experiment.LIVE)
_asking = Q(needs__scoring__docker=True) | ~Q(needs__agents__data={}, needs__scoring__data={})
_any_asking = statements.poll(_live.filter(_asking))
_any_check = statements.poll(Check.objects.filter(worker_id=None))


def start(worker_id: UUID, stop: threading.Event) -> None:
    """Keep the worker's row true on a thread of its own. Call this before the worker joins."""
    _found.docker = not docker_address.absence()

    def state_offer() -> None:
        keep_stated(worker_id)

    chores.repeat_aside(state_offer, PASS_SECONDS, stop)


def last() -> Offer:
    """Return what this worker had when it last looked."""
    here = settings.PAT_RESOURCES
    docker = _found.docker and _found.engine_is_fit is not False
    return Offer(here.units, docker, here.cpus, here.memory, _found.data, _found.fault)


def columns() -> dict[str, Any]:
    """Return the columns of this worker's row that state its offer."""
    return vars(last()) | {"sandbox": settings.PAT_SANDBOX}


def look(jobs: Iterable[Needs] = ()) -> Offer:
    """Return what this worker has now of all that these jobs need.

    Data that it once had stays on offer. If that is gone, the run pauses and says so, and its
    clocks don't run out while it waits.
    """
    jobs = list(jobs)
    paths = {path for needs in jobs for path in needs.paths if not _found.data.get(path)}
    readable = {path: os.access(path, os.R_OK) for path in paths}
    with _looking:
        _found.data = _found.data | readable
        if time.monotonic() - _found.at > TRUSTED_SECONDS:
            _look_at_sandbox()
        if _found.docker and not _found.engine_is_fit and any(needs.docker for needs in jobs):
            _found.engine_is_fit = _engine_is_fit()
    return last()


def keep_stated(worker_id: UUID) -> None:
    """Look for all that live runs and waiting checks need, and update the worker's row."""
    jobs = []
    if _any_asking():
        for problem in _live.only("resources", "agent_resources", "needs").distinct():
            jobs += [problem.scoring_needs, problem.agent_needs]
    if _any_check():
        jobs += map(Needs.from_json, Check.objects.values_list("needs", flat=True))
    look(jobs)
    workers.state_offer(worker_id, columns())


def _look_at_sandbox() -> None:
    no_engine = docker_address.absence()
    fault = no_engine if settings.PAT_SANDBOX == "docker" else ""
    try:
        if not fault:
            local_judge()
    except SandboxError as error:
        fault = str(error)
    if fault and not _found.fault:
        logger.warning("This worker takes no work until it can start a sandbox. %s", fault)
    _found.fault, _found.docker, _found.at = fault, not no_engine, time.monotonic()


def _engine_is_fit() -> bool:
    from sandbox.docker_engine import Engine  # It is slow to import.

    try:
        Engine()
    except SandboxError as error:
        if _found.engine_is_fit is None:
            logger.warning("This worker takes no problem that has an image. %s", error)
        return False
    return True
