import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pat_web.cli import app
from tests.support.model_server import ModelServer, in_turn, use
from tests.support.repositories import write_repository
from tests.support.stack import Stack
from verifiers.catalog import BUNDLED
from verifiers.problem import load


def test_the_list_shows_each_problem_with_its_direction_and_title():
    result = CliRunner().invoke(app, ["problems", "list"])
    rows = [line.split(maxsplit=2) for line in result.stdout.splitlines()]
    assert result.exit_code == 0
    assert ["circle-packing", "maximize", "Pack 26 circles in a square"] in rows


def test_the_list_can_be_searched_and_names_the_sources_if_given_another():
    def listing(*arguments):
        return CliRunner().invoke(app, ["problems", "list", *arguments])

    [found] = json.loads(listing("26", "Circles", "--source", "bundled", "--json").stdout)
    assert (found["slug"], found["source"]) == ("circle-packing", "Bundled")
    assert (listing("no such words").exit_code, listing("no such words").stdout) == (0, "")
    assert "Bundled" in str(listing("--source", "Bund").exception)


def test_the_list_as_json_says_which_problems_have_a_search_move():
    result = CliRunner().invoke(app, ["problems", "list", "--json"])
    erdos = next(each for each in json.loads(result.stdout) if each["slug"] == "erdos-overlap")
    assert (erdos["direction"], erdos["search"]) == ("minimize", True)


@pytest.mark.heavy
def test_the_manual_leads_from_a_scoring_script_to_a_run(tmp_path):
    manual = (Path(__file__).parents[3] / "docs" / "problems.md").read_text()
    tutorial = manual.partition("## Your own in ten minutes")[2].partition("\n## ")[0]
    stack, printed = Stack(tmp_path), []
    with ModelServer(in_turn(use("submit"))) as server:
        for name, kind, text in re.findall(
            r"(?s)(?:`([^`\n]+)`:\n\n)?```(\w+)\n(.*?)```", tutorial
        ):
            if kind != "sh":
                text = text.replace("http://127.0.0.1:8000/v1", server.url)
                (tmp_path / name).write_text(text.replace("max_steps = 20", "max_steps = 1"))
                continue
            for line in text.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                if program == "pat":
                    done = stack.pat(*arguments)
                    assert done.returncode == 0, done.stdout + done.stderr
                    printed.append(done.stdout)
                else:
                    subprocess.run([program, *arguments], cwd=tmp_path, check=True)
    assert "Best score: 6 " in "".join(printed)
    assert "Replaced ruler." in printed[-1]

    (tmp_path / "ruler" / "score.py").write_text("def (")
    (tmp_path / "both.toml").write_text(
        'problems = ["ruler"]\ntime_limit = 5\narms = [{ team_size = 1, harness = "search" }]'
    )
    for command in ("problems check ruler", "verify ruler", "rescore 1 ruler", "run both.toml"):
        refused = stack.pat(*command.split())
        assert (refused.returncode, "saved:ruler" in refused.stderr) == (2, True), command
    assert "SyntaxError" in stack.pat("problems", "check", "./ruler").stdout
    assert "SyntaxError" in stack.pat("problems", "add", "ruler").stderr
    assert stack.pat("verify", "saved:ruler").returncode == 0


def test_a_new_problem_from_a_repository_says_what_it_lacks(tmp_path):
    repo = write_repository(tmp_path / "repo", {"bench.sh": "echo 1", ".env": "KEY=1"})
    done = Stack(tmp_path).pat("problems", "new", "mine", "--from-repo", repo)
    assert (done.returncode, "Trying command = bash bench.sh" in done.stderr) == (0, True)
    assert "secrets: .env." in done.stdout
    assert "Left to fill in, in mine/problem.toml:\n- [run] check: no tests" in done.stdout


def test_a_new_problem_can_be_a_copy_of_a_bundled_one(tmp_path):
    def new(like):
        return CliRunner().invoke(app, ["problems", "new", str(tmp_path / "mine"), "--like", like])

    assert "cantilever, circle-packing" in str(new("../template").exception)
    assert new("train-val-test").exit_code == 0
    assert load(tmp_path / "mine").digest == load(BUNDLED / "train-val-test").digest


def test_a_new_problem_passes_its_check(tmp_path):
    stack = Stack(tmp_path)
    assert stack.pat("problems", "new", "mine").returncode == 0
    assert json.loads(stack.pat("problems", "check", "mine", "--json").stdout)["ok"]
    assert stack.pat("problems", "new", "mine").returncode == 2


@pytest.mark.heavy
def test_a_new_problem_is_improved_with_no_model_by_the_command_that_it_prints(tmp_path):
    stack = Stack(tmp_path)
    told = stack.pat("problems", "new", "my own").stdout
    assert "no language model" in told
    _, run, file = shlex.split(re.search(r"pat run .*", told)[0])
    Path(file).write_text("max_steps = 4\nseed = 1\n" + Path(file).read_text())
    result = json.loads(stack.pat(run, file, "--json").stdout)
    assert result["best"]["score"] > 0.1415  # the starter's
