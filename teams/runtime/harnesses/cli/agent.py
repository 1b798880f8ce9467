"""A program drives this agent. pat prompts it whenever it stops, and restarts it if it fails."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from django.conf import settings

from inputs.text import storable_text
from teams.actions.ledger import steps
from teams.actions.lifecycle.leases import LeaseLost
from teams.models import Agent, AgentStop
from teams.runtime import prompts, tools
from teams.runtime.agent import compaction, stand_ins
from teams.runtime.agent.stuck import RepeatDetector
from teams.runtime.agent.thread import AgentEnds, AgentThread
from teams.runtime.harnesses.cli import relay
from teams.runtime.harnesses.cli.faults import INTERRUPTED, Fault, TimedOut
from teams.runtime.harnesses.cli.process import Process
from teams.runtime.harnesses.cli.program import Program
from teams.runtime.harnesses.cli.recap import recap
from teams.runtime.harnesses.cli.recorder import Recorder
from teams.runtime.harnesses.cli.service import Service
from teams.runtime.topologies import orchestrated
from teams.runtime.workspaces import best_files
from teams.runtime.workspaces.workspace import Workspace
from verifiers.problem import Problem

# Starts in a row with no step: before the conversation is given up, and before the agent is.
FORGET_AFTER = 3
END_AFTER = 5
RESTARTED = "You were restarted"  # begins that notice

_installing = ThreadPoolExecutor(8)


class CliAgent:
    def __init__(
        self,
        program: Program,
        thread: AgentThread,
        problem: Problem,
        model_calls: relay.Relay,
        best: best_files.BestFiles,
    ) -> None:
        # The SDK is slow to import. Here it costs no other process anything, and no team's clock.
        from teams.runtime.harnesses.cli import session

        agent = thread.agent
        self.program = program
        self.thread = thread
        self.relay = model_calls
        self.best = best
        self.commands = tools.definitions(agent, tools.offered_to_a_program(agent))
        self.prompt = prompts.of(agent, problem, prompts.render("commands", commands=self.commands))
        installed = thread.result(_installing.submit(program.install, settings.PAT_CACHE_DIR))
        self.mounts: Mapping[str, Path] = {best_files.MOUNT: best.folder, **installed}
        self._start = session.start

    def work(self, workspace: Workspace) -> NoReturn:
        """Keep the program working, until AgentEnds or LeaseLost is raised."""
        # Made only now, as the last step holds what the agent must be told of its workspace.
        recorder = Recorder(self.program, workspace, self.relay, self.best)
        process = Process(workspace, self.program, self.relay.model, self.commands)
        try:
            self._keep_working(process, Service(recorder, process.conversation))
        except (AgentEnds, LeaseLost) as why:
            if not isinstance(why, AgentEnds) or why.reason in Agent.LIMITS:  # so it may go on
                with suppress(LeaseLost):  # it holds if the worker is only stopping
                    process.conversation.keep_whole()
            raise

    def _keep_working(self, process: Process, service: Service) -> NoReturn:
        recorder = service.recorder
        recorder.finish_command()
        cause, barren = INTERRUPTED, 0
        while True:
            message = self._next_message(recorder, restarted=cause)
            if not recorder.step or barren == FORGET_AFTER:
                process.conversation.forget()
            before = recorder.taken
            try:
                self._live(process, service, message, spare_disk=barren > 0)
            except Fault as fault:
                self.thread.leave_if_evicted()
                cause = recorder.refusal or fault.cause
                barren = barren + 1 if recorder.taken == before else 0
                # More tries at a first step would use up the time limit, and hide the cause.
                lasting = fault.lasting or (isinstance(fault, TimedOut) and not recorder.taken)
                if lasting or barren >= END_AFTER:
                    how = "can't be used" if lasting else f"ended {barren} times with no step"
                    detail = f"{self.program.name} {how}: {cause.rstrip('.')}.{fault.printed}"
                    raise AgentEnds(AgentStop.ERROR, storable_text(detail)) from None
            self.thread.sleep(barren)

    def _live(
        self, process: Process, service: Service, message: str, *, spare_disk: bool
    ) -> NoReturn:
        """Start the program, and prompt it turn after turn. A turn with no step is a Fault."""
        recorder = service.recorder
        with self._start(process, service, spare_disk=spare_disk) as session:
            known = process.conversation.known_steps
            if not session.open():
                message, known = self._opening(recorder), 0
            message = f"{message}\n\n{recap(self.thread.agent, known)}".strip()
            while True:
                before = recorder.taken
                error = session.turn(message)
                if not error:
                    service.end_turn(idle=recorder.taken == before)
                if recorder.taken == before:
                    raise Fault(f"its turn failed: {error}" if error else "its turn did nothing")
                message = self._next_message(recorder)

    def _opening(self, recorder: Recorder) -> str:
        opening = self.prompt + orchestrated.briefing(self.thread)
        if not recorder.step:
            return opening
        handover = compaction.handover_text(recorder.workspace, self.best, summary="")
        return f"{opening}\n\n{handover}\n\n{recorder.step.notice}"  # which tells of lost files

    def _next_message(self, recorder: Recorder, restarted: str = "") -> str:
        """Wait until a turn may begin, and return what the program is told as it goes on.

        `restarted` is the cause, if it begins with a new start. A stuck agent raises AgentEnds.
        """
        recorder.begin_turn(restarted=bool(restarted))
        self.thread.wait_to_work()
        if not (step := recorder.step):
            return ""
        stand_ins.wait_after(self.thread, step)
        if not (restarted and step.calls):
            detector = RepeatDetector.restore(self.thread.agent)
            detector.check()
            self.thread.sleep(detector.pause)
        left = self.thread.time_left
        if restarted and RESTARTED not in step.notice:
            news = prompts.render("restarted", cause=restarted, time_left=left)
            steps.record_notice(self.thread.lease, step, f"{step.notice}\n{news}".strip())
        elif not step.notice:
            news = prompts.render("turn_ended", time_left=left)
            steps.record_notice(self.thread.lease, step, news)
        return step.notice + orchestrated.reminder(self.thread)


@contextmanager
def open_agent(program: Program, thread: AgentThread, problem: Problem) -> Iterator[CliAgent]:
    with (
        closing(relay.Relay(thread)) as model_calls,
        best_files.open_best_files(thread.lease) as best,
    ):
        yield CliAgent(program, thread, problem, model_calls, best)
