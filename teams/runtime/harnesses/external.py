"""The external harness makes a step of each call that the holder of the agent's seat sends."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from inputs.quantities import format_duration
from llm.completion import ToolCall
from teams.actions.ledger.steps import Reply
from teams.actions.seats import serving
from teams.models import AgentStop, Seat, Status, Step
from teams.runtime import prompts
from teams.runtime.agent import loop
from teams.runtime.agent.thread import AgentEnds, AgentThread
from teams.runtime.tools.orchestrated import Report, WaitForReports
from teams.runtime.topologies import orchestrated
from teams.runtime.workspaces.workspace import Workspace
from verifiers.problem import Problem

LOOK_SECONDS = 5.0  # a call wakes the agent, so this only makes up for a lost wake-up


class External:
    def __init__(self, thread: AgentThread, problem: Problem) -> None:
        agent = thread.agent
        self.thread = thread
        self.mounts: Mapping[str, Path] = {}
        seat = prompts.render("seat", team=agent.team, workspace=problem.config.workspace)
        self.prompt = prompts.of(agent, problem, seat)
        self._briefed = False

    def work(self, workspace: Workspace) -> NoReturn:
        loop.work(self.reply, workspace)

    def reply(self, previous: Step | None) -> Reply:
        thread, lease = self.thread, self.thread.lease
        thread.wait_to_work()
        if not self._briefed or (previous and _brought_news(previous)):
            serving.brief(lease, orchestrated.reminder(thread))
            self._briefed = True
        serving.await_call(lease)
        number = previous.number + 1 if previous else 1
        call = thread.wait_for(
            lambda: serving.take_call(lease, number) if thread.may_work else None, LOOK_SECONDS
        )
        return Reply(calls=[ToolCall(f"call-{number}", call.name, call.arguments)])


def _brought_news(step: Step) -> bool:
    """Tell whether a client that comes back after this step needs another briefing."""
    return step.calls[0]["name"] in (Report.name, WaitForReports.name)


@contextmanager
def open_harness(thread: AgentThread, problem: Problem) -> Iterator[External]:
    _wait_until_taken(thread)
    yield External(thread, problem)


def _wait_until_taken(thread: AgentThread) -> None:
    """The agent is not ready until this returns, so its team's clock stands.

    A pause, or a move to another worker, begins the wait anew.
    """
    agent, longest = thread.agent, thread.agent.team.arm.seat_wait
    assert longest, "an arm that has seats has a wait"
    seat = Seat.objects.filter(pk=agent.pk)
    until: float | None = None

    def taken() -> bool:
        nonlocal until
        called_at, run = seat.values_list("called_at", "agent__team__experiment__status").get()
        if called_at:
            return True
        paused = run == Status.PAUSED
        if paused != (until is None):
            until = None if paused else time.monotonic() + longest
            serving.wait(thread.lease, None if paused else longest)
        elif until and time.monotonic() >= until:
            again = " again, after the extension," if agent.step_count else ""
            detail = f"Nobody took its seat{again} within {format_duration(longest)}."
            raise AgentEnds(AgentStop.NO_SHOW, detail)
        return False

    thread.wait_for(taken, min(LOOK_SECONDS, longest))
