"""A repository, mounted data, leased resources and added packages, through the whole system."""

import json
import subprocess

import pytest

from sandbox.resources import Resources
from tests.support.experiments import agents_of, ended, launch, result, run, write_problem
from tests.support.model_server import ModelServer, Say, call, in_turn, use
from tests.support.repositories import FAST, git, write_repository
from tests.support.tasks import write_task
from tests.support.waiting import wait_for

pytestmark = pytest.mark.heavy

SUBMIT = call("submit")


def test_a_team_turns_a_c_project_into_a_patch_that_applies_and_passes(stack, tmp_path):
    repo = write_repository(tmp_path / "my repo")
    assert stack.pat("problems", "new", tmp_path / "p", "--from-repo", repo).returncode == 0
    settings = tmp_path / "p" / "problem.toml"
    text = settings.read_text().replace("repeats = 3", "repeats = 1")
    settings.write_text(text.replace("max_error = 0.05", "max_error = 1"))  # the machine is busy
    author = in_turn(
        Say([call("shell", command="echo >> tests/test.c"), SUBMIT]),
        Say(
            [
                call("shell", command=f"git checkout tests; echo '{FAST}' > total.c; make test"),
                SUBMIT,
                call("forum_post", title="Gauss", body="--- a/x\n+++ b/x", attach_best=True),
            ]
        ),
        use("forum_list"),
    )
    take = call("shell", command="git apply forum/1/changes.patch && rm notes.txt")
    roles = {}

    def script(request):
        if request.turn == 0:
            return (
                author(request)
                if roles.setdefault("first", request) is request
                else use("forum_list")
            )
        if "tests/test.c" in json.dumps(request.messages[1:]):
            return author(request)
        wait_for(lambda: any("Posted as" in str(each.results) for each in server.requests), 200)
        return Say([call("forum_read", number=1), take, SUBMIT][: 3 if request.turn == 1 else 1])

    with ModelServer(script) as server:
        pk = launch(
            stack,
            str(tmp_path / "p"),
            server,
            arms=[{"team_size": 2}],
            max_steps=3,
            time_limit="10m",
        )
        done = ended(stack, pk, 280)

    assert "tests/test.c is protected" in str([request.results for request in server.requests])
    assert all(agent["score"] for agent in agents_of(done))
    assert done["best"]["confirmed_score"] > 1
    git(repo, "apply", given=stack.pat("best", pk, "--patch").stdout.encode())
    assert (repo / "total.c").read_text().strip() == FAST.strip()
    subprocess.run(["make", "test"], cwd=repo, check=True)


def test_data_is_mounted_where_it_lies_and_a_change_pauses_the_run(stack, tmp_path):
    settings = """data.big = { path = "big", visible_to = ["agent"] }
    data.labels = { path = "../labels", visible_to = ["score"] }"""
    problem = write_problem(tmp_path / "p", settings=settings)
    (tmp_path / "labels").write_text("1")
    (tmp_path / "p" / "big").mkdir()
    with (tmp_path / "p" / "big" / "blob").open("wb") as blob:
        blob.truncate(250 * 10**6)  # more than a problem's folder may hold

    def script(request):
        if request.turn == 0:
            return use(
                "shell", command="ls /data; stat -c %s /data/big/blob; touch /data/big/x; sleep 1"
            )
        (tmp_path / "labels").write_text("2")
        return Say([SUBMIT])

    with ModelServer(script) as server:
        pk = launch(stack, problem, server, max_steps=2)
        wait_for(lambda: "“labels”" in result(stack, pk)["detail"])
        (tmp_path / "labels").write_text("1")
        stack.api("POST", f"/api/experiments/{pk}/resume")
        assert ended(stack, pk)["best"]["score"] == 1
    assert server.requests[1].results[0].startswith("big\n250000000\ntouch: cannot touch")


def test_an_agent_has_the_sample_and_never_the_hidden_input(stack, tmp_path):
    problem = write_problem(tmp_path / "p", settings='run.command = "python -S answer.txt"')
    write_task(tmp_path / "p", {"input/test.txt": "ZEBRA", "sample/test.txt": "public"})
    spill = call("write_file", path="answer.txt", content='int(open("/input/test.txt").read())')
    calls = [call("shell", command="cat /input/test.txt"), spill, SUBMIT]
    with ModelServer(in_turn(Say(calls), use("shell", command="true"))) as server:
        run(stack, problem, server, max_steps=2)
    read, _, verdict = server.requests[1].results
    assert read.startswith("public")
    assert "ValueError at answer.txt, line 1" in verdict
    assert "base 10: 'public'" in verdict
    heard = json.dumps(server.requests[1].messages)
    assert "/input holds a public sample" in heard
    assert "on the sample.\\n- You have" in heard
    assert "ZEBRA" not in heard


def test_a_command_waits_for_its_resource_outside_its_timeout(stack, tmp_path, cache_dir):
    problem = write_problem(tmp_path / "p", settings='agent.resources = ["core"]')
    ask = use("shell", command="echo $PAT_RESOURCE_CORE", resources=["core"], timeout=2)
    with ModelServer(in_turn(ask)) as server:
        with Resources(cache_dir).hold(["core"]) as held:
            pk = launch(stack, problem, server, max_steps=2)
            wait_for(
                lambda: server.requests and result(stack, pk)["arms"][0]["teams"][0]["seconds"] > 4
            )
            assert len(server.requests) == 1
        ended(stack, pk)
    assert server.requests[1].results[0].startswith(f"{held['core']}\n")


def test_an_installed_package_goes_with_the_submission_and_others_are_refused(stack, tmp_path):
    settings = 'environment.allow_install = ["Six"]\nrun.command = "python -c \'import six\'"'
    problem = write_problem(tmp_path / "p", settings=settings)
    smuggle = call("write_file", path="pat-requirements.txt", content="idna==3.10")
    calls = [SUBMIT, call("install", package="idna"), call("install", package="six"), SUBMIT]
    calls += [call("shell", command="python -c 'import six; print(six.__file__)'"), smuggle, SUBMIT]
    with ModelServer(in_turn(Say(calls), use("write_file", path="x", content=""))) as server:
        (tmp_path / "p" / "starter" / "answer.txt").unlink()  # or it would be refused at launch
        calls.insert(0, call("write_file", path="answer.txt", content="3"))
        run(stack, problem, server, max_steps=2)
    _, without, refused, _, scored, imported, _, smuggled = server.requests[1].results
    assert "No module named 'six'" in without
    assert "idna may not be installed" in refused
    assert scored.startswith("valid")
    assert imported == "/opt/added/six.py"
    assert "names idna" in smuggled
