"""This module makes a workspace from the latest copy of it that Postgres holds."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from django.db import connection

from sandbox.files import Files, FilesError, remove
from teams.actions.lifecycle.leases import LeaseLost
from teams.actions.workspaces import homes
from teams.models import Agent, Blob, Cargo, CargoState, Snapshot
from teams.models.submissions import UNSCORED
from teams.queries.problems import unpacked
from teams.runtime import prompts
from teams.runtime.agent.thread import AgentThread
from teams.runtime.judge import local_judge
from teams.runtime.workspaces import cargo
from teams.runtime.workspaces.snapshots import Snapshots
from verifiers.problem import Problem

logger = logging.getLogger(__name__)

FULL_DISK_SECONDS = 30.0


@dataclass(frozen=True)
class Restored:
    notice: str  # for the agent; empty if it has lost nothing
    carried: bool = False


def restore(thread: AgentThread, problem: Problem, snapshots: Snapshots, folder: Path) -> Restored:
    """Fill a new folder from a cargo, a snapshot, a submission or the starter, in that order.

    With no room here, the agent is handed back, and all that is stored of it stays.
    """
    with leaving_if_full(thread, folder):
        return _restore(thread, problem, snapshots, folder)


@contextmanager
def leaving_if_full(thread: AgentThread, folder: Path) -> Iterator[None]:
    """Delete the folder and hand the agent back, if the block finds no room on the disk."""
    try:
        yield
    except FilesError as error:
        if not _is_full(error):
            raise
        remove(folder)
        thread.sleep(FULL_DISK_SECONDS)
        raise LeaseLost("this machine has no room for its workspace") from error


def _restore(thread: AgentThread, problem: Problem, snapshots: Snapshots, folder: Path) -> Restored:
    agent = thread.agent
    if agent.workspace_freed:
        homes.drop_copies(Agent.objects.filter(pk=agent.pk, epoch=thread.lease.epoch))
    loaded = Cargo.objects.filter(agent=agent, state=CargoState.LOADED).first()
    if loaded and _unload(thread, loaded, folder):
        return Restored(loaded.left_out and _notice(agent, "", loaded.left_out), carried=True)
    if snapshot := Snapshot.objects.filter(agent=agent).first():
        source = f"{snapshots.restore(snapshot, folder)} as of your step {snapshot.step_number}"
        return Restored(_notice(agent, source, snapshot.left_out))
    solution, source = _handed_in(agent)
    connection.close()
    local_judge().lay_out(problem, folder, solution)
    return Restored(_notice(agent, source) if agent.step_count else "")


def _unload(thread: AgentThread, loaded: Cargo, folder: Path) -> bool:
    """Unpack the cargo into the folder, and return False if the cargo is damaged."""
    try:
        cargo.unload(loaded, folder, on_part=thread.check)
    except FilesError as error:
        if _is_full(error):
            raise
        logger.warning("The workspace that was carried here could not be unpacked: %s", error)
        remove(folder)
        return False
    return True


def _is_full(error: FilesError) -> bool:
    return getattr(error.__cause__, "errno", None) in (errno.ENOSPC, errno.EDQUOT)


def _handed_in(agent: Agent) -> tuple[Files, str]:
    if kept := agent.best_submission or agent.submissions.filter(verdict=UNSCORED).last():
        return kept.blob.files(), f"the starter and your submission at step {kept.step_number}"
    if start := agent.team.start_digest:
        return Blob.objects.get(pk=start).files(), "the solution that you began with"
    return {}, "the starter"


def _notice(agent: Agent, source: str, left_out: str = "") -> str:
    workspace = unpacked(agent.team.experiment.problem).config.workspace
    told = {"freed": agent.workspace_freed, "source": source, "left_out": left_out}
    return prompts.render("moved", workspace=workspace, **told)
