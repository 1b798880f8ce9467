import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.experiments import write_problem
from tests.support.tasks import SHINKA, write_task
from verifiers.catalog import BUNDLED

EXAMPLES = BUNDLED / "circle-packing" / "examples"


@pytest.fixture
def verify(tmp_path):
    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-c", "from pat_web.cli import main; main()", "verify", *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])},
            capture_output=True,
            text=True,
            check=False,
        )

    return run


def test_the_starter_is_scored_when_no_folder_is_given(verify):
    result = verify("circle-packing")
    assert result.returncode == 0
    assert result.stdout.startswith("Verdict: valid\nScore: 2.08\n")


def test_json_is_all_that_is_printed(verify, tmp_path):
    shutil.copy(EXAMPLES / "touching" / "solution.json", tmp_path)
    result = verify("circle-packing", ".", "--json")
    answer = json.loads(result.stdout)
    assert (result.returncode, answer["verdict"]) == (0, "valid")
    assert answer["score"] == pytest.approx(2.4 + 2**0.5 / 10)
    assert answer["metrics"]["largest_radius"] == 0.1


@pytest.mark.parametrize(
    ("folder", "words"), [(EXAMPLES / "overlap", "overlap by"), (".", "solution.json is missing")]
)
def test_an_invalid_solution_exits_with_1(verify, folder, words):
    result = verify("circle-packing", folder, "--json")
    answer = json.loads(result.stdout)
    assert (result.returncode, answer["verdict"], answer["score"]) == (1, "invalid", None)
    assert words in answer["feedback"]


def test_a_broken_scorer_exits_with_1_and_cannot_drive_the_terminal(verify, tmp_path):
    shutil.copytree(BUNDLED / "circle-packing", tmp_path / "mine")
    (tmp_path / "mine" / "score.py").write_text(r'raise SystemExit("broke\x1b[2J")')
    result = verify("mine")
    assert result.returncode == 1
    assert result.stdout.startswith("Verdict: error\n")
    assert "broke\ufffd[2J" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["circle-paking"], 'Did you mean "circle-packing"?'),
        (["circle-packing", "absent"], "absent is not a folder"),
        (["submission-7.zip"], "pat verify PROBLEM submission-7.zip"),
        (["."], "no problem.toml"),
    ],
)
def test_bad_input_exits_with_2_and_says_what_is_wrong(verify, arguments, words):
    result = verify(*arguments, "--json")
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr


def test_an_author_is_told_what_agents_are_not_shown_and_what_was_left_out(verify, tmp_path):
    write_problem(tmp_path / "mine", settings='run.command = "cat /input/rows; exit 1"')
    write_task(tmp_path / "mine", {"input/rows": "ZEBRA", "starter/.env.local": ""})
    result = verify("mine")
    shown, _, withheld = result.stdout.partition("Not shown to agents:")
    assert ("ZEBRA" in shown, "ZEBRA" in withheld) == (False, True)
    assert "secrets: starter/.env.local." in result.stderr


def test_a_peers_task_is_taken_as_a_folder_or_a_zip(verify, tmp_path):
    shutil.make_archive(tmp_path / "guess", "zip", write_task(tmp_path / "guess", SHINKA))
    assert [json.loads(verify(n, "--json").stdout)["score"] for n in ("guess", "guess.zip")] == [
        6,
        6,
    ]
