"""A program drives this agent, and pat serves its model calls and commands one by one.

Each model call is a step. The program runs the calls in it, and their results are read from its
next request. A command of ours joins the step as one more call.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from django.conf import settings
from django.db import connection
from django.db.models import F

from inputs.quantities import format_duration
from inputs.text import storable_text
from llm.apis import Item
from llm.completion import ToolCall
from llm.errors import ErrorKind, ModelError
from sandbox.protocol import Ending, Outcome, SandboxError
from teams.actions.ledger import steps
from teams.models import Agent, AgentStop, Step, ToolResult
from teams.runtime import prompts, tools
from teams.runtime.agent import compaction, stand_ins
from teams.runtime.agent.context import gist
from teams.runtime.agent.shortening import shorten
from teams.runtime.agent.stuck import RepeatDetector
from teams.runtime.agent.thread import AgentEnds, AgentThread, Leaving
from teams.runtime.harnesses.cli import relay
from teams.runtime.harnesses.cli.channel import Channel, Message
from teams.runtime.harnesses.cli.process import Process
from teams.runtime.harnesses.cli.program import INSTALLED, Program
from teams.runtime.topologies import orchestrated
from teams.runtime.workspaces import best_files
from teams.runtime.workspaces.software import software_of
from teams.runtime.workspaces.workspace import Workspace
from verifiers.problem import Problem

# Turns in a row with no step: before the conversation is given up, and before the agent is.
FORGET_AFTER = 3
END_AFTER = 5
MAX_COMMAND_BYTES = 1_000_000
MAX_RESULT = 64_000
MAX_DETAIL = 1_000
LISTED_STEPS = 20  # in the place of a summary that did not come
COMMAND = "command_"  # begins the id of a call that came as a command
INTERRUPTED = "the run was interrupted"
NO_RESULT = ToolResult("[no result: the call may have run in part, in full or not at all]", True)


class CliAgent:
    def __init__(
        self,
        program: Program,
        thread: AgentThread,
        problem: Problem,
        model_calls: relay.Relay,
        best: best_files.BestFiles,
    ) -> None:
        agent = thread.agent
        self.program = program
        self.thread = thread
        self.relay = model_calls
        self.best = best
        self.commands = [tool.definition() for tool in tools.offered_to_a_program(agent)]
        if agent.prompt:
            self.prompt = agent.prompt.text()
        else:
            opening = prompts.opening(agent, problem, software_of(problem))
            self.prompt = f"{opening}\n\n{prompts.render('commands', commands=self.commands)}"
        self.step: Step | None = None
        connection.close()  # back to the pool
        self.mounts: Mapping[str, Path] = {
            best_files.MOUNT: best.folder,
            INSTALLED: program.install(settings.PAT_CACHE_DIR),
        }
        self._refusal = ""  # of this turn's last model call
        self._withheld = _withheld_calls(agent)

    @property
    def taken(self) -> int:
        return self.step.number if self.step else 0

    def work(self, workspace: Workspace) -> NoReturn:
        """Resume the program whenever it ends, until AgentEnds or LeaseLost is raised."""
        self.step = self.thread.agent.steps.last()  # with what it must be told of its workspace
        files = self.program.files(self.relay.model)
        process = Process(workspace, self.program.script, files, self.commands)
        self._finish_command(workspace)
        cause, barren = INTERRUPTED, 0
        while True:
            if not (self.step and self.step.held_back):
                self._record_results({}, "")
                self._check_steps()
            self.thread.wait_to_work()
            if not self.step or barren == FORGET_AFTER:
                process.forget()
            before, self._refusal = self.taken, ""
            outcome = self._turn(workspace, process, self._resuming(cause), spare_disk=barren > 0)
            cause = self._refusal or _cause(outcome)
            barren = barren + 1 if self.taken == before else 0
            if barren >= END_AFTER:
                why = storable_text(self._refusal or f"{cause}. {outcome.output[-MAX_DETAIL:]}")
                detail = f"{self.program.name} ended {barren} times with no step: {why}"
                raise AgentEnds(AgentStop.ERROR, detail)
            self.thread.sleep(barren)

    def _resuming(self, cause: str) -> str:
        """Return what the program is told as it goes on, or raise AgentEnds if it is stuck."""
        if not self.step:
            return ""
        stand_ins.wait_after(self.thread, self.step)
        if not self.step.calls:
            detector = RepeatDetector.restore(self.thread.agent)
            detector.check()
            self.thread.sleep(detector.pause)
        if not self.step.notice:
            notice = prompts.render("restarted", cause=cause, time_left=self.thread.time_left)
            steps.record_notice(self.thread.lease, self.step, notice)
        return self.step.notice + orchestrated.reminder(self.thread)

    def _turn(
        self, workspace: Workspace, process: Process, resuming: str, *, spare_disk: bool
    ) -> Outcome:
        opening = self.prompt + orchestrated.briefing(self.thread)
        if self.step:  # a new conversation must hear of lost files too
            handover = compaction.handover_text(workspace, self.best, summary="")
            opening += f"\n\n{handover}\n\n{self.step.notice}"
        with (
            closing(Channel(self.thread, process.kit)) as channel,
            process.turn(opening, resuming, spare_disk=spare_disk) as running,
        ):
            while not running.done():
                if message := channel.receive():
                    with message.sender:
                        channel.answer(message, self._serve(workspace, process, message))
            try:
                return running.result()
            except SandboxError as error:  # as when the machine runs out of memory
                return Outcome(Ending.CANCELLED, None, str(error), "", 0)

    def _serve(self, workspace: Workspace, process: Process, message: Message) -> bytes:
        if message.kind != "model":
            result = self._command(workspace, message.kind.removeprefix("tool "), message.body)
            left = format_duration(max(round(self.thread.time_left), 1))
            return json.dumps(
                {"text": f"{result.text}\n[{left} left]", "failed": result.failed}
            ).encode()
        workspace.back_up()
        try:
            return self._model_call(message.body, process.read_log())
        except (relay.BadRequest, ModelError) as refusal:
            self._refusal = str(refusal)
            overflow = isinstance(refusal, ModelError) and refusal.kind is ErrorKind.OVERFLOW
            return relay.failure(self._refusal, overflow=overflow)

    def _model_call(self, body: bytes, log: str) -> bytes:
        asked = relay.read(body)
        request = relay.admit(asked, self.relay.model, self.relay.conversation)
        if self.step and self.step.held_back and not self.program.is_compaction(asked):
            return self._deliver(self.step)
        self._record_results(relay.outputs(request), log)
        self._check_steps()
        reply = self._summary(request) if self.program.is_compaction(asked) else self._next(request)
        self.step = steps.record_reply(self.thread.lease, self.taken + 1, reply)
        self._refusal = ""
        return self._deliver(self.step)

    def _ask(self, request: Item) -> steps.Reply:
        return self.relay.call(relay.withhold(request, self._withheld), self.taken + 1)

    def _next(self, request: Item) -> steps.Reply:
        try:
            reply = self._ask(request)
        except ModelError as error:
            if error.kind is not ErrorKind.REJECTED or not (self.step and self.step.calls):
                raise
            self._withheld |= {call.id for call in self.step.tool_calls}
            return stand_ins.stand_in(self.relay.wire, error)
        if reply.calls or reply.fault:
            return reply
        return replace(reply, notice=self._go_on(cut_off=reply.cut_off))

    def _summary(self, request: Item) -> steps.Reply:
        """Return the model's summary, or a list of the latest steps if it gives none."""
        reply = replace(self._ask(request), compaction=True)
        if not reply.fault:
            return reply
        latest = self.thread.agent.steps.reverse()[:LISTED_STEPS]
        listed = "\n".join(gist(step) for step in reversed(list(latest)))
        wire = json.dumps([self.relay.wire.assistant(listed)])
        return replace(reply, wire=wire, notice="", fault="")

    def _deliver(self, step: Step) -> bytes:
        """Answer the program with this reply. If the agent leaves first, the next worker does."""
        try:
            self.thread.wait_to_work()
        except Leaving:
            steps.record_held_back(self.thread.lease, step, held=bool(step.calls))
            raise
        steps.record_held_back(self.thread.lease, step, held=False)
        return relay.replay(step)

    def _go_on(self, *, cut_off: bool) -> str:
        if cut_off:
            notice = prompts.render("cut_off", tokens=self.relay.model.output_limit)
        else:
            notice = prompts.render("go_on", time_left=self.thread.time_left)
        if RepeatDetector.restore(self.thread.agent).needs_nudge([]):
            return f"{notice}\n{prompts.render('nudge', calls=[])}"
        return notice

    def _command(self, workspace: Workspace, name: str, arguments: bytes) -> ToolResult:
        if name not in (command["name"] for command in self.commands):
            return ToolResult(f"There is no command {name!r}.", failed=True)
        if len(arguments) > MAX_COMMAND_BYTES:
            return ToolResult(f"Not run: the limit is {MAX_COMMAND_BYTES:,} bytes.", failed=True)
        if not self.step or len(self.step.results) >= tools.MAX_CALLS:
            limit = f"Not run: each reply may be followed by {tools.MAX_CALLS} commands at most."
            return ToolResult(limit, failed=True)
        if not self.thread.may_work:  # an agent that is leaving lets the program's command go on
            self.thread.wait_to_work()
        call_id = f"{COMMAND}{self.taken}_{len(self.step.results)}"
        call = ToolCall(call_id, name, arguments.decode(errors="replace"))
        steps.insert_call(self.thread.lease, self.step, call)
        return self._run(workspace, interrupted=False)

    def _finish_command(self, workspace: Workspace) -> None:
        """Run again the command that an earlier worker had begun, which makes no twin."""
        if (waiting := self._waiting()) and waiting[0].id.startswith(COMMAND):
            self.thread.wait_to_work()
            self._run(workspace, interrupted=True)

    def _run(self, workspace: Workspace, *, interrupted: bool) -> ToolResult:
        assert self.step
        result = tools.run(workspace, self.step, len(self.step.results), interrupted=interrupted)
        steps.record_result(self.thread.lease, self.step, result)
        if "submission" in result.data:
            self.best.refresh()
        return result

    def _waiting(self) -> list[ToolCall]:
        return self.step.tool_calls[len(self.step.results) :] if self.step else []

    def _record_results(self, outputs: Mapping[str, str], log: str) -> None:
        for call in self._waiting():
            assert self.step
            steps.record_held_back(self.thread.lease, self.step, held=False)
            output = outputs.get(call.id)
            result = NO_RESULT if output is None else self.program.result(output, log)
            text = shorten(result.text, MAX_RESULT)
            result = replace(result, text=text, time_left=self.thread.time_left)
            steps.record_result(self.thread.lease, self.step, result)

    def _check_steps(self) -> None:
        if self.thread.max_steps and self.taken >= self.thread.max_steps:
            raise AgentEnds(AgentStop.MAX_STEPS)


def _withheld_calls(agent: Agent) -> set[str]:
    """Return the ids of the calls whose results the server rejects."""
    before = agent.steps.filter(fault=ErrorKind.REJECTED).values(earlier=F("number") - 1)
    made = agent.steps.filter(number__in=before).values_list("calls", flat=True)
    return {call["id"] for calls in made for call in calls}


def _cause(outcome: Outcome) -> str:
    if outcome.ending is Ending.EXITED:
        return f"it exited with status {outcome.exit_code}"
    if outcome.ending is Ending.CANCELLED:
        return INTERRUPTED
    return f"the sandbox went over its limit on {outcome.ending}"


@contextmanager
def open_agent(program: Program, thread: AgentThread, problem: Problem) -> Iterator[CliAgent]:
    with (
        closing(relay.Relay(thread)) as model_calls,
        best_files.open_best_files(thread.lease) as best,
    ):
        yield CliAgent(program, thread, problem, model_calls, best)
