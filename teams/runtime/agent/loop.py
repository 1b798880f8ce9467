"""The agent loop."""

from typing import NoReturn, Protocol

from teams.actions.ledger.steps import Reply, record_reply, record_result
from teams.models import AgentStop, Step
from teams.runtime import tools
from teams.runtime.agent.thread import AgentEnds
from teams.runtime.workspaces.workspace import Workspace


class Driver(Protocol):
    """The part of a harness that decides what to do next."""

    def reply(self, previous: Step | None) -> Reply:
        """The next reply, given the last complete step. Waits out a pause; raises AgentEnds."""


def work(driver: Driver, workspace: Workspace) -> NoReturn:
    """Take steps from where the record ends, until AgentEnds or LeaseLost is raised."""
    thread = workspace.thread
    step = thread.agent.steps.last() if thread.agent.step_count else None
    if step:
        _run_tools(workspace, step, resumed=True)
    while True:
        taken = step.number if step else 0
        if thread.max_steps and taken >= thread.max_steps:
            raise AgentEnds(AgentStop.MAX_STEPS)
        step = record_reply(thread.lease, taken + 1, driver.reply(step))
        _run_tools(workspace, step, resumed=False)
        workspace.back_up()


def _run_tools(workspace: Workspace, step: Step, *, resumed: bool) -> None:
    first = len(step.results)
    for index in range(first, len(step.calls)):
        workspace.thread.wait_to_work()
        result = tools.run(workspace, step, index, interrupted=resumed and index == first)
        record_result(workspace.thread.lease, step, result)
