"""The recorder serves a program's calls of the model and of pat's tools, and makes steps of them.

Each model call is a step, whether the program's main conversation made it or a sub-agent. The
program runs the calls in it, and their results are read from its later requests.
"""

import json
from dataclasses import replace

from django.db import connection

from llm.apis import Item
from llm.errors import ErrorKind, ModelError
from llm.relay import answers, requests
from llm.relay.answers import Answer as Answer
from teams.actions.ledger import steps
from teams.models import Step, ToolResult
from teams.runtime import prompts, tools
from teams.runtime.agent import stand_ins
from teams.runtime.agent.context import gist
from teams.runtime.agent.step_limits import wait_for_next_step
from teams.runtime.agent.stuck import WAITING_SECONDS, RepeatDetector
from teams.runtime.agent.thread import Leaving
from teams.runtime.harnesses.cli.activity import Activity
from teams.runtime.harnesses.cli.asides import Conversations, Place
from teams.runtime.harnesses.cli.brakes import Brakes
from teams.runtime.harnesses.cli.open_calls import OpenCalls
from teams.runtime.harnesses.cli.program import Program
from teams.runtime.harnesses.cli.relay import Relay
from teams.runtime.workspaces.best_files import BestFiles
from teams.runtime.workspaces.workspace import Workspace

MAX_COMMAND_BYTES = 1_000_000
LISTED_STEPS = 20  # in the place of a summary that did not come
INTERRUPT_AFTER = 6  # repeats in a row, as a program can be told only between its turns


class Recorder:
    """Only the agent's own thread may use it. Any method may raise AgentEnds or Leaving."""

    def __init__(
        self, program: Program, workspace: Workspace, model_calls: Relay, best: BestFiles
    ) -> None:
        self.program = program
        self.workspace = workspace
        self.thread = workspace.thread
        self.relay = model_calls
        agent = self.thread.agent
        self._offered = {tool.name for tool in tools.offered_to_a_program(agent)}
        self._conversations = Conversations(agent)
        self._open = OpenCalls(workspace, best, program)
        self._brakes = Brakes(self.thread)
        self._told = False  # of its repeats, by the message that began this turn
        self._last_summary = 0  # the number of its step
        self._before_turn: Step | None = None
        main = agent.main_steps.last()
        self.step = main and self._open.steps.get(main.number, main)
        """This is the last step of the main conversation."""
        self.taken = agent.steps.count()
        self.refusal = ""  # of this turn's last model call

    @property
    def waits_for_tool(self) -> bool:
        """Tell whether the program was given a call whose result has not come."""
        return any(not step.held_back for step in self._open.steps.values())

    def begin_turn(self, *, restarted: bool) -> None:
        """Close the calls that the last turn left open, and end an agent that has no step left.

        Unless the program is restarted, its sub-agents may still be at work in the background.
        """
        self.refusal = ""
        self._told = self._open.repeats.repeats == INTERRUPT_AFTER
        if restarted or self.step is self._before_turn:
            self._conversations.expect_main()
        self._before_turn = self.step
        self._open.close(
            lambda step: (
                not step.held_back
                and (restarted or not step.aside or step.number < self._last_summary)
            )
        )
        if not (self.step and self.step.held_back):
            wait_for_next_step(self.thread, self.taken)

    def model_call(self, path: str, body: bytes, activity: Activity) -> Answer:
        """Answer a request to the relay, such as one to `/v1/responses`.

        The program's activity says which of its calls have failed, as not every wire can.
        """
        stream = False
        try:
            if answer := self.relay.local_answer(path, body):
                self._brakes.wasted(body)
                return answer
            self._brakes.check_new(body)
            asked = self.relay.read(body)
            stream = asked.get("stream") is True
            step = self._step_for(asked, activity)
        except (requests.BadRequest, ModelError) as refusal:
            self.refusal = str(refusal)
            self._brakes.refused(body, self.refusal)
            if isinstance(refusal, ModelError) and refusal.kind is ErrorKind.OVERFLOW:
                return self.relay.wire.overflow(stream=stream)
            return answers.error(self.refusal)
        self.refusal = ""
        self._brakes.answered(body)
        self._wait_to_deliver(step)
        return self.relay.replay(step, stream=stream)

    def open_step(self, said: str) -> None:
        """Record a step with no model call, for a program that makes none."""
        wait_for_next_step(self.thread, self.taken)
        self.workspace.back_up()
        self._add_step(steps.Reply(text=said))

    def tool(self, name: str, arguments: bytes) -> ToolResult:
        """Run one of pat's tools that came over MCP. The arguments are a JSON object."""
        return self._use(name, arguments, by_model=True)

    def command(self, name: str, arguments: bytes) -> ToolResult:
        """Run one of pat's tools that came from the shell, as one more call of its step."""
        return self._use(name, arguments, by_model=False)

    def finish_command(self) -> None:
        """Run again the tool of pat's that an earlier worker had begun, which makes no twin."""
        self._open.run_again()

    def _step_for(self, asked: Item, activity: Activity) -> Step:
        wire, conversations = self.relay.wire, self._conversations
        request = wire.admit(asked)
        outputs, offered = wire.outputs(request), wire.tool_names(request)
        follows, compaction = conversations.followed(outputs), self.program.is_compaction(asked)
        aside = conversations.aside_of(
            follows, wire.instructions(request), offered, compaction=compaction
        )
        if self.step and self.step.held_back and not aside:
            if not compaction and conversations.led_to(self.step, follows):
                return self.step
            self._open.close(lambda step: step.held_back)
        retold = compaction and not aside
        over = [each.call.id for each in self._open if retold or each.call.id in outputs]
        connection.close()  # back to the pool
        self._open.hear(activity.take_ends(over, self.thread.check))
        self._open.record(outputs)
        if compaction:  # It may retell the last results in words, and never send them again.
            self._open.record_heard()
            self._last_summary = self.taken + 1
        self.workspace.back_up()
        wait_for_next_step(self.thread, self.taken)
        self._check_repeats(follows)
        wire.restore(request, conversations.replies(outputs))
        wire.withhold(request, conversations.withheld)
        reply = self._summary(request) if compaction else self._next(request, follows, aside)
        return self._add_step(replace(reply, aside=aside, notice="" if aside else reply.notice))

    def _add_step(self, reply: steps.Reply) -> Step:
        step = steps.record_reply(self.thread.lease, self.taken + 1, reply)
        self.taken = step.number
        self.step = self.step if step.aside else step
        self._conversations.add(step)
        self._open.add(step)
        return step

    def _ask(self, request: Item) -> steps.Reply:
        return self.relay.call(request, self.taken + 1, self._conversations.places)

    def _next(self, request: Item, follows: Place | None, aside: str) -> steps.Reply:
        try:
            reply = self._ask(request)
        except ModelError as error:
            if error.kind is not ErrorKind.REJECTED or not self._withhold(follows):
                raise
            return stand_ins.stand_in(self.relay.wire.upstream, error)
        if reply.calls or reply.fault or aside:
            return reply
        return replace(reply, notice=self._go_on(cut_off=reply.cut_off))

    def _withhold(self, blamed: Place | None) -> bool:
        """Leave a step's results out from now on, unless the server has taken them before."""
        withheld = self._conversations.withheld
        if not blamed or withheld.issuperset(blamed.call_ids):
            return False
        if not blamed.aside and not (self.step and self.step.number == blamed.step_number):
            return False
        withheld.update(blamed.call_ids)
        return True

    def _summary(self, request: Item) -> steps.Reply:
        """Return the model's summary, or a list of the latest steps if it gives none."""
        reply = replace(self._ask(request), compaction=True)
        if not reply.fault:
            return reply
        latest = self.thread.agent.steps.reverse()[:LISTED_STEPS]
        listed = "\n".join(gist(step) for step in reversed(list(latest)))
        wire = json.dumps([self.relay.wire.upstream.assistant(listed)])
        return replace(reply, wire=wire, notice="", fault="")

    def _wait_to_deliver(self, step: Step) -> None:
        """Wait until the program may have this reply, or hold it back if the agent leaves."""
        try:
            self.thread.wait_to_work()
        except Leaving:
            held = bool(step.calls) and not step.aside  # no sub-agent outlives its program
            steps.record_held_back(self.thread.lease, step, held=held)
            raise
        steps.record_held_back(self.thread.lease, step, held=False)

    def _go_on(self, *, cut_off: bool) -> str:
        if cut_off:
            notice = prompts.render("cut_off", tokens=self.relay.model.output_limit)
        else:
            notice = prompts.render("go_on", time_left=self.thread.time_left)
        if RepeatDetector.restore(self.thread.agent).needs_nudge([]):
            return f"{notice}\n{prompts.render('nudge', calls=[])}"
        return notice

    def _use(self, name: str, arguments: bytes, *, by_model: bool) -> ToolResult:
        if name not in self._offered:
            return self._not_run(f"There is no command {name!r}.", arguments)
        if len(arguments) > MAX_COMMAND_BYTES:
            return self._not_run(f"Not run: the limit is {MAX_COMMAND_BYTES:,} bytes.", arguments)
        if not self.thread.may_work:  # an agent that is leaving lets the program's command go on
            self.thread.wait_to_work()
        written = arguments.decode(errors="replace")
        if by_model and (asked := self._open.asking_for(name, written)):
            return self._open.run(asked, name, written)
        step = self._open.running(name) or self.step
        if not step or len(step.results) >= tools.MAX_CALLS:
            limit = f"Not run: each reply may be followed by {tools.MAX_CALLS} commands at most."
            return self._not_run(limit, arguments)
        return self._open.run_added(step, name, written)

    def _not_run(self, why: str, arguments: bytes) -> ToolResult:
        self._brakes.wasted(arguments)
        return ToolResult(why, failed=True)

    def _check_repeats(self, follows: Place | None) -> None:
        """Slow down a program that goes around in circles, break off its turn, and then end it."""
        repeats = self._open.repeats
        repeats.check()
        self.thread.sleep(repeats.pause)
        if repeats.repeats != INTERRUPT_AFTER:
            self._told = False
        elif follows and not self._told:
            calls = self.thread.agent.steps.get(number=follows.step_number).tool_calls
            nudge = prompts.render("nudge", calls=calls, wait=3 * WAITING_SECONDS)
            if self.step and not follows.aside:
                steps.record_notice(self.thread.lease, self.step, nudge)
            raise requests.BadRequest(nudge)
