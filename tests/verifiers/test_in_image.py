"""Scoring in the image, and a workspace that comes from it, on a real engine."""

import os
import re
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from inputs.faults import InputError
from sandbox import open_sandbox, ports
from sandbox.files import File
from sandbox.protocol import Command, SandboxError
from sandbox.resources import Resources
from tests.support.experiments import agents_of, run, steps_of
from tests.support.harbor import BASE, DOCKERFILE, SETTINGS, import_base, write_task
from tests.support.model_server import ModelServer, Say, call
from tests.support.stack import Stack
from tests.support.waiting import wait_for
from verifiers.config import CHANGES_FILE
from verifiers.consulting import Account
from verifiers.importers import load_any
from verifiers.judge import Judge
from verifiers.verdict import Verdict

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def judge(docker_engine, cache_dir):
    """The default sandbox, which turns to Docker for an image."""
    import_base(docker_engine)
    return Judge(open_sandbox("bubblewrap", cache_dir), cache_dir, Resources(cache_dir))


@pytest.fixture
def task(judge, tmp_path):
    def task(changes=()):
        return judge.prepared(load_any(write_task(tmp_path / "task", changes), judge.cache_dir))

    return task


def acting(judge, problem, script):
    """Judge a solution whose script the tests run once they have written their reward."""
    return judge.judge(problem, {"act.sh": File(script.encode())})


def test_tests_run_as_root_in_a_fresh_container_and_only_the_reward_file_counts(judge, task):
    problem = task()
    script = """
        set -e
        [[ $UID$OWN$GREETING$HOME$PWD$(nproc) == 0imagehello/root/app1 ]]
        [[ $(cat /proc/self/status) == *CapEff:?00000000000000eb* && ! -e /solution ]]
        [[ $(cat /proc/net/dev) != *eth0* ]]
        touch /left /tests/left
        echo '{"reward": 7, "correct": true, "why": null}' > /logs/verifier/reward.json
        printf 'reward.txt\\n1000\\n{"score": 1000}'
        exit 3
    """
    judgement = acting(judge, problem, script)
    assert (judgement.score, judgement.metrics) == (7, {"correct": True, "why": None})
    assert "SECRET-OUTPUT" in judgement.withheld
    assert judgement.feedback == 'The tests also report {"correct": true, "why": null}'
    again = acting(judge, problem, "[[ ! -e /left ]] || echo 0 > /logs/verifier/reward.txt")
    assert again.score == 102  # and not the 99 that the image holds


def test_tests_reach_their_model(judge, tmp_path):
    class Models:
        account, model_name, waited = Account(), "wise", float

        @contextmanager
        def consult(self, scorer, socket):
            async def answer(connection):
                connection.send(b"7\n")

            with (
                ports.listen(socket.parent, socket.name) as listener,
                ports.in_background(lambda: ports.serve(listener, answer, 1)),
            ):
                yield self

    task = write_task(tmp_path / "task", {"pat.toml": "score.model = 'referee'"})
    script = """
        address=${OPENAI_BASE_URL#http://} && address=${address%/v1}
        head -1 < /dev/tcp/${address/:/\\/} > /logs/verifier/reward.txt
    """
    judgement = acting(replace(judge, models=Models()), load_any(task, judge.cache_dir), script)
    assert judgement.score == 7, judgement.in_full


def test_a_reward_that_is_a_link_to_a_file_of_the_host_is_no_score(judge, task, tmp_path):
    (tmp_path / "host.txt").write_text("5")
    judgement = acting(judge, task(), f"ln -sf {tmp_path}/host.txt /logs/verifier/reward.txt")
    assert judgement.verdict is Verdict.INVALID
    assert "wrote neither reward.json nor reward.txt" in judgement.withheld
    assert "SECRET-OUTPUT" not in judgement.feedback


@pytest.mark.parametrize(
    ("script", "limit"),
    [
        ("sleep 600", "time limit of 2s"),
        ("x=1; while :; do x=$x$x$x$x; done", "memory limit"),
        ("for n in 1 2 3; do head -c 9M /dev/zero > /big$n; done; sleep 600", "disk limit"),
    ],
)
def test_a_broken_limit_is_invalid_though_a_reward_was_written(judge, task, script, limit):
    problem = task()
    if "time" in limit:
        score = problem.config.score.model_copy(update={"timeout": 2})
        problem = replace(problem, config=problem.config.model_copy(update={"score": score}))
    judgement = acting(judge, problem, script)
    assert judgement.verdict is Verdict.INVALID
    assert limit in judgement.feedback


def test_the_changes_to_a_workspace_reach_the_tests(judge, task, tmp_path):
    problem, workspace, home = task(), tmp_path / "workspace", tmp_path / "home"
    judge.lay_out(problem, workspace, {})
    assert judge.work_in(problem, workspace) == problem.starter_solution()
    home.mkdir()
    script = """
        [[ $(cat ~/.tool/rc) == kept && $(make) == *'up to date'* && ! -e /tests/test.sh ]] || exit
        echo 5 > number.txt; rm spare.txt; ln -s /etc/passwd link; mkdir empty target
        touch target/CACHEDIR.TAG target/large
        echo '[[ -L link && -d empty && ! -e spare.txt && ! -e target ]] ||
            echo 0 > /logs/verifier/reward.txt' > act.sh
    """
    environment = problem.environment(judge.cache_dir)
    places = {"workdir": "/app", "writable_at": "/app", "home": home, "opens_root_home": True}
    assert judge.sandbox.run(Command(script, workspace, environment, 60, **places)).exit_code == 0
    files = judge.work_in(problem, workspace)
    assert files.keys() == {CHANGES_FILE, "number.txt", "act.sh"}
    assert judge.judge(problem, files).score == 110


def test_a_handed_in_program_is_built_again_from_the_source(judge, task):
    stale = {"built.txt": File(b"\x7fELF, from a source that has since been put back")}
    assert judge.judge(task(), stale).score == 102


def test_a_scorers_own_image_gets_the_solutions_part_of_the_workspace(judge, tmp_path):
    files = {
        "problem.toml": (
            'title = "Two images"\nsolution = ["*.txt"]\n'
            '[environment]\ncontext = "environment"\nworkdir = "/app"\n'
            f'[score]\nin_image = true\nimage = "{BASE}"\ncommand = "bash /tests/count.sh"\n'
        ),
        "statement.md": "Count.",
        "tests/count.sh": 'echo "{\\"score\\": $(<number.txt), \\"feedback\\": \\"$(echo *)\\"}"',
    }
    problem = judge.prepared(load_any(write_task(tmp_path, files), judge.cache_dir))
    judgement = judge.judge(problem, {"number.txt": File(b"8")})
    assert (judgement.score, judgement.feedback) == (8, "built.txt number.txt spare.txt")


def test_an_image_that_will_not_build_shows_the_end_of_its_log_and_keeps_it_all(judge, task):
    step = "RUN for n in {1..500}; do echo line-$n; done; exit 3\n"
    with pytest.raises(InputError, match=r"(?s)line-499\nline-500.*code: 3") as failure:
        judge.try_starter(task({"environment/Dockerfile": DOCKERFILE + step}))
    assert "line-1\n" in Path(re.search(r"log is in (\S+),", str(failure.value))[1]).read_text()


def test_a_build_is_ended_at_its_time_limit(judge, task, docker_engine):
    slow = {
        "environment/Dockerfile": f"FROM {BASE}\nWORKDIR /app\nRUN sleep 600\n",
        "task.toml": f"{SETTINGS}build_timeout_sec = 2\n",
    }
    with pytest.raises(SandboxError, match="Dockerfile within 2s"):
        judge.require_environment(task(slow))
    wait_for(lambda: not docker_engine.containers.list(ignore_removed=True))


def test_a_working_folder_over_the_disk_limit_is_refused(judge, task):
    large = {"environment/Dockerfile": f"{DOCKERFILE}RUN head -c 17M /dev/zero > data\n"}
    with pytest.raises(SandboxError, match="/app is over the disk limit of 16 MiB"):
        judge.try_starter(task(large))


def test_a_machine_with_too_few_cpus_gives_no_score(judge, task):
    problem, more = task(), len(os.sched_getaffinity(0)) + 1
    limits = problem.config.limits.model_copy(update={"cpus": more})
    problem = replace(problem, config=problem.config.model_copy(update={"limits": limits}))
    judgement = judge.judge(problem, problem.starter_solution())
    assert judgement.verdict is Verdict.ERROR
    assert f"it needs {more} CPUs" in judgement.feedback


def test_an_agent_works_in_the_tasks_folder_and_its_run_is_scored(judge, tmp_path):
    look = "echo $PWD $GREETING $(cat number.txt ~/.tool/rc) /tests/*"
    calls = [
        call("shell", command=look),
        call("write_file", path="/app/number.txt", content="21"),
        call("submit"),
    ]
    asked = []
    with (
        ModelServer(lambda request: asked.append(request) or Say(calls)) as server,
        Stack(tmp_path).with_tables() as stack,
    ):
        done = run(stack, str(write_task(tmp_path / "task")), server, max_steps=1)
        [agent] = agents_of(done)
        steps = str(steps_of(stack, agent))
    assert agent["score"] == 142, steps
    assert "/app hello 1 kept /tests/baked.txt" in steps
    assert "SECRET" not in steps
    told = str(asked[0].body)
    assert "/workspace" not in told
    assert "It has the usual shell tools, make." in told  # and not pat's Python, which tests lack
