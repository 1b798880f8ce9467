import json
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest
from typer.testing import CliRunner

from pat_web.cli import app
from tests.support.experiments import write_problem
from tests.support.stack import Stack
from tests.support.tasks import CORAL, OPENEVOLVE, listed, write_task
from tests.support.waiting import wait_for


@pytest.fixture
def add(tmp_path, monkeypatch):
    monkeypatch.setenv("PAT_DATA_DIR", str(tmp_path / "cup" / "data"))
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(app, ["problems", "add", *arguments])


def test_refusals_are_grouped_by_reason_and_set_the_exit_status(add, tmp_path):
    write_task(tmp_path / "cup/good", CORAL)
    for name in ("bad-1", "bad-2", "\x1b[2Jbad"):
        write_task(tmp_path / "cup" / name, OPENEVOLVE | {"config.yaml": "["})
    assert "pat problems add cup --all" in str(add("cup").exception)
    done = add("cup", "--all", "--no-trial")
    reason, *_, folders, _, counts = done.stdout.splitlines()
    assert reason.startswith("Refused 3: The OpenEvolve task can't be imported.")
    assert folders.split() == ["[2Jbad,", "bad-1,", "bad-2"]
    assert (done.exit_code, counts, "[4/4] " in done.stderr) == (1, "1 added, 3 refused.", True)
    again = add("cup/good", "--all", "--no-trial", "--json")
    [result] = json.loads(again.stdout)
    assert (again.exit_code, result["slug"], result["outcome"]) == (0, "good", "unchanged")
    assert len(json.loads(add("cup", "--all", "--no-trial", "--json").stdout)) == 4


def test_what_this_machine_cannot_try_is_stored_and_said_to_be_untried(add, tmp_path):
    files = listed("T", "Cup")
    files["problem.toml"] += '\nscore.resources = ["telescope"]'
    write_task(tmp_path / "cup/stars", files)
    done = add("cup", "--all")
    reason, folder, _, counts = done.stdout.splitlines()
    assert reason.startswith("Stored 1 that this machine can't try: it needs ")
    assert "telescope" in reason
    assert (done.exit_code, folder.strip(), counts) == (0, "stars", "1 added.")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("absent --all", "needs a folder"),
        (". --all", "No problem of any format"),
        (". --all --name x", "Use --prefix"),
        (". --prefix x", "--all: is required"),
    ],
)
def test_bad_input_is_named(add, arguments, words):
    assert words in str(add(*arguments.split()).exception)


@pytest.mark.heavy
def test_an_interrupt_ends_the_trials_and_keeps_what_was_added(tmp_path):
    stack = Stack(tmp_path).with_tables()
    write_problem(tmp_path / "cup/a")
    slow = 'title = "T"\nsolution = ["a"]\nscore = { command = "sleep 900", timeout = 900 }'
    write_task(tmp_path / "cup/b", {"problem.toml": slow, "statement.md": "Go.", "starter/a": ""})
    # Tests that a shell runs in the background inherit an ignored SIGINT, which a terminal doesn't.
    pat = ["env", "--default-signal=INT", *stack.command]
    command = [*pat, "problems", "add", "cup", "--all", "--jobs", "1"]
    with subprocess.Popen(command, env=stack.env, cwd=tmp_path, stderr=subprocess.PIPE) as adding:
        try:
            wait_for(lambda: running(adding.pid, "sleep"), timeout=200)
            adding.send_signal(signal.SIGINT)
            told = adding.communicate(timeout=60)[1].decode()
        finally:
            adding.kill()
    assert (adding.returncode, "Stopped with 1 to go" in told) == (130, True)
    assert [path.name for path in (stack.data_dir / "added").iterdir()] == ["a"]
    write_problem(tmp_path / "cup/c")
    (tmp_path / "cup/b").rename(tmp_path / "b")
    assert stack.pat("problems", "add", "cup", "--all").stdout == "1 added, 1 unchanged.\n"


def running(pid, name):
    with suppress(psutil.Error):
        return any(child.name() == name for child in psutil.Process(pid).children(recursive=True))
    return False
