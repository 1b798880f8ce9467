import os
import re
import signal
import socket
import subprocess
from contextlib import suppress

import psutil
import pytest

from teams.actions import accounts
from tests.support.processes import living
from tests.support.stack import Stack
from tests.support.waiting import wait_for

CHILDREN = {"postgres", "redis", "web", "agents", "evaluations", "reconciler"}


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    awkward = "Erdős's data, 100% " + "long " * 30 + "folder"
    stack = Stack(tmp_path_factory.mktemp("up"), PAT_DATA_DIR=awkward)
    yield stack
    stack.stop()


@pytest.fixture
def up(installation):
    """Private servers under a long, relative path. Started again if the last test stopped it."""
    if installation.process is None or installation.process.poll() is not None:
        installation.start()
    return installation


def descendants(stack):
    return psutil.Process(stack.process.pid).children(recursive=True)


def knows_its_token(stack):
    """The token is a row in the database, so this shows that the data is there."""
    with suppress(OSError):
        return stack.api("GET", "/api/experiments").status_code == 200


def assert_one_line(done, *words):
    assert (done.returncode, done.stdout) == (2, "")
    (line,) = done.stderr.splitlines()
    assert all(word in line for word in words), line


@pytest.mark.heavy
def test_only_the_web_server_listens_on_the_network(up):
    assert set(up.pids()) == CHILDREN
    listening = {
        f"http://{each.laddr.ip}:{each.laddr.port}"
        for pid in up.pids().values()
        for each in psutil.Process(pid).net_connections()
        if each.status == psutil.CONN_LISTEN
    }
    assert listening == {up.url}
    assert up.api("GET", "/healthz", headers={}).status_code == 200


def test_ps_shows_each_role_by_its_name(up):
    for role in CHILDREN - {"postgres", "redis"}:
        process = psutil.Process(up.pids()[role])
        wait_for(lambda it=process, role=role: " ".join(it.cmdline()).strip() == f"pat: {role}")


def test_another_host_name_is_refused_and_the_terminal_names_the_setting(up):
    assert up.api("GET", "/healthz", headers={"Host": "elsewhere.example"}).status_code == 400
    wait_for(lambda: "PAT_ALLOWED_HOSTS" in up.log())


def test_a_data_folder_in_use_gets_one_line(up):
    assert_one_line(up.pat("up", "--port", 0), "in use", up.url, "PAT_DATA_DIR")


def test_the_printed_link_outlasts_a_second_pat_up_but_not_a_new_link(up):
    def status(link):
        return up.api("GET", link.removeprefix(up.url), headers={}).status_code

    up.pat("up", "--port", 0)
    assert status(up.sign_in_url) == 200
    (newer,) = up.pat("people", "link").stdout.splitlines()
    assert (status(up.sign_in_url), status(newer)) == (403, 200)


def test_pat_serve_logs_no_link_and_cancels_none(transactional_db, servers, tmp_path):
    key = accounts.issue_link(accounts.local_owner()).partition("=")[2]
    stack = Stack(tmp_path, DATABASE_URL=servers.database_url, REDIS_URL=servers.redis_url)
    with stack.output.open("w") as log:
        command = [*stack.command, "serve", "--port", "0"]
        stack.env["PAT_SANDBOX"] = "workers"
        stack.process = subprocess.Popen(command, env=stack.env, stdout=log, stderr=log)
    try:
        wait_for(lambda: "pat is running" in stack.log(), timeout=200)
    finally:
        stack.stop()
    assert "key=" not in stack.log()
    assert "pat people link" in stack.log()
    assert accounts.use_link(key) == accounts.local_owner()


@pytest.mark.heavy
def test_pat_serve_launches_once_a_worker_with_other_folders_has_joined(
    transactional_db, servers, tmp_path
):
    def start(stack, *arguments):
        with stack.output.open("w") as log:
            command = [*stack.command, *arguments]
            stack.process = subprocess.Popen(command, env=stack.env, stdout=log, stderr=log)

    shared = {"DATABASE_URL": servers.database_url, "REDIS_URL": servers.redis_url}
    cache = tmp_path / "cache"
    web = Stack(tmp_path, PAT_SANDBOX="workers", PAT_CACHE_DIR=cache, **shared)
    (tmp_path / "worker").mkdir()
    worker = Stack(tmp_path / "worker", **shared)
    arms = [{"team_size": 1, "harness": "search"}]
    spec = {"problem": "groundwater", "time_limit": 60, "arms": arms}
    try:
        start(web, "serve", "--port", "0")
        web.url = wait_for(lambda: re.search(r"running at (\S+)\.", web.log()), timeout=200)[1]
        refused = web.api("POST", "/api/experiments", spec)
        assert (refused.status_code, "pat worker" in refused.text) == (503, True)
        start(worker, "worker", "--role", "evaluations")
        wait_for(lambda: "has joined" in worker.log(), timeout=200)
        assert web.api("POST", "/api/experiments", spec).status_code == 201
    finally:
        web.stop()
        worker.stop()
    assert [each.name for each in cache.iterdir()] == ["problems"]


def test_a_busy_port_gets_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert_one_line(Stack(tmp_path).pat("up", "--port", port), f"Port {port}", "--port")


def test_a_database_that_does_not_answer_gets_one_line(tmp_path):
    stack = Stack(tmp_path, DATABASE_URL=f"postgresql:///pat?host={tmp_path}")
    assert_one_line(stack.pat("up", "--port", 0), "DATABASE_URL", "unset it")


def test_doctor_finds_a_running_installation_sound(up):
    done = up.pat("doctor")
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"running at {up.url}" in done.stdout
    assert "kernel limits" in done.stdout


def test_doctor_names_every_fault_with_its_remedy(tmp_path):
    (tmp_path / "file").touch()
    stack = Stack(tmp_path, PAT_DATA_DIR="file/data", REDIS_URL=f"unix://{tmp_path}/absent")
    done = stack.pat("doctor")
    faults = {line[6:19].strip(): line for line in done.stdout.splitlines() if "FAULT" in line}
    assert done.returncode == 1
    assert "Set PAT_DATA_DIR" in faults["Data folder"]
    assert "correct REDIS_URL" in faults["Redis"]
    assert "Sandbox" not in faults


def test_every_killed_child_comes_back(up):
    assert knows_its_token(up)
    before = up.pids()
    for pid in before.values():
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: set(up.pids()) == CHILDREN and not set(up.pids().items()) & before.items())
    wait_for(lambda: knows_its_token(up))
    assert "postgres ended with signal 9; restarting it" in up.log()


def test_kill_9_leaves_nothing_and_the_next_start_has_the_data(up):
    assert knows_its_token(up)
    processes, url = descendants(up), up.url
    up.stop(signal.SIGKILL)
    up.start(port=url.rpartition(":")[2])
    assert living(processes) == []
    assert up.url == url
    assert knows_its_token(up)


def test_ctrl_c_leaves_nothing_and_commands_still_work(up):
    processes = descendants(up)
    assert up.stop(signal.SIGINT) == 0
    assert living(processes) == []
    assert not (up.data_dir / "server.json").exists()

    done = up.pat("token")
    assert (done.returncode, done.stderr) == (0, "")
    assert len(done.stdout.split()) == 1
