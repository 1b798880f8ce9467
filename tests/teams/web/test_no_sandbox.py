"""The real web process leaves every sandbox to the workers."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import yaml

from teams.models import Check, Experiment
from tests.support.experiments import write_problem
from tests.support.waiting import wait_for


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
    pids = stack.pids()
    with ThreadPoolExecutor() as pool:
        launching = pool.submit(stack.api, "POST", "/api/experiments", spec)
        wait_for(lambda: "score.py" in commands_under(stack.process.pid))
        assert psutil.Process(pids["web"]).children() == []
        assert "score.py" in commands_under(pids["evaluations"])
        os.kill(pids["evaluations"], signal.SIGTERM)
        refused = launching.result()
    assert refused.status_code == 503
    assert "Try again" in refused.json()["detail"]
    assert not Experiment.objects.exists() and not Check.objects.exists()


def test_a_command_with_no_sandbox_has_a_worker_check_its_problem(stack, tmp_path):
    problem = write_problem(tmp_path / "mine")
    done = stack.pat("problems", "add", problem, env={"PAT_SANDBOX": "workers"})
    assert (done.returncode, done.stdout) == (0, "Added mine.\n"), done.stderr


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
