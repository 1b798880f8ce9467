"""A draft is a repository's new problem folder, with what its author still has to do."""

import json
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from inputs.faults import InputError, some_of
from sandbox.files import File, Files, matches, place
from sandbox.protocol import ProgressCallback, SandboxError, silent
from verifiers import commits, preparing, secret_files
from verifiers.blame import CommandFailed, NoScore, with_remedy
from verifiers.config import BASELINE_RUNS, MAX_ERROR
from verifiers.judge import Judge
from verifiers.problem import COMMANDS, CONFIG_FILE, load
from verifiers.scaffolding import trials
from verifiers.scaffolding.dependencies import Dependencies, needed_by
from verifiers.scaffolding.guesses import (
    Commands,
    Guesses,
    benchmarks_among,
    guesses_for,
    with_path,
)
from verifiers.scaffolding.project import Project
from verifiers.scaffolding.trials import Choice
from verifiers.timings import LONGEST_SECONDS, SHORTEST_SECONDS

MOST_NAMED = 5

# These files decide whether the code is right or fast, or could replace the ones that do.
_USUALLY_PROTECTED = ("test*", "bench*", "**/test_*.py", "**/*_test.*", "**/conftest.py")
_BUILD_FILES = ("Makefile", "makefile", "GNUmakefile", "CMakeLists.txt", "check")
_PYTEST_FILES = ("*pytest*", "tox.ini", "setup.cfg", "pyproject.toml")
_LOADED_FIRST = ("**/sitecustomize*", "src/pytest", "src/pytest.py")
_COMPILED = r".*\.(c|cc|cpp|cxx|rs|go|pyx|f90)"
_STATEMENT = f"""\
Make this repository's benchmark **as fast as you can**, without changing what it does
or the results that it prints.

{COMMANDS}

The score is the speed-up over the code that you start with, which is timed in turns with yours.
"""


@dataclass(frozen=True)
class Draft:
    files: Files
    notes: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)


def from_repository(
    project: Project,
    given: Commands,
    protect: Sequence[str],
    open_judge: Callable[[], Judge],
    progress: ProgressCallback = silent,
) -> Draft:
    """Draft the project's problem, with the first guess at each command that works in the sandbox.

    A command that was given is tried too, and is always kept. It raises InputError.
    """
    guesses, hints = guesses_for(project, given), _hints_to_commit(project, given)
    if not guesses.command:
        wanted = 'is required: what to time, such as "./bench". The commit has no benchmark.'
        raise InputError("\n".join([wanted, *hints]), field="--command")
    needs = needed_by(project, [*guesses.build, *guesses.check, *guesses.command])
    choices = {step: Choice(each[0]) for step, each in asdict(guesses).items() if each}
    try:
        first = _files(project, choices, needs, _protected(project, protect))
        choices = _tried(first, guesses, given, open_judge(), progress)
    except (SandboxError, NoScore, CommandFailed) as error:
        left = [f"The commands are guesses, which could not be tried. {error}"]
    else:
        build, needs_one = choices.get("build"), given.build or project.named(_COMPILED)
        if build and build.failure and not needs_one:
            del choices["build"]
        left = _left_to_do(project, choices)
    present = [*project.files, *project.uncommitted]
    timed = commits.named_by([choices["command"].command], benchmarks_among(present))
    protected = _protected(project, [*protect, *timed])
    left += _unprotected(choices, present, protected)
    files = _files(project, choices, needs, protected)
    return Draft(files, _notes(project, choices, needs, timed), [*hints, *needs.left, *left])


def _hints_to_commit(project: Project, given: Commands) -> list[str]:
    named = commits.named_by(asdict(given).values(), project.uncommitted)
    likely = [] if given.command else benchmarks_among(project.uncommitted)[:MOST_NAMED]
    return commits.hints_to_commit(dict.fromkeys([*named, *likely]), project.ref)


def _unprotected(
    choices: Mapping[str, Choice], files: Sequence[str], protected: Sequence[str]
) -> list[str]:
    """Only the user can tell a script that measures the code from one that is the code."""
    judging = [choice.command for step, choice in choices.items() if step != "build"]
    return [
        f"protected: the judge uses {name}, which agents may change. "
        "Add it, unless it is the code to be made faster."
        for name in commits.named_by(judging, files)
        if not matches(name, protected)
    ]


def _tried(
    files: Files, guesses: Guesses, given: Commands, judge: Judge, progress: ProgressCallback
) -> dict[str, Choice]:
    with tempfile.TemporaryDirectory() as scratch:
        place(folder := Path(scratch, "draft"), files)
        problem = preparing.prepared(load(folder), judge.run_prepare, judge.cache_dir, silent)
    problem.environment(judge.cache_dir, progress)
    with judge.examining(problem, problem.starter_solution(), progress=progress) as starter:
        return trials.chosen(starter, guesses, progress, build_given=bool(given.build))


def _left_to_do(project: Project, choices: Mapping[str, Choice]) -> list[str]:
    left = [
        _with_remedy(project, f"[run] {step}: `{choice.command}` fails. {choice.failure}")
        for step, choice in choices.items()
        if choice.failure
    ]
    if "build" not in choices and (sources := project.named(_COMPILED)):
        left.append(f"[run] build: none was found. Give one, if {sources[0]} is to be compiled.")
    if "check" not in choices:
        left.append(
            "[run] check: no tests were found. Give a command that fails on a wrong result, "
            "unless the benchmark prints its result."
        )
    timed = choices["command"]
    if not timed.failure and not SHORTEST_SECONDS <= timed.seconds <= LONGEST_SECONDS:
        left.append(
            f"[run] command: it takes {timed.seconds:.3g} s, and a scoring runs it at least "
            f"{2 * BASELINE_RUNS} times. Give it work for 0.1 to {LONGEST_SECONDS} s."
        )
    return left


def _with_remedy(project: Project, failure: str) -> str:
    """Never advise installing the project's own module, whose release would then be timed."""
    if missing := re.search(r"No module named '(\w+)'", failure):
        for folder in ("", "src/", "lib/", "python/"):
            if project.named(rf"{folder}{missing[1]}(\.py|/.*\.py)"):
                start = with_path(folder.rstrip("/") or ".").strip()
                return f"{failure}\n  That module is the project's. Start the command with {start}"
    return with_remedy(failure).replace("\nAdd", "\n  Add")


def _notes(
    project: Project, choices: Mapping[str, Choice], needs: Dependencies, timed: Sequence[str]
) -> list[str]:
    notes = [f"  {step} = {choice.command}" for step, choice in choices.items()]
    if packages := [*needs.conda, *needs.pip]:
        notes.append(f"  packages: {some_of(packages, 20)}")
    if timed and (others := [n for n in benchmarks_among(project.files) if n not in timed]):
        notes.append(f"It does not time the other benchmarks: {some_of(others, MOST_NAMED)}.")
    if secrets := secret_files.listed(filter(secret_files.secret_part, project.files)):
        notes.append(secret_files.notice(secrets))
    return notes


def _protected(project: Project, more: Sequence[str]) -> list[str]:
    python = project.named(r".*\.py")
    usual = [*_USUALLY_PROTECTED, *_BUILD_FILES, *(_PYTEST_FILES + _LOADED_FIRST if python else ())]
    return usual + [p for p in more if p not in project.files or not matches(p, usual)]


def _files(
    project: Project, choices: Mapping[str, Choice], needs: Dependencies, protected: Sequence[str]
) -> Files:
    lines = [
        f"title = {_toml(f'Make {project.path.name[:150]} faster')}",
        f"starter = {{ git = {_toml(str(project.path))}, ref = {_toml(project.ref)} }}",
        "floor = 0",
        "# A patch that touches one of these is invalid. Cover all that tests, times or builds.",
        f"protected = {_toml(protected)}",
        "\n[environment]",
        f"conda = {_toml(needs.conda)}",
        f"pip = {_toml(needs.pip)}",
        "\n[run]",
        *(
            f"{step} = {_toml(choice.command)}{'  # it failed when tried' * bool(choice.failure)}"
            for step, choice in choices.items()
        ),
        'timeout = "5m"  # for each of those',
        "baseline = true",
        f"repeats = {BASELINE_RUNS}  # at least",
        f"max_error = {MAX_ERROR}  # turns go on until untouched code would score this near to 1",
        "# If the starter always prints the same result, a solution must print it too.",
        "# If results may differ, give a check and set same_output = false.",
        'resources = ["core"]',
        "\n[confirm]\nrepeats = 3\n",
    ]
    return {CONFIG_FILE: File("\n".join(lines).encode()), "statement.md": File(_STATEMENT.encode())}


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
