import io
import json
import os
import pty
import select
import subprocess
import zipfile

import pytest
from atif import Trajectory

from tests.support.experiments import answer, ended, run, write_problem
from tests.support.model_server import ModelServer, Raw, in_turn
from tests.support.stack import PAT, Stack

pytestmark = pytest.mark.heavy

KEY = "sk-test-0123456789"


def write_experiment(folder, server, more="", top=""):
    write_problem(folder / "my problem")
    file = folder / "experiment.toml"
    file.write_text(
        f'problem = "my problem"\ntime_limit = "2m"\nmax_steps = 1\n{top}\n'
        f'[model]\nname = "m"\nbase_url = "{server.url}"\n{more}\n[[arms]]\nteam_size = 2\n'
    )
    return file


def test_run_hands_its_folder_and_key_to_the_running_server(stack, tmp_path):
    with ModelServer(in_turn(answer(7))) as server:
        file = write_experiment(tmp_path, server, 'api_key_env = "MY_KEY"')
        done = stack.pat("run", file, "--json", env={"MY_KEY": f"{KEY}\n"})

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["best"]["score"] == 7
    assert stack.url in done.stderr
    assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {KEY}"}


def test_a_key_in_the_env_file_reaches_the_command_and_the_server(tmp_path):
    (tmp_path / ".env").write_text(f"MY_KEY={KEY}\n")
    with Stack(tmp_path).with_tables() as own, ModelServer(in_turn(answer(7))) as server:
        file = write_experiment(tmp_path, server, 'api_key_env = "MY_KEY"')
        assert own.pat("run", file).returncode == 0
        run(own, "circle-packing", model=server.model() | {"api_key_env": "MY_KEY"}, max_steps=1)
    assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {KEY}"}


def test_run_starts_its_own_workers_and_sends_no_key_that_it_was_not_given(tmp_path):
    ambient = {
        "OPENAI_API_KEY": KEY,
        "OPENAI_ORG_ID": KEY,
        "OPENAI_CUSTOM_HEADERS": f"X-Key: {KEY}",
    }
    with ModelServer(in_turn(answer(7))) as server:
        done = (
            Stack(tmp_path)
            .with_tables()
            .pat("run", write_experiment(tmp_path, server), env=ambient)
        )

    assert done.returncode == 0, done.stderr
    assert "finished (completed)\nBest score: 7" in done.stdout
    assert all(KEY not in str(request.headers) for request in server.requests)


def test_detach_returns_while_the_run_goes_on(stack, tmp_path):
    with ModelServer(in_turn(answer(7))) as server:
        done = stack.pat("run", write_experiment(tmp_path, server), "--json", "--detach")
        assert done.returncode == 0, done.stderr
        assert ended(stack, json.loads(done.stdout)["id"])["best"]["score"] == 7


def test_a_failed_run_exits_with_1_and_never_shows_the_key(stack, tmp_path):
    with ModelServer(lambda request: Raw(401, {"error": f"Wrong key {KEY}"})) as server:
        file = write_experiment(tmp_path, server, 'api_key_env = "MY_KEY"', "preflight = false")
        done = stack.pat("run", file, "--json", env={"MY_KEY": KEY})

    assert done.returncode == 1
    assert json.loads(done.stdout)["status"] == "failed"
    assert "Wrong key [key]" in done.stderr
    assert KEY not in done.stdout + done.stderr + stack.log()


def test_a_bad_file_exits_with_2_and_names_the_field(stack, tmp_path):
    with ModelServer(in_turn(answer(7))) as server:
        done = stack.pat("run", write_experiment(tmp_path, server, 'api_key_env = "UNSET_KEY"'))

    assert (done.returncode, done.stdout) == (2, "")
    assert "model.api_key_env" in done.stderr
    assert not server.requests


def test_a_wrong_key_is_found_before_the_launch(stack, tmp_path):
    before = stack.api("GET", "/api/experiments").json()["count"]
    with ModelServer(lambda request: Raw(401, {"error": "Wrong key"})) as server:
        done = stack.pat("run", write_experiment(tmp_path, server))

    assert (done.returncode, done.stdout) == (2, "")
    assert "Check the key" in done.stderr
    assert stack.api("GET", "/api/experiments").json()["count"] == before


def test_a_dry_run_prints_the_estimate_and_launches_nothing(stack, tmp_path):
    before = stack.api("GET", "/api/experiments").json()["count"]
    with ModelServer(in_turn(answer(7))) as server:
        file = write_experiment(tmp_path, server, "price = { input = 1, output = 2 }")
        text, data = (stack.pat("run", file, "--dry-run", *more) for more in ([], ["--json"]))

    assert (text.returncode, data.returncode) == (0, 0), text.stderr
    assert f"Cost: about ${json.loads(data.stdout)['cost']:.4f}" in text.stdout
    assert not server.requests
    assert stack.api("GET", "/api/experiments").json()["count"] == before


def test_a_study_is_run_reported_and_exported(stack, tmp_path):
    write_problem(tmp_path / "up")
    write_problem(tmp_path / "down", "minimize")
    with ModelServer(in_turn(answer(7))) as server:
        (tmp_path / "study.toml").write_text(
            'problems = ["up", "down"]\nstudy = "my study"\ntime_limit = "2m"\nmax_steps = 1\n'
            "max_cost = 10\narms = [{team_size = 1, teams = 2}, {team_size = 2}]\n"
            f'[model]\nname = "m"\nbase_url = "{server.url}"\nprice = {{input = 1, output = 1}}'
        )
        done = stack.pat("run", "study.toml", "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    first, second = json.loads(done.stdout)["experiments"]
    assert (first["problem"], second["problem"]) == ("up", "down")

    done = stack.pat("report", "my study", "--json", "--output", tmp_path / "out")
    assert json.loads(done.stdout) == stack.api("GET", "/api/studies/my%20study/report").json()
    written = {path.name for path in (tmp_path / "out").iterdir()}
    assert written == {"report.html", "scores.csv", "methods.md", "table.csv", "table.tex"}
    table = stack.api("GET", "/api/studies/my%20study/table.tex").text
    assert (tmp_path / "out/table.tex").read_text() == table
    [problem] = stack.api("GET", f"/api/experiments/{first['id']}/report").json()["problems"]
    assert [(arm["mean"], arm["lift"]) for arm in problem["arms"]] == [(7, None), (7, 0)]

    stack.pat("export", first["id"], "--output", tmp_path / "run.zip")
    streamed = io.BytesIO(stack.api("GET", f"/api/experiments/{first['id']}/export").content)
    saved, served = zipfile.ZipFile(tmp_path / "run.zip"), zipfile.ZipFile(streamed)
    assert saved.read("steps.jsonl") == served.read("steps.jsonl")
    assert saved.read("steps.jsonl").count(b"\n") == 4

    stack.pat("export", first["id"], "--format", "atif", "--output", tmp_path)
    saved = zipfile.ZipFile(tmp_path / f"experiment-{first['id']}-atif.zip")
    streamed = stack.api("GET", f"/api/experiments/{first['id']}/export?format=atif").content
    served = zipfile.ZipFile(io.BytesIO(streamed))
    found = [Trajectory.model_validate_json(saved.read(name)) for name in served.namelist()]
    assert [each.extra["best_score"] for each in found] == [7] * 4


def test_a_terminal_gets_a_live_table(stack, tmp_path):
    ours, theirs = pty.openpty()
    shown = bytearray()

    def once_it_is_drawn(request):
        while b"Teams ended" not in shown and select.select([ours], [], [], 60)[0]:
            shown.extend(os.read(ours, 2**16))
        return answer(7)

    with ModelServer(once_it_is_drawn) as server:
        command = [
            *PAT,
            "run",
            write_experiment(tmp_path, server, top="preflight = false"),
            "--json",
        ]
        env = stack.env | {"TERM": "xterm", "COLUMNS": "120"}
        done = subprocess.run(command, env=env, stdout=subprocess.PIPE, stderr=theirs, check=True)
    assert b"Teams ended" in shown
    assert json.loads(done.stdout)["status"] == "finished"
