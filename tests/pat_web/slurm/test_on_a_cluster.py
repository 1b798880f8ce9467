"""Workers as the jobs of a real Slurm."""

import itertools
import json
import re
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from pat_web import shared_servers
from tests.support import slurm, wheels
from tests.support.experiments import SCORER, ended, launch, result, write_problem
from tests.support.model_server import ModelServer, Say, call, in_turn, use
from tests.support.stack import Stack
from tests.support.waiting import wait_for

pytestmark = pytest.mark.heavy

# A snapshot has no room for this file, so only a workspace that was carried whole passes the check.
BUILD = "head -c 25000000 /dev/urandom > big; md5sum big > sum; echo 0.$SRANDOM > answer.txt; nproc"
CHECK = "md5sum -c sum && echo 9 > answer.txt"
GATE = "until [ -e /tmp/go ]; do sleep 0.1; done"
# It holds a fraction until the test lets it go, and fails the submission if its command is killed.
GATED_SCORER = f"""
import subprocess
if open("/submission/answer.txt").read().startswith("0."):
    if subprocess.run(["bash", "-c", "{GATE}"]).returncode:
        print('{{"valid": false}}')
        raise SystemExit
{SCORER}"""
SCRIPT = """
import json, sys
from pat import Client

run = Client().launch(json.loads(sys.argv[1])).wait(timeout=250, progress=False)
found = {"result": run.result(), "best": run.best.score, "submissions": run.submissions()}
with open(sys.argv[2], "w") as file:
    json.dump(found, file, default=str)
"""


@pytest.fixture(scope="module")
def cluster():
    with slurm.cluster() as running:
        yield running


@contextmanager
def login_node(stack, cluster):
    stack.env |= cluster.env
    stack.with_tables().start(options=["--no-workers"])
    try:
        yield stack
    finally:
        stack.pat("slurm", "stop")
        wait_for(lambda: not cluster.jobs(), every=0.2)
        stack.stop()
        for log in sorted((stack.data_dir / "logs").glob("slurm/**/*.*")):
            print(f"--- {log}\n{log.read_text()}")  # which shows if the test fails


def start(stack, *options):
    done = stack.pat("slurm", "start", *options)
    assert done.returncode == 0, done.stderr
    return [int(number) for number in re.findall(r"\d+", done.stdout)]


def endings(stack):
    return json.loads((stack.data_dir / "slurm/pool.json").read_text())["endings"]


def processes(cluster, job):
    """Return the command line of each of the job's processes."""
    found = {}
    for pid in re.findall(r"(?m)^(\d+) ", cluster.run("scontrol", "listpids", job, check=False)):
        with suppress(psutil.Error):
            found[int(pid)] = " ".join(psutil.Process(int(pid)).cmdline())
    return found


def steps_of(stack, experiment_id):
    return result(stack, experiment_id)["arms"][0]["teams"][0]["agents"][0]["steps"]


def calls_of(stack, agent):
    steps = stack.api("GET", f"/api/agents/{agent['id']}/steps").json()["items"]
    assert [step["number"] for step in steps] == list(range(1, len(steps) + 1))
    return [each for step in steps for each in step["calls"]]


def test_a_scripts_run_ends_whole_though_one_of_its_two_jobs_is_cancelled(cluster, tmp_path):
    """The job is cancelled while it runs an agent's command and scores a submission."""
    at_second_step = itertools.count()

    def script(request):
        second = use("submit")
        if request.turn == 1 and next(at_second_step) == 0:
            second = use("shell", command="sleep 600; echo woke", timeout=900)
        last = use("shell", command=CHECK), use("submit")
        return in_turn(use("shell", command=BUILD), second, *last)(request)

    (scratch := tmp_path / "scratch").mkdir()
    up = wheels.stack(tmp_path, PAT_SERVERS_HOST="127.0.0.1", PROVIDER_API_KEY="sk-not-for-slurm")
    with ModelServer(script) as server, login_node(up, cluster):
        jobs = start(up, "--workers", 2, "--slots", 2, "--scratch", scratch, "--", "--mem=3G")
        wait_for(lambda: up.pat("slurm", "status").stdout.count("working") == 2, 120, every=1)

        shared = shared_servers.read(up.data_dir)
        shown = cluster.run("squeue", "--format=%all") + cluster.run(
            "scontrol", "-d", "show", "job"
        )
        shown += cluster.all_that_it_keeps().decode(errors="replace")
        shown += str([processes(cluster, job) for job in jobs])
        assert "pat_web.slurm.job" in shown and "SLURM_CONF=" in shown
        keys = up.env["PAT_SECRET_KEY"], up.env["PROVIDER_API_KEY"]
        for secret in (shared.postgres_password, shared.redis_password, *keys):
            assert secret not in shown
        assert shown.count("pat: agents") == 2  # So Slurm has track of the workers.
        assert set(up.pids()) == {"postgres", "redis", "web", "reconciler"}

        problem = write_problem(tmp_path / "problem", scorer=GATED_SCORER)
        with (tmp_path / "problem/problem.toml").open("a") as file:
            file.write('timeout = "4m"\n')
        spec = {
            "problem": problem,
            "model": server.model(),
            "arms": [{"team_size": 3}],
            **{"time_limit": "4m", "max_steps": 4, "preflight": False},
        }
        command = [wheels.python(), "-c", SCRIPT, json.dumps(spec), "found.json"]
        with subprocess.Popen(command, cwd=tmp_path, env=up.env) as user:

            def job_in_mid_work():
                assert user.poll() is None
                busy = {job: set(processes(cluster, job).values()) for job in jobs}
                return [job for job in jobs if {"sleep 600", f"bash -c {GATE}"} <= busy[job]]

            def script_has_ended():
                for job in set(cluster.jobs()) - {cancelled}:
                    for pid, line in processes(cluster, job).items():
                        if line == f"bash -c {GATE}":
                            with suppress(OSError):
                                Path(f"/proc/{pid}/root/tmp/go").touch()
                return user.poll() is not None

            try:
                (cancelled,) = wait_for(job_in_mid_work, 120, every=0.2)
                homes = [list(scratch.glob(f"pat-{job}-*/workspaces/[0-9]*")) for job in jobs]
                assert sorted(map(len, homes)) == [1, 2]
                cluster.run("scancel", cancelled)
                wait_for(script_has_ended, 250, every=0.3)
            finally:
                user.kill()

        found = json.loads((tmp_path / "found.json").read_text())
        (team,) = found["result"]["arms"][0]["teams"]
        assert (found["result"]["status"], found["best"]) == ("finished", 9)
        assert team["confirmed_score"] == 9
        assert [each["verdict"] for each in found["submissions"]] == ["valid"] * 5
        calls = [calls_of(up, agent) for agent in team["agents"]]
        assert [len(own) for own in calls] == [4, 4, 4]
        assert {own[0]["result"].split()[0] for own in calls} == {"1"}  # CPU, as its job has
        (cut_short,) = [each for own in calls for each in own if each["failed"]]
        assert cut_short["result"].startswith("[interrupted: ")

        wait_for(lambda: len(set(cluster.jobs()) - {cancelled}) == 2, every=0.2)
        assert endings(up) == [f"Job {cancelled} was cancelled, pre-empted or drained."]
    assert list(scratch.glob(f"pat-{cancelled}-*")) == []


def test_jobs_follow_their_time_limit_and_the_work_until_they_are_stopped(cluster, tmp_path):
    """This `pat up` listens on no address, which is enough where Slurm has no other node."""
    handed_over = threading.Event()

    def script(request):
        if request.turn == 0:
            return use("shell", command=BUILD)
        if any("big: OK" in text for text in request.results):
            return Say(text="The run is about to end.", delay=60)
        if handed_over.is_set():
            return Say([call("shell", command=CHECK), call("submit")])
        return use("shell", command=f"sleep 1; echo {request.turn}")

    problem = write_problem(tmp_path / "problem")
    with ModelServer(script) as server, login_node(Stack(tmp_path), cluster) as up:
        start(up, "--scratch", tmp_path / "missing")
        assert "No such file or directory" in wait_for(lambda: endings(up))[0]
        assert "failed: " in up.pat("slurm", "status").stdout

        start(up, "--idle", "4s", "--scratch", tmp_path, "--", "--time=1")
        pk = launch(up, problem, server, target_score=9)  # which waits for a job
        wait_for(lambda: steps_of(up, pk), 120, every=0.2)
        (first,) = cluster.jobs()
        limit = f"Job {first} left before its time limit."
        start(up, "--idle", "4s", "--scratch", tmp_path)  # Later jobs have an hour.
        refused = up.pat("slurm", "start", "--workers", 3, "--", "--partition=absent")
        assert refused.returncode == 1 and "invalid partition" in refused.stderr.lower()
        assert json.loads((up.data_dir / "slurm/request.json").read_text())["workers"] == 1

        wait_for(lambda: limit in (up.data_dir / "logs/reconciler.log").read_text(), 90)
        handed_over.set()
        (team,) = ended(up, pk)["arms"][0]["teams"]
        assert team["score"] == 9
        assert [each for each in calls_of(up, team["agents"][0])[:-1] if each["failed"]] == []
        assert "JobState=COMPLETED" in cluster.run("scontrol", "show", "job", first)

        wait_for(lambda: "after 4s with no work" in str(endings(up)[-1:]) and not cluster.jobs())
        assert "Left idle: 1" in up.pat("slurm", "status").stdout
        assert cluster.jobs() == []

        handed_over.clear()
        pk = launch(up, problem, server)
        wait_for(lambda: steps_of(up, pk), 120, every=0.2)
        assert up.pat("slurm", "stop").returncode == 0
        wait_for(lambda: not cluster.jobs(), every=0.2)
        status = up.pat("slurm", "status").stdout  # by when the keeper has made another pass
        assert status.startswith("No workers are asked for") and cluster.jobs() == []
        assert list(up.data_dir.glob("slurm/*.json")) == list(tmp_path.glob("pat-*")) == []
