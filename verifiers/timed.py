"""What checks a timed problem's solutions. With nothing, the fastest one skips the work."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from enum import StrEnum

from verifiers.blame import NoScore, blaming_the_problem
from verifiers.config import READY_SCORER_FILE, RunConfig
from verifiers.examination import Examination
from verifiers.inputs import Fault, InputError
from verifiers.problem import Problem

TRIAL_RUNS = 3

# A rounded time can be the same in every run of the starter, and no faster solution prints it.
_A_TIME = re.compile(
    r"\d *([nuµm]?s|secs?|(milli|micro|nano)?seconds?|\w*/s(ec)?)\b"
    r"|(elapsed|took|duration|seconds|time)[^\n\d]{0,20}\d",
    re.IGNORECASE,
)


class Unfit(StrEnum):
    """Why the starter's output can't show whether a solution did the work."""

    EMPTY = "its starter prints nothing"
    UNSTABLE = "what its starter prints differs from run to run"
    TIME = "its starter seems to print a time"
    FIXED = "its starter prints only text that is in its source"


def checked(
    problem: Problem, examine: Callable[[], AbstractContextManager[Examination]]
) -> Problem:
    """The prepared problem, set to compare outputs if it doesn't say and its starter's is fit.

    `examine` gives an examination of the starter. Raises InputError if nothing checks solutions.
    """
    run = _scored_by_time_alone(problem)
    if run is None or (run.same_output is None and problem.compares_output):
        return problem
    if run.same_output is False:
        require_stated_check(problem)
        return problem
    try:
        with examine() as starter, blaming_the_problem():
            unfit = _tried(starter, run)
    except NoScore as failed:
        raise _refusal(f"{problem.slug} can't be timed. {failed}") from None
    if unfit is None:
        compared = problem.sources.but(same_output=True)
        return problem if run.same_output else replace(problem, sources=compared)
    steady = "Make the command print its result, and send timings to standard error"
    if run.same_output and unfit is Unfit.UNSTABLE:
        raise _refusal(
            f"{problem.slug} has same_output = true, but {unfit}, so no solution can be valid. "
            f"{steady}, or remove that key."
        )
    if run.check:
        return problem
    if unfit in (Unfit.TIME, Unfit.FIXED):
        steady = f"If that is really its result, set [run] same_output = true. If not: {steady}"
    raise _unchecked(problem, unfit, steady)


def require_stated_check(problem: Problem) -> None:
    """For a problem whose starter's output is not tried. Raises InputError."""
    run = _scored_by_time_alone(problem)
    if run is None or run.check or problem.compares_output:
        return
    if run.same_output is False:
        remedy = "Remove same_output = false, so that a solution must print what the starter does"
        raise _unchecked(problem, "it does not compare outputs", remedy)
    remedy = "If it always prints the same result, set [run] same_output = true"
    raise _unchecked(problem, "its starter runs only on another machine", remedy)


def _scored_by_time_alone(problem: Problem) -> RunConfig | None:
    """A scorer of the problem's own is its check."""
    run = problem.config.run
    ready = READY_SCORER_FILE in problem.config.score.command
    return run if run and run.baseline and ready else None


def _tried(starter: Examination, run: RunConfig) -> Unfit | None:
    outputs = starter.outputs(run, TRIAL_RUNS)
    first = next(outputs)
    if any(output != first for output in outputs):
        return Unfit.UNSTABLE
    lines = [line.strip() for line in first.splitlines() if line.strip()]
    if not lines:
        return Unfit.EMPTY
    if run.same_output:  # its author vouches for it
        return None
    if _A_TIME.search(first):
        return Unfit.TIME
    # A bare number may be in the source by chance, or as the answer that a test expects.
    worded = all(any(map(str.isalpha, line)) for line in lines)
    if worded and starter.source_holds([line for line in lines if line not in run.command]):
        return Unfit.FIXED
    return None


def _unchecked(problem: Problem, reason: str, remedy: str) -> InputError:
    return _refusal(
        f"Nothing checks the solutions of {problem.slug}, so one that skips the work would win: "
        f"it has no [run] check, and {reason}. {remedy}. Or give [run] check in problem.toml: "
        "a command that fails on a wrong result."
    )


def _refusal(message: str) -> InputError:
    return InputError([Fault("problem", message)])
