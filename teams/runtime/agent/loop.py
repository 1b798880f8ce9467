"""This loop gets a reply and runs its calls, for each harness whose tools pat runs itself."""

from collections.abc import Callable
from typing import NoReturn

from teams.actions.ledger.steps import Reply, record_held_back, record_reply, record_result
from teams.models import Step
from teams.runtime import tools
from teams.runtime.agent.step_limits import wait_for_next_step
from teams.runtime.agent.thread import Leaving
from teams.runtime.workspaces.workspace import Workspace


def work(reply: Callable[[Step | None], Reply], workspace: Workspace) -> NoReturn:
    """Take steps from where the record ends, until AgentEnds or LeaseLost is raised.

    `reply` gets the last complete step and returns the next reply. It must wait out a pause.
    """
    thread = workspace.thread
    step = thread.agent.steps.last() if thread.agent.step_count else None
    if step:
        _run_tools(workspace, step, interrupted=not step.held_back)
    while True:
        taken = step.number if step else 0
        wait_for_next_step(thread, taken)
        step = record_reply(thread.lease, taken + 1, reply(step))
        _run_tools(workspace, step, interrupted=False)
        workspace.back_up()


def _run_tools(workspace: Workspace, step: Step, *, interrupted: bool) -> None:
    """Run the calls that have no result. If `interrupted`, the first may have been begun before."""
    lease = workspace.thread.lease
    for index in range(len(step.results), len(step.calls)):
        try:
            workspace.thread.wait_to_work()
            record_held_back(lease, step, held=False)
            result = tools.run(workspace, step, index, interrupted=interrupted)
        except Leaving:  # which is never raised once a command has begun
            record_held_back(lease, step, held=not interrupted)
            raise
        record_result(lease, step, result)
        interrupted = False
