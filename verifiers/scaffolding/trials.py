"""This module tries guessed commands in the sandbox, just as the judge would run them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sandbox.protocol import Command, Outcome, ProgressCallback
from verifiers.blame import CommandFailed, failure, require_success
from verifiers.examination import Examination
from verifiers.scaffolding.guesses import Guesses
from verifiers.timed import TRIAL_RUNS
from verifiers.timings import LONGEST_SECONDS

QUOTED_LINES = 8

_BUILDS_NOTHING = "It builds nothing."
# A Makefile's first target often prints help, which succeeds.
_MUST_BUILD = f"""files() {{{{ find . -type f -not -path '*/.*' | wc -l; }}}}
before=$(files)
({{}}) || exit
[ "$(files)" -gt "$before" ] || {{{{ echo {_BUILDS_NOTHING}; exit 1; }}}}"""
_LACKS_A_PROGRAM = re.compile(
    r".*(: (command )?not found|^make.*: No such file or directory)$", re.M
)


@dataclass(frozen=True)
class Choice:
    """This is the command for a step. If none worked, it is the most promising one."""

    command: str
    failure: str = ""
    seconds: float = 0.0


def chosen(
    starter: Examination, guesses: Guesses, progress: ProgressCallback, *, build_given: bool
) -> dict[str, Choice]:
    """Return a choice for each step that has one, by its key in [run].

    A guessed build that makes no file is dropped.
    """
    assert starter.problem.config.run
    unbuilt = starter.problem.config.run.model_copy(update={"build": None})
    built: Command | None = None

    def build(guess: str) -> Outcome:
        nonlocal built
        fresh = starter.built(unbuilt)
        script = guess if build_given else _MUST_BUILD.format(guess)
        outcome = starter.run(building := replace(fresh, script=script))
        require_success(outcome, building)
        built = fresh
        return outcome

    choice = _first_that_works("build", guesses.build, build, progress)
    ready = built or starter.built(unbuilt)

    def check(guess: str) -> Outcome:
        return starter.trial(replace(ready, script=guess))

    def benchmark(guess: str) -> Outcome:
        """Run a short one several times, as some fail now and then by their own clock."""
        first = check(guess)
        more = [check(guess) for _ in range(1, TRIAL_RUNS) if first.seconds <= LONGEST_SECONDS]
        return min([first, *more], key=lambda outcome: outcome.seconds)

    choices = {
        "build": choice,
        "check": _first_that_works("check", guesses.check, check, progress),
        "command": _first_that_works("command", guesses.command, benchmark, progress),
    }
    return {step: each for step, each in choices.items() if each}


def _first_that_works(
    step: str, guesses: Sequence[str], run: Callable[[str], Outcome], progress: ProgressCallback
) -> Choice | None:
    failures = []
    for guess in guesses:
        progress(f"Trying {step} = {guess}")
        try:
            seconds = run(guess).seconds
        except CommandFailed as failed:
            if failed.printed.strip().endswith(_BUILDS_NOTHING):
                progress(f"  {_BUILDS_NOTHING}")
                continue
            cause = f"It {failure(failed.outcome, failed.command.limits, failed.command.timeout)}"
            lines = failed.printed.replace("\b", "").strip().splitlines()[-QUOTED_LINES:]
            lacking = _LACKS_A_PROGRAM.search(failed.printed)
            progress(f"  {cause}: {(lacking[0] if lacking else ''.join(lines[-1:]))[:200]}")
            quoted = "".join(f"\n    {line[:200]}" for line in lines)
            failures.append((bool(lacking), Choice(guess, f"{cause}.{quoted}")))
        else:
            progress(f"  It works, in {seconds:.2g} s.")
            return Choice(guess, seconds=seconds)
    return min(failures, key=lambda each: each[0])[1] if failures else None
