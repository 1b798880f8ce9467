"""This module writes a problem folder whose goal is to make a repository's benchmark faster."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from inputs.faults import InputError
from inputs.schemas import validate
from sandbox.files import File, Files
from verifiers import commits
from verifiers.config import StarterConfig
from verifiers.secret_files import listed, secret_part

# These files decide whether the code is right or fast, or could replace the ones that do.
_USUALLY_PROTECTED = ("test*", "bench*", "**/test_*.py", "**/*_test.*", "**/conftest.py")
_BUILD_FILES = ("Makefile", "makefile", "GNUmakefile", "CMakeLists.txt", "check")
_PYTEST_FILES = ("*pytest*", "tox.ini", "setup.cfg", "pyproject.toml", "sitecustomize*")
_TOOLS = {
    r"\.c$": "gcc",
    r"\.(cc|cpp|cxx)$": "gxx",
    r"\.rs$": "rust",
    r"\.go$": "go",
    r"(^|/)(GNU)?[Mm]akefile$|CMakeLists": "make",
    r"CMakeLists": "cmake",
}
_STATEMENT = """\
Make this repository's benchmark **as fast as you can**, without changing what it does
or the results that it prints.

{steps}

The score is the speed-up over the code that you start with, which is timed in turns with yours.
"""


@dataclass(frozen=True)
class Commands:
    build: str | None = None
    check: str | None = None
    command: str | None = None


def from_repository(path: Path, ref: str, given: Commands, protect: Sequence[str]) -> Files:
    """Return the problem's files, or raise InputError. Commands that are not given are guessed."""
    path, commit = _resolved(path, ref)
    names = commits.tracked(path, commit)
    targets = commits.make_targets(path, commit) if "Makefile" in names else {}

    def make(*wanted: str) -> str | None:
        return next((f"make {target}" for target in wanted if target in targets), None)

    script = next((name for name in names if re.fullmatch(r"bench\w*\.py", name)), None)
    pytest = any(re.search(r"(^|/)test_\w+\.py$", name) for name in names)
    steps = {
        "build": given.build or ("make" if targets else None),
        "check": given.check
        or make("test", "check")
        or ("python -m pytest -q" if pytest else None),
        "command": given.command or make("bench", "benchmark") or (script and f"python {script}"),
    }
    timed = next((name for name in ("bench", "benchmark") if name in targets), "")
    if not given.command and re.search(r"\.(c|cc|cpp|o)\b|\$", targets.get(timed, "")):
        # That target builds a program, and does not run it.
        steps |= {"build": given.build or f"make && make {timed}", "command": f"./{timed}"}
    if not steps["command"]:
        raise InputError('is required: what to time, such as "./bench"', field="--command")
    steps = {name: command for name, command in steps.items() if command}
    conda = [tool for sign, tool in _TOOLS.items() if any(re.search(sign, n) for n in names)]
    protected = [*_USUALLY_PROTECTED, *_BUILD_FILES, *(_PYTEST_FILES if pytest else ()), *protect]
    lines = [
        f"title = {_toml(f'Make {path.name[:150]} faster')}",
        f"starter = {{ git = {_toml(str(path))}, ref = {_toml(ref)} }}",
        "floor = 0",
        "# A patch that touches one of these is invalid. Cover all that tests, times or builds.",
        f"protected = {_toml(protected)}",
        "\n[environment]",
        f"conda = {_toml(conda)}",
        f"pip = {_toml(['pytest'] if 'pytest' in str(steps.get('check')) else [])}",
        "\n[run]",
        *(f"{name} = {_toml(command)}" for name, command in steps.items()),
        'timeout = "5m"  # for each of those',
        "baseline = true",
        "repeats = 5",
        "# If the starter always prints the same result, a solution must print it too.",
        "# If results may differ, give a check and set same_output = false.",
        'resources = ["core"]',
        "\n[confirm]\nrepeats = 3\n",
    ]
    told = {"build": "It is built with", "check": "It must pass", "command": "The judge times"}
    statement = _STATEMENT.format(steps="\n".join(f"- {told[n]} `{c}`." for n, c in steps.items()))
    return {
        "problem.toml": File("\n".join(lines).encode()),
        "statement.md": File(statement.encode()),
    }


def left_out(path: Path, ref: str) -> tuple[str, ...]:
    """Return the secrets that a problem from that repository will lack, or raise InputError."""
    return listed(filter(secret_part, commits.tracked(*_resolved(path, ref))))


def _resolved(path: Path, ref: str) -> tuple[Path, str]:
    starter = validate(StarterConfig, {"git": str(path.resolve()), "ref": ref})
    return commits.resolve(starter, Path())


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
