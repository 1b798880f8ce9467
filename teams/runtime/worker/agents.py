"""A worker runs an agent from its claim until it ends or is handed back."""

import logging
import threading
import time
from contextlib import closing, suppress

from django.db import InterfaceError, OperationalError, connection

from inputs.text import storable_text
from sandbox.files import FilesError
from teams.actions.lifecycle import control, endings, leases
from teams.actions.lifecycle.leases import LeaseLost
from teams.actions.scheduling import admission
from teams.actions.scoring import submissions
from teams.actions.workspaces import disk
from teams.models import Agent, AgentStop, Blob
from teams.runtime.agent.thread import AgentEnds, AgentThread, Leaving
from teams.runtime.harnesses import HARNESSES
from teams.runtime.worker import held, logs
from teams.runtime.worker.packages import problem_to_work_on
from teams.runtime.workspaces import sources
from teams.runtime.workspaces.network import proxy_of
from teams.runtime.workspaces.toolchains import toolchain_for
from teams.runtime.workspaces.workspace import Workspace, open_workspace
from teams.spec.schema import Harness

logger = logging.getLogger(__name__)

_following = threading.Lock()
_followed_at: dict[int, float] = {}  # when the last pass for each run began


def run_agent(agent_id: int, declined: int = 0) -> None:
    """Run the agent to its end, or until it must go on elsewhere."""
    try:
        with held.agent(agent_id, declined) as thread:
            if thread is None:
                return
            with logs.about(thread.agent):
                ending = _work(thread)
            disk.measure(Agent.objects.filter(pk=agent_id, epoch=thread.lease.epoch))
            endings.end_agent(thread.lease, ending.reason, ending.detail)
        _follow_ending(thread.agent.team.experiment_id)
    except LeaseLost as error:
        logger.info("Agent %s goes on elsewhere: %s", agent_id, error)
    except (OperationalError, InterfaceError) as error:
        logger.warning("Agent %s lost the database, and will be resumed: %s", agent_id, error)


def _follow_ending(experiment_id: int) -> None:
    """Wind the run up and refill the slot. Agents that end together share one pass of this."""
    ended_at = time.monotonic()
    connection.close()  # back to the pool
    with _following:
        if _followed_at.get(experiment_id, 0) <= ended_at:
            _followed_at[experiment_id] = time.monotonic()
            endings.wind_up(experiment_id)
            admission.admit()


def _work(thread: AgentThread) -> AgentEnds:
    try:
        team = thread.agent.team
        problem = problem_to_work_on(team.experiment)
        toolchain = toolchain_for(thread, problem)
        with HARNESSES[Harness(thread.agent.kind.harness)](thread, problem) as harness:
            workspace = open_workspace(thread, problem, harness.mounts, toolchain)
            thread.while_waiting = workspace.catch_up
            thread.leave_if_evicted()  # as the prompt holds what a command found
            leases.report_ready(thread.lease, harness.prompt)
            try:
                _hand_in_start(thread)
                # Jobs end first, so that the files below stand still.
                with proxy_of(thread.lease, problem), closing(workspace.jobs):
                    harness.work(workspace)
            except (AgentEnds, Leaving) as why:
                # One that is handed back leaves them too, as its run may end before it goes on.
                _leave_files(workspace, "at the end" if isinstance(why, AgentEnds) else "for now")
                raise
            finally:
                with suppress(LeaseLost):  # it holds if the worker is only stopping
                    workspace.back_up(now=True)
    except AgentEnds as ending:
        return ending
    except (LeaseLost, OperationalError, InterfaceError):
        raise
    except Exception as error:
        thread.lease.fence()  # if the lease is gone, so is the workspace, and that is no fault
        thread.leave_if_evicted()
        logger.exception("The agent failed")
        control.call_off(thread.agent.team)
        return AgentEnds(AgentStop.ERROR, f"{type(error).__name__}: {error}")


def _hand_in_start(thread: AgentThread) -> None:
    """Hand in a fork's or a `start_from` solution as the clock starts, so none ends below it."""
    agent, start = thread.agent, thread.agent.team.start_digest
    if agent.step_count or agent.is_lead or not start:
        return
    thread.wait_to_work()
    submissions.hand_in_start(thread.lease, Blob.objects.get(pk=start).files())


def _leave_files(workspace: Workspace, when: str) -> None:
    """Store the solution in the workspace, if the problem is scored at the deadline."""
    thread = workspace.thread
    if (
        not thread.agent.team.experiment.problem.at_deadline
        or not thread.clock
        or thread.agent.is_lead
    ):
        return
    try:
        files, note = workspace.solution(), f"The files that were left {when}."
    except FilesError as error:
        files, note = {}, f"The files that were left {when} could not be taken. {error}"
    thread.leave_if_evicted()
    sources.keep(workspace, submissions.leave_files(thread.lease, files, storable_text(note)))
