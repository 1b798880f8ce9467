"""These rules say how many jobs to submit, and when. They do no input or output."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

STEADY_SECONDS = 300  # A job that has worked this long shows that jobs can work.
RETRY_SECONDS = (15, 30, 60, 120)  # after each round of failures. One more round ends the pool.
REFUSED_SECONDS = 120  # until a job that Slurm refused is offered again
MOST_ENDINGS = 10  # that are remembered


class Stage(StrEnum):
    STARTING = "starting"
    WORKING = "working"
    # The rest are final.
    IDLE = "idle"
    HANDED_OVER = "handed over"
    FAILED = "failed"


@dataclass(frozen=True)
class Note:
    """A job writes this about itself."""

    stage: Stage
    detail: str = ""
    passed_over: tuple[str, ...] = ()
    """This work waited all the while that the worker was idle, so another would not help it."""

    @property
    def final(self) -> bool:
        return self.stage not in (Stage.STARTING, Stage.WORKING)


@dataclass
class Job:
    id: int
    round: int  # Jobs that are submitted between two failures count as one try.
    working_since: float | None = None
    steady: bool = False


@dataclass
class Pool:
    wanted: int
    """This is the number of workers that was asked for, less those that have left idle."""
    jobs: list[Job] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    round: int = 0
    failures: int = 0
    not_before: float = 0
    refusal: str = ""
    endings: list[str] = field(default_factory=list)

    @property
    def given_up(self) -> bool:
        return self.failures > len(RETRY_SECONDS)

    def lacking(self, now: float) -> int:
        """Count the jobs to submit now."""
        held_back = self.given_up or now < self.not_before
        return 0 if held_back else max(self.wanted - len(self.jobs), 0)

    def submitted(self, job_id: int) -> None:
        self.jobs.append(Job(job_id, self.round))
        self.refusal = ""

    def refused(self, why: str, now: float) -> None:
        self.refusal, self.not_before = why, now + REFUSED_SECONDS

    def follow_jobs(
        self, notes: Mapping[int, Note], gone: Collection[int], now: float
    ) -> list[str]:
        """Take in the jobs' notes and which jobs Slurm has ended. Return a line for each ending."""
        ended = []
        for job in list(self.jobs):
            note = notes.get(job.id)
            if (note and note.final) or job.id in gone:
                ended.append(f"Job {job.id} {self._end(job, note, now)}")
            elif note and note.stage == Stage.WORKING:
                job.working_since = job.working_since or now
                if not job.steady and now - job.working_since >= STEADY_SECONDS:
                    job.steady = True
                    self._succeed(job)
        self.endings = [*self.endings, *ended][-MOST_ENDINGS:]
        return ended

    def follow_work(self, workers: int, waiting: Collection[str]) -> None:
        """Bring back the workers that left idle, once there is work that they have not seen."""
        self.passed_over = [each for each in self.passed_over if each in waiting]
        if set(waiting) - set(self.passed_over):
            self.wanted = workers

    def _end(self, job: Job, note: Note | None, now: float) -> str:
        self.jobs.remove(job)
        if note and note.stage in (Stage.IDLE, Stage.HANDED_OVER):
            self._succeed(job)
        elif not job.steady and job.round == self.round and not self.given_up:
            self.round += 1
            self.failures += 1
            if not self.given_up:
                self.not_before = now + RETRY_SECONDS[self.failures - 1]
        if note is None:
            return "ended before its worker could start."
        if note.stage == Stage.IDLE:
            self.wanted = max(self.wanted - 1, 0)
            self.passed_over = sorted({*self.passed_over, *note.passed_over})
        return note.detail if note.final else "was killed, or lost its node."

    def _succeed(self, job: Job) -> None:
        """A job from before the last failure says nothing of whether new jobs can work."""
        if job.round == self.round:
            self.failures = 0
