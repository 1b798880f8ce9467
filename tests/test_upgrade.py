"""What each release stored opens whole. The release itself makes the data, from git's history."""

import io
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support.experiments import (
    SCORER,
    agents_of,
    answer,
    ended,
    launch,
    result,
    run,
    steps_of,
    teams_of,
    write_problem,
)
from tests.support.exports import assert_a_releases_export_is_checked, report_of
from tests.support.model_server import ModelServer, Raw, in_turn, use
from tests.support.stack import Stack
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(600)]

RELEASES = ["c9046a657d9e07a9ab06220d5584338d4571e7e8"]
READS_A_KEY = "open('answers.key')" + SCORER
# The file is too large for a snapshot, so only the data folder has it.
WORK = use("shell", command="head -c 30000000 /dev/urandom > big; echo 9 > idea; cat /data/rows/*")


def source_of(commit, folder):
    archive = subprocess.check_output(["git", "archive", commit], cwd=Path(__file__).parents[1])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


def record(stack, experiment_id):
    """What the API says of a run."""
    whole = result(stack, experiment_id)
    submissions = [
        stack.api("GET", f"/api/teams/{team['id']}/submissions").json() for team in teams_of(whole)
    ]
    return [whole, submissions, [steps_of(stack, agent) for agent in agents_of(whole)]]


def assert_holds(now, before):
    """A later release may add keys."""
    if isinstance(before, dict):
        for name, value in before.items():
            assert_holds(now[name], value)
    elif isinstance(before, list):
        for new, old in zip(now, before, strict=True):
            assert_holds(new, old)
    else:
        assert now == before


@pytest.mark.parametrize("commit", RELEASES, ids=lambda commit: commit[:7])
def test_a_releases_data_folder_and_backup_open_whole(commit, tmp_path):
    (tmp_path / "rows").mkdir()
    (tmp_path / "rows/all").write_text("rows that agents may read")
    problem = write_problem(
        tmp_path / "mine", settings='data.rows.path = "../rows"', scorer=READS_A_KEY
    )
    (tmp_path / "mine/answers.key").write_text("named like a secret, and the scorer's own")
    (tmp_path / "data").mkdir()

    with ModelServer(in_turn(answer(7))) as model:
        with Stack(tmp_path, PYTHONPATH=source_of(commit, tmp_path / "release")) as old:
            assert old.pat("problems", "add", problem).returncode == 0
            assert old.pat("people", "add", "ada").returncode == 0
            finished = run(old, "mine", model, max_steps=1)["id"]
            model.script = in_turn(answer("crash"))
            failed = run(old, "mine", model, max_steps=1)["id"]
            model.script = in_turn(WORK, Raw(402))
            paused = launch(old, "mine", model, max_steps=3)
            wait_for(lambda: result(old, paused)["status"] == "paused")
            old.api("POST", f"/api/experiments/{paused}/pause")
            before = {pk: record(old, pk) for pk in (finished, failed)}
            assert_a_releases_export_is_checked(old, tmp_path)
            crashed = tmp_path / "crashed.zip"
            crashed.write_bytes(old.api("GET", f"/api/experiments/{failed}/export").content)
            assert old.pat("backup", "old.zip").returncode == 0
        assert not (old.data_dir / "installation").exists()

        with Stack(tmp_path) as new:
            new.token = old.token
            for pk, earlier in before.items():
                assert_holds(record(new, pk), earlier)
            assert new.pat("people", "link", "ada").returncode == 0

            # The release lost the team whose file crashed the scorer. It now counts at the floor.
            [problem] = new.api("GET", f"/api/experiments/{failed}/report").json()["problems"]
            assert [(arm["mean"], arm["lost"]) for arm in problem["arms"]] == [(0, 0)]
            assert report_of(crashed)["problems"] == [problem]

            export = new.api("GET", f"/api/experiments/{failed}/export").content
            with zipfile.ZipFile(io.BytesIO(export)) as files:
                assert not any(b"secret label" in files.read(name) for name in files.namelist())

            carry_on = use("shell", command="test -s big && cp idea answer.txt; cat /data/rows/*")
            model.script = in_turn(WORK, carry_on, use("submit"))
            new.api("POST", f"/api/experiments/{paused}/resume")
            assert ended(new, paused)["best"]["score"] == 9
            assert "agents may read" in model.requests[-1].results[1]

            model.script = in_turn(answer(8))
            assert run(new, "mine", model, max_steps=1)["best"]["score"] == 8

    restored = Stack(tmp_path, PAT_DATA_DIR="restored")
    assert restored.pat("restore", "old.zip").returncode == 0
    with restored:
        for pk, earlier in before.items():
            assert_holds(record(restored, pk), earlier)
