"""Something must check a timed problem's solutions, or the fastest one would skip the work."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from inputs.faults import InputError
from sandbox.cache import build_once
from sandbox.protocol import ProgressCallback
from verifiers import printed
from verifiers.blame import NoScore, blaming_the_problem
from verifiers.config import RunConfig
from verifiers.examination import Examination
from verifiers.printed import Unfit
from verifiers.problem import Problem

TRIAL_RUNS = 3

Trial = Callable[[], Unfit | None]


def checked(problem: Problem, trial: Trial, progress: ProgressCallback) -> Problem:
    """Return the prepared problem, set to compare outputs if it doesn't say and they are fit.

    `trial` does what `tried` does. If nothing checks solutions, this raises InputError.
    """
    run = _scored_by_time_alone(problem)
    if run is None or (run.same_output is None and problem.compares_output):
        return problem
    if run.same_output is False:
        require_stated_check(problem)
        return problem
    unfit = _decided(problem, trial, progress)
    if unfit is None:
        compared = problem.sources.replace(same_output=True)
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


def tried(problem: Problem, examining: AbstractContextManager[Examination]) -> Unfit | None:
    """Run the starter, and say why its output is unfit, if it is. It raises InputError."""
    assert problem.config.run
    try:
        with examining as starter, blaming_the_problem():
            return _flaw_of_output(starter, problem.config.run)
    except NoScore as failed:
        raise _refusal(f"{problem.slug} can't be timed. {failed}") from None


def require_stated_check(problem: Problem) -> None:
    """Raise InputError unless the settings check solutions. This does not run the starter."""
    run = _scored_by_time_alone(problem)
    if run is None or not is_unchecked(problem):
        return
    if run.same_output is False:
        remedy = "Remove same_output = false, so that a solution must print what the starter does"
        raise _unchecked(problem, "it does not compare outputs", remedy)
    remedy = "If it always prints the same result, set [run] same_output = true"
    raise _unchecked(problem, "its starter runs only on another machine", remedy)


def is_unchecked(problem: Problem) -> bool:
    """Return whether a solution that skips the work is valid, as the problem stands."""
    run = _scored_by_time_alone(problem)
    return run is not None and not (run.check or problem.compares_output)


def _scored_by_time_alone(problem: Problem) -> RunConfig | None:
    """Return the run's settings if only time is scored. A problem's own scorer is its check."""
    return problem.config.run if problem.config.scored_by_time else None


def _decided(problem: Problem, trial: Trial, progress: ProgressCallback) -> Unfit | None:
    """Return why the starter's output is unfit, if it is. Only a finished trial is cached."""

    def decide(folder: Path) -> None:
        progress(f"Running the starter {TRIAL_RUNS} times to see what it prints (first time only)")
        if unfit := trial():
            (folder / unfit.name).touch()

    decision = build_once(problem.folder.with_name("trial"), decide)
    return next((unfit for unfit in Unfit if (decision / unfit.name).exists()), None)


def _flaw_of_output(starter: Examination, run: RunConfig) -> Unfit | None:
    outcomes = list(starter.trials(run, TRIAL_RUNS))
    output = outcomes[0].output
    if any(each.output != output for each in outcomes):
        return Unfit.UNSTABLE
    if not output.strip():
        return Unfit.EMPTY
    if run.same_output:  # its author vouches for it
        return None
    source = f"{run.command}\n{starter.source()}"
    return printed.unfit(output, [each.seconds for each in outcomes], source)


def _unchecked(problem: Problem, reason: str, remedy: str) -> InputError:
    return _refusal(
        f"Nothing checks the solutions of {problem.slug}, so one that skips the work would win: "
        f"it has no [run] check, and {reason}. {remedy}. Or give [run] check in problem.toml: "
        "a command that fails on a wrong result."
    )


def _refusal(message: str) -> InputError:
    return InputError(message, field="problem")
