import re

import pytest

from inputs.faults import InputError
from sandbox.files import place
from sandbox.protocol import SandboxError
from tests.support.repositories import git, write_repository
from verifiers import preparing
from verifiers.problem import load
from verifiers.scaffolding.drafts import from_repository
from verifiers.scaffolding.guesses import Commands
from verifiers.scaffolding.project import Project

LIBRARY = {
    "lib/__init__.py": "def total(): return 42\n",
    "benchmarks/_harness.py": "",
    "benchmarks/bench_a.py": "raise SystemExit('too slow')",
    "benchmarks/bench_b.py": "import lib\nprint(lib.total())",
}


def no_sandbox():
    raise SandboxError("There is no sandbox here.")


@pytest.fixture
def drafted(judge, tmp_path):
    def drafted(files, uncommitted=(), open_judge=lambda: judge, **given):
        repo = write_repository(tmp_path / "repo", files)
        for name in uncommitted:
            (repo / name).write_text("print(1)")
        draft = from_repository(Project.at(repo, "HEAD"), Commands(**given), [], open_judge)
        place(tmp_path / "p", draft.files)
        return load(tmp_path / "p"), "\n".join(draft.left)

    return drafted


@pytest.mark.heavy
def test_guesses_that_do_not_work_give_way_to_those_that_do(drafted):
    files = {
        "Makefile": "help:\n\t@echo Commands\ntest:\n\tuv run pytest\nbench:\n\tuv run bench\n",
        "pyproject.toml": '[dependency-groups]\ndev = ["pytest", "sphinx"]',
        "tests/test_total.py": "import lib\ndef test_total(): assert lib.total() == 42",
    }
    problem, left = drafted(LIBRARY | files)
    run = problem.config.run
    assert (run.build, run.check) == (None, "python -m pytest -q")
    assert run.command.endswith("python benchmarks/bench_b.py")
    assert problem.config.environment.pip == ("pytest",)
    assert "fails" not in left


def test_a_given_command_is_kept_though_it_fails_and_the_remedy_is_said(drafted):
    problem, left = drafted(LIBRARY, command="python benchmarks/bench_b.py", check="nope")
    assert problem.config.run.command == "python benchmarks/bench_b.py"
    assert "No module named 'lib'" in left
    assert "Start the command with PYTHONPATH=." in left
    assert "[environment] pip" not in left
    assert "[run] check: `nope` fails" in left


def test_later_steps_are_tried_on_what_the_build_made(drafted):
    _, left = drafted(LIBRARY, build="echo 1 > made", check="rm made", command="cat made")
    assert "fails" not in left


def test_without_a_sandbox_the_guesses_are_written_and_called_untried(drafted):
    problem, left = drafted({"src/a.py": "", "bench.py": ""}, open_judge=no_sandbox)
    assert problem.config.run.command == "PYTHONPATH=src:$PYTHONPATH python bench.py"
    assert "could not be tried. There is no sandbox here." in left


def test_an_uncommitted_benchmark_is_named_when_there_is_no_other(drafted):
    with pytest.raises(InputError, match=r"bench\.py is not committed.*git add bench\.py"):
        drafted({"a.py": ""}, ["bench.py"])


@pytest.mark.parametrize("command", ["python ./speed.py", "python -m speed"])
def test_an_uncommitted_script_is_named_until_it_is_committed(drafted, tmp_path, command):
    files, loose = {".gitignore": "python"}, ["speed.py", "other.py", "python"]
    problem, left = drafted(files, loose, no_sandbox, command=command)

    def hints():
        said = []
        preparing.prepared(problem, None, tmp_path / "cache", said.append)
        return said

    git(tmp_path / "repo", "add", "speed.py")
    [hint] = hints()
    assert hint.startswith("speed.py is not committed")
    assert hint in left
    git(tmp_path / "repo", "commit", "-m", "Add it")
    assert hints() == []


@pytest.mark.parametrize("committed", [True, False])
def test_a_timed_script_is_protected_or_else_left_to_the_user(drafted, committed):
    scripts = ["tools/bench.py", "tools/speed.py", "tools/verify.sh"]
    problem, left = drafted(
        {"tools/other.py": ""} | dict.fromkeys(scripts * committed, ""),
        scripts * (not committed),
        no_sandbox,
        check="bash tools/verify.sh",
        command="python tools/bench.py && python -m tools.speed",
    )
    assert "tools/bench.py" in problem.config.protected
    assert re.findall(r"the judge uses (\S+),", left) == scripts[1:]


def test_the_statement_follows_edits_of_the_settings(drafted):
    problem, _ = drafted(LIBRARY, open_judge=no_sandbox, command="./old", build="make old")
    assert "    ./old" in problem.statement
    settings = problem.folder / "problem.toml"
    edited = settings.read_text().replace('build = "make old"', "check = 'grep \\1 a'")
    settings.write_text(edited.replace("./old", "./new"))
    statement = load(problem.folder).statement
    assert "must pass:\n\n    grep \\1 a\n\nThe judge times:\n\n    ./new\n" in statement
    assert "old" not in statement
