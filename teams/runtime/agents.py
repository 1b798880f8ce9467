"""One agent's time on one worker, from claim to end."""

import logging
from contextlib import suppress

from django.db import InterfaceError, OperationalError

from sandbox.files import FilesError
from teams import logs
from teams.actions import admission, endings, leases, submissions
from teams.actions.leases import LeaseLost
from teams.models import Agent, AgentStop
from teams.runtime import disk, loop, worker
from teams.runtime.harnesses import HARNESSES
from teams.runtime.harnesses.cli.agent import CliAgent
from teams.runtime.hold import AgentEnds, Hold
from teams.runtime.packages import problem_to_work_on
from teams.runtime.workspace import Workspace, open_workspace
from teams.spec import Harness
from verifiers.verdict import storable_text

logger = logging.getLogger(__name__)


def run_agent(agent_id: int) -> None:
    """Run the agent to its end, or until it must go on elsewhere."""
    try:
        with worker.holding_agent(agent_id) as hold:
            if hold is None:
                return
            with logs.about(hold.agent):
                ending = _work(hold)
            disk.measure(Agent.objects.filter(pk=agent_id, epoch=hold.lease.epoch))
            endings.end_agent(hold.lease, ending.reason, ending.detail)
        endings.wind_up(hold.agent.team.experiment_id)
        admission.admit()
    except LeaseLost as error:
        logger.info("Agent %s goes on elsewhere: %s", agent_id, error)
    except (OperationalError, InterfaceError) as error:
        logger.warning("Agent %s lost the database, and will be resumed: %s", agent_id, error)


def _work(hold: Hold) -> AgentEnds:
    try:
        team = hold.agent.team
        problem = problem_to_work_on(team.experiment)
        with HARNESSES[Harness(team.arm.harness)](hold, problem) as harness:
            workspace = open_workspace(hold, problem, harness.mounts)
            hold.while_waiting = workspace.catch_up
            leases.report_ready(hold.lease, harness.prompt)
            try:
                if isinstance(harness, CliAgent):  # it runs its own loop
                    _pass_on_notice(harness, workspace)
                    harness.work(workspace)
                loop.work(harness, workspace)
            except AgentEnds:
                if (
                    team.experiment.problem.at_deadline
                    and hold.clock > 0
                    and not hold.agent.is_lead
                ):
                    _leave_files(workspace)
                raise
            finally:
                with suppress(LeaseLost):  # it holds if the worker is only stopping
                    workspace.back_up(now=True)
    except AgentEnds as ending:
        return ending
    except (LeaseLost, OperationalError, InterfaceError):
        raise
    except Exception as error:
        hold.lease.fence()  # if the lease is gone, so is the workspace, and that is no fault
        logger.exception("The agent failed")
        return AgentEnds(AgentStop.ERROR, f"{type(error).__name__}: {error}")


def _pass_on_notice(harness: CliAgent, workspace: Workspace) -> None:
    """In a restored workspace the program begins a new conversation, which has no past notices."""
    if workspace.notice:
        harness.prompt += f"\n\n{workspace.notice}"
        harness.step = workspace.hold.agent.steps.last()


def _leave_files(workspace: Workspace) -> None:
    try:
        files, note = workspace.solution(), "The files that were left at the end."
    except FilesError as error:
        files, note = {}, f"The files that were left at the end could not be taken. {error}"
    submissions.leave_files(workspace.hold.lease, files, storable_text(note))
