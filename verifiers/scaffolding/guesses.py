"""This module lists the commands that may build, test and time a project, the likeliest first."""

import re
import shlex
from dataclasses import dataclass

from verifiers.scaffolding.project import Project

MAX_SCRIPTS = 4  # that are tried as the benchmark

_PYTHON_TESTS = r"(.*/)?(test_\w+|\w+_test)\.py"
_BENCHMARK = re.compile(
    r"(.*/)?((run_)?bench[\w-]*|[\w-]+_bench(mark)?s?|(bench\w*|perf)/(?!_|conftest|test_)[\w-]+)"
    r"\.(py|sh)"
)


@dataclass(frozen=True)
class Commands:
    """These are the commands that the user gave."""

    build: str | None = None
    check: str | None = None
    command: str | None = None


@dataclass(frozen=True)
class Guesses:
    build: list[str]
    check: list[str]
    command: list[str]


def guesses_for(project: Project, given: Commands) -> Guesses:
    """Return the guesses at each step. A step that was given has only that command."""
    makefile = next(iter(project.named("GNUmakefile|[Mm]akefile")), "")
    targets = dict(re.findall(r"(?m)^([\w-]+) *:(?!=)(.*)", project.text(makefile)))
    timed = [name for name in ("bench", "benchmark", "benchmarks") if name in targets]
    # The project is not installed, so Python has to be told where its code is.
    src = with_path("src") if project.named(r"src/.*\.py") else ""

    build = ["make"] if makefile else []
    check = [f"{src}make {name}" for name in ("test", "tests", "check") if name in targets]
    if project.named(_PYTHON_TESTS):
        check.append(f"{src}python -m pytest -q")
    elif project.named(r"tests?\.py"):
        check.append(f"{src}python -m unittest")
    command = [f"{src}make {name}" for name in timed]
    if timed and not given.command and re.search(r"\.(c|cc|cpp|o)\b|\$", targets[timed[0]]):
        # That target builds a program, and does not run it.
        build, command = [f"make && make {timed[0]}"], [f"./{timed[0]}", *command]
    for script in benchmarks_among(project.files)[:MAX_SCRIPTS]:
        path = src or (with_path(".") if "/" in script and script.endswith(".py") else "")
        program = "python" if script.endswith(".py") else "bash"
        command.append(f"{path}{program} {shlex.quote(script)}")
    return Guesses(
        [given.build] if given.build else build,
        [given.check] if given.check else check,
        [given.command] if given.command else command,
    )


def benchmarks_among(files: list[str]) -> list[str]:
    """Return the scripts that are named like benchmarks, those nearest the top first."""
    return sorted(filter(_BENCHMARK.fullmatch, files), key=lambda name: (name.count("/"), name))


def with_path(folder: str) -> str:
    """Return the start of a command whose Python finds modules in that folder first."""
    return f"PYTHONPATH={folder}:$PYTHONPATH "
