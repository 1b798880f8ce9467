"""The real web process leaves every sandbox to the workers."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import yaml

from teams.models import Check, Experiment
from tests.support.experiments import SCORER, answer, launch, result, write_problem
from tests.support.model_server import ModelServer, in_turn
from tests.support.stack import Stack
from tests.support.waiting import wait_for

pytestmark = pytest.mark.heavy


def commands_under(pid):
    found = []
    for child in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.Error):
            found += child.cmdline()
    return " ".join(found)


def test_the_starter_of_a_launch_is_scored_under_a_worker_whose_loss_is_reported(stack, tmp_path):
    scorer = "import time; time.sleep(50)"
    problem = write_problem(tmp_path / "p", scorer=scorer)
    model = {"name": "m", "base_url": "http://127.0.0.1:9/v1"}
    spec = {"problem": problem, "time_limit": 60, "model": model, "arms": [{"team_size": 1}]}
    pids, earlier = stack.pids(), Experiment.objects.count()
    with ThreadPoolExecutor() as pool:
        launching = pool.submit(stack.api, "POST", "/api/experiments", spec)
        wait_for(lambda: "score.py" in commands_under(stack.process.pid))
        assert psutil.Process(pids["web"]).children() == []
        assert "score.py" in commands_under(pids["evaluations"])
        os.kill(pids["evaluations"], signal.SIGTERM)
        refused = launching.result()
    assert refused.status_code == 503
    assert "Try again" in refused.json()["detail"]
    assert (Experiment.objects.count(), Check.objects.count()) == (earlier, 0)


def test_a_command_with_no_sandbox_has_a_worker_check_its_problem(stack, tmp_path):
    problem = write_problem(tmp_path / "mine")
    done = stack.pat("problems", "add", problem, env={"PAT_SANDBOX": "workers"})
    assert (done.returncode, done.stdout) == (0, "Added mine.\n"), done.stderr


def test_a_command_with_no_sandbox_launches_a_run(stack, tmp_path):
    (tmp_path / "run.toml").write_text(
        'problem = "circle-packing"\ntime_limit = 60\nmax_steps = 1\n'
        'arms = [{ team_size = 1, harness = "search" }]\n'
    )
    done = stack.pat("run", tmp_path / "run.toml", "--json", env={"PAT_SANDBOX": "workers"})
    assert json.loads(done.stdout)["status"] == "finished", done.stderr


def test_a_check_is_answered_while_every_slot_is_scoring(tmp_path):
    scorer = (
        "import time\nif open('/submission/answer.txt').read() == '7': time.sleep(55)\n" + SCORER
    )
    problem = write_problem(tmp_path / "p", scorer=scorer)
    with (
        Stack(tmp_path, PAT_EVALUATION_SLOTS=1).with_tables() as stack,
        ModelServer(in_turn(answer(7))) as server,
    ):
        first = launch(stack, problem, server)
        wait_for(lambda: "score.py" in commands_under(stack.pids()["evaluations"]))
        launch(stack, problem, server)
        assert result(stack, first)["best"] is None


def test_the_web_service_of_compose_has_neither_the_socket_nor_the_hosts_processes():
    compose = Path(__file__).parents[3] / "docker-compose.yml"
    services = yaml.safe_load(compose.read_text())["services"]
    privileged = {
        name
        for name, service in services.items()
        if "docker.sock" in str(service.get("volumes")) or {"pid", "group_add"} & service.keys()
    }
    assert privileged == {"agents", "evaluations"}
    assert services["web"]["environment"]["PAT_SANDBOX"] == "workers"
