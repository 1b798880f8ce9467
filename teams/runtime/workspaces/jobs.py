"""A job is a command that runs on while its agent does other things.

Jobs last only as long as the agent's lease. Each change of a job's state is stored with the next
tool result, which is how a later lease goes on counting, and learns which jobs were lost.
"""

import logging
import threading
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace

from inputs.quantities import format_duration
from inputs.text import storable_text
from sandbox.allowances import Allowance
from sandbox.output import Excerpt
from sandbox.protocol import Command, Ending, Outcome
from teams.models import Agent, ToolResult
from teams.runtime.agent.thread import AgentThread
from teams.runtime.judge import local_judge
from teams.runtime.workspaces.logs import Log, Logs
from teams.runtime.workspaces.outcomes import why_killed

logger = logging.getLogger(__name__)

MAX_RUNNING = 8
MAX_LABEL = 60
LOST = "was lost when you were restarted, and may not have finished"


@dataclass(frozen=True)
class JobState:
    number: int
    label: str  # the start of its command
    ending: str = ""  # follows "Job 1" in a sentence; empty until it has ended
    failed: bool = False


class Job:
    """The agent's thread reads a job, while a thread of its own runs it."""

    def __init__(self, state: JobState, log: Log, resources: Collection[str] = ()) -> None:
        self.state = state
        self.log = log
        self.resources = resources
        self.began: float | None = None  # on the team's clock, once it has its resources
        self.cancel = threading.Event()
        self._unread: Excerpt | None = None
        self._lock = threading.Lock()

    def add_output(self, chunk: bytes, limit: int) -> None:
        with self._lock:
            self.log.add(chunk)
            self._unread = self._unread or Excerpt(limit)
            self._unread.add(chunk)

    def take_output(self) -> Excerpt:
        """Return what it has printed since the last call."""
        with self._lock:
            unread, self._unread = self._unread, None
        return unread or Excerpt(0)


class Jobs:
    def __init__(self, thread: AgentThread, logs: Logs) -> None:
        self.allowance = Allowance()
        """The agent's jobs and its other commands all have a share of this."""
        self._thread = thread
        self._logs = logs
        self._threads = ThreadPoolExecutor(MAX_RUNNING, "job")
        recorded = _recorded(thread.agent)
        self.lost = [replace(s, ending=LOST, failed=True) for s in recorded if not s.ending]
        """The record has these as running, so an earlier lease ended with them."""
        self._jobs = {s.number: Job(s, self._log(s.number)) for s in (*recorded, *self.lost)}
        # This holds what the record says of each job whose end is not in it yet.
        self._unsettled: dict[int, JobState | None] = dict.fromkeys(s.number for s in self.lost)
        thread.has_jobs = lambda: bool(self.running())

    @property
    def last_number(self) -> int:
        return len(self._jobs)

    def get(self, number: int) -> Job | None:
        return self._jobs.get(number)

    def running(self) -> list[Job]:
        """Return the jobs that have not ended, with any that waits for a resource."""
        numbers = list(self._unsettled)  # a copy, as the heartbeat asks too
        return [self._jobs[n] for n in numbers if not self._jobs[n].state.ending]

    def start(self, command: Command, resources: Collection[str]) -> Job:
        """Start the next job. Fewer than MAX_RUNNING must be running."""
        number = self.last_number + 1
        words = " ".join(storable_text(command.script[: 10 * MAX_LABEL]).split())
        label = words if len(words) <= MAX_LABEL else f"{words[: MAX_LABEL - 1]}…"
        job = self._jobs[number] = Job(JobState(number, label), self._log(number), resources)
        self._unsettled[number] = None
        job.log.begin()
        self._threads.submit(self._run, job, command, among_jobs=len(self.running()) > 1)
        return job

    def close(self) -> None:
        """End every job, and wait until their processes are gone."""
        for job in self.running():
            job.cancel.set()
        self._threads.shutdown()

    def with_news(self, result: ToolResult) -> ToolResult:
        """Add the changes of state to a result that will be recorded, and tell of each end."""
        changed, lines = [], [result.text]
        for number, recorded in list(self._unsettled.items()):
            if (state := self._jobs[number].state) == recorded:
                continue
            changed.append(asdict(state))
            self._unsettled[number] = state
            if state.ending:
                del self._unsettled[number]
                told = result.data.get("job") == number and not result.data.get("running")
                if not told and state.ending != LOST:  # a notice has named the lost ones
                    lines.append(f"[Job {number} {state.ending}. job({number}) gives its output]")
        if not changed:
            return result
        return replace(result, text="\n".join(lines), data=result.data | {"jobs": changed})

    def _log(self, number: int) -> Log:
        return Log(self._logs, f"job-{number}")

    def _run(self, job: Job, command: Command, *, among_jobs: bool) -> None:
        thread, judge = self._thread, local_judge()
        command = replace(
            command,
            on_output=lambda chunk: job.add_output(chunk, command.limits.output),
            # A frozen job would keep its resources from other runs for the whole pause.
            is_paused=None if job.resources else lambda: thread.on_hold,
        )
        try:
            with (
                self._logs.writing(job.log),
                judge.resources.hold(job.resources, job.cancel) as held,
            ):
                job.began = thread.clock
                outcome = judge.sandbox.run(replace(command, held=held), job.cancel)
        except Exception as error:  # whatever it is, the agent must not wait for ever
            logger.warning("A job of agent %s failed: %s", thread.agent.pk, error)
            outcome = Outcome(Ending.CANCELLED, None, "", "", 0)
        if outcome.output and not job.log.total:  # it says why the script was not run
            job.add_output(outcome.output.encode(), command.limits.output)
        after = f"after {format_duration(outcome.seconds)}"
        if outcome.ending is Ending.EXITED:
            ending = f"ended with exit status {outcome.exit_code} {after}"
        elif job.cancel.is_set():
            ending = f"was stopped {after}"
        else:
            cause = why_killed(outcome, command.timeout, command.limits, among_jobs=among_jobs)
            ending = f"was killed {after}: {cause}"
        failed = outcome.exit_code != 0 and not job.cancel.is_set()
        job.state = replace(job.state, ending=ending, failed=failed)
        thread.wake()


def _recorded(agent: Agent) -> list[JobState]:
    """Return the last state that the agent's record has of each of its jobs."""
    if not agent.step_count:
        return []
    states: dict[int, JobState] = {}
    steps = agent.steps.filter(results__contains=[{"data": {"jobs": []}}])
    for results in steps.values_list("results", flat=True).iterator(chunk_size=50):
        for result in results:
            states |= {job["number"]: JobState(**job) for job in result["data"].get("jobs", ())}
    return list(states.values())
