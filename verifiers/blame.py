"""This module decides who is to blame when a command fails, and what to say about it."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from inputs.quantities import format_duration
from sandbox.files import FilesError
from sandbox.protocol import Command, Ending, Limits, Outcome
from verifiers.problem import Problem
from verifiers.scorer_output import read_verdict
from verifiers.timings import Stalled, TooNoisy
from verifiers.verdict import Judgement, Verdict

SOLUTION = "The solution"
# An error's feedback starts with the first text if the scorer failed, and ends with the second if
# it fails on the starter too. Stored errors are told from the machine's by these alone.
SCORER_FAILED = "The scorer "
BLAMES_PROBLEM = "It fails on the starter, so the fault is the problem's."
BLAMES_SOLUTION = (
    "The scorer failed on this solution, and not on the starter. Its output is withheld, as it "
    "could quote hidden data. Check that the solution has the form that the statement asks for."
)
TOO_NOISY = "The timing was too noisy for a score, through no fault of the solution."

# A file operation that fails in one of these ways is this machine's fault, not the candidate's.
_MACHINE_ERRNOS = frozenset(
    {errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS, errno.EMFILE, errno.ENFILE, errno.ENOMEM}
)
_REMEDIES = {
    "ModuleNotFoundError": "Add the missing package to [environment] pip in problem.toml.",
    "command not found": "Add the missing program to [environment] conda in problem.toml.",
    "its memory limit": "Raise [limits] memory in problem.toml.",
}
# These are the sandbox's words, Python's and NumPy's, C++'s, the C library's, and the statuses of a
# process that the kernel has killed.
_NO_MEMORY = re.compile(
    r"went over its memory limit|MemoryError\b|std::bad_alloc|Cannot allocate memory"
    r"|with status (-9|137)\b|Signals\.SIGKILL"
)


class NoScore(Exception):
    """Judging ended before the scorer gave a verdict."""

    def __init__(self, verdict: Verdict, feedback: str, withheld: str = "") -> None:
        super().__init__(feedback)
        self.verdict = verdict
        self.withheld = withheld


class CommandFailed(Exception):
    """One of the candidate's commands failed. The message quotes all that it printed."""

    def __init__(self, subject: str, command: Command, outcome: Outcome) -> None:
        self.subject, self.command, self.outcome = subject, command, outcome
        self.printed = outcome.output + outcome.errors
        cause = failure(outcome, command.limits, command.timeout)
        super().__init__(f"{subject} {cause}.\n{self.printed}".strip())


@contextmanager
def blaming_the_candidate(instead: str = "") -> Iterator[None]:
    """Turn a FilesError into an invalid verdict, unless the machine caused it.

    If `instead` is given, the agent is told that, and the error's own words are withheld.
    """
    try:
        yield
    except FilesError as error:
        if getattr(error.__cause__, "errno", None) in _MACHINE_ERRNOS:
            raise
        raise NoScore(Verdict.INVALID, instead or str(error), instead and str(error)) from error


@contextmanager
def blaming_the_problem() -> Iterator[None]:
    try:
        yield
    except (CommandFailed, NoScore) as failed:
        raise NoScore(Verdict.ERROR, with_remedy(f"The starter failed. {failed}")) from failed


@contextmanager
def blaming_the_timing() -> Iterator[None]:
    try:
        yield
    except TooNoisy as noise:
        remedy = "Try again when the machine is less busy, steady the benchmark, or raise that key."
        raise NoScore(Verdict.ERROR, f"{TOO_NOISY} {noise} {remedy}") from noise
    except Stalled as stall:
        raise NoScore(Verdict.INVALID, f"{SOLUTION} is too slow to be timed. {stall}") from stall


def require_success(outcome: Outcome, command: Command, subject: str = SOLUTION) -> None:
    if outcome.exit_code != 0:
        raise CommandFailed(subject, command, outcome)


def scorers_verdict(outcome: Outcome, problem: Problem) -> Judgement:
    judgement = read_verdict(outcome.output)
    # Many scripts exit with 1 after they reject a solution.
    rejected = judgement.verdict is Verdict.INVALID and outcome.ending is Ending.EXITED
    if outcome.exit_code != 0 and not rejected:
        cause = failure(outcome, problem.limits, problem.config.score.timeout)
        judgement = Judgement(Verdict.ERROR, feedback=f"{SCORER_FAILED}{cause}.")
    if judgement.verdict is Verdict.ERROR:
        return replace(judgement, feedback=with_remedy(f"{judgement.feedback}\n{outcome.errors}"))
    return judgement


def is_scorers_error(verdict: str, feedback: str) -> bool:
    """Return whether the scorer ran and gave no verdict, whoever is to blame."""
    return verdict == Verdict.ERROR and feedback.startswith(SCORER_FAILED)


def is_scorers_crash(verdict: str, feedback: str) -> bool:
    """Return whether the scorer failed on a solution, and is not known to fail on the starter."""
    return is_scorers_error(verdict, feedback) and not feedback.endswith(BLAMES_PROBLEM)


def out_of_memory(problem: Problem, printed: str) -> str:
    """Return what to tell a solution that used up the memory of the scorer that ran it, or ""."""
    if not (problem.config.exposed_scorer and _NO_MEMORY.search(printed)):
        return ""
    return f"{SOLUTION} ran out of its {problem.limits.memory / 1e6:,g} MB of memory"


def with_remedy(text: str) -> str:
    """Add the remedy for a missing package or program, which is for the problem's author."""
    return "\n".join([text.strip(), *(fix for sign, fix in _REMEDIES.items() if sign in text)])


def failure(outcome: Outcome, limits: Limits, timeout: float) -> str:
    return {
        Ending.EXITED: f"exited with status {outcome.exit_code}",
        Ending.TIMEOUT: f"ran past its time limit of {format_duration(timeout)}",
        Ending.MEMORY: f"went over its memory limit of {limits.memory / 1e6:,g} MB",
        Ending.DISK: f"went over its disk limit of {limits.disk / 1e6:,g} MB",
        Ending.PROCESSES: f"went over its limit of {limits.processes} processes",
        Ending.OUTPUT: "printed too much",
    }[outcome.ending]
