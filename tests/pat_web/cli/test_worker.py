"""Several machines, each with a data folder of its own."""

import os
import shutil
import threading
from contextlib import ExitStack

import pytest
from django.db import connection

from teams.actions.scheduling import workers
from teams.models import Agent, Cargo, Evaluation, Snapshot, Worker
from tests.support.experiments import agents_of, ended, launch, run, write_problem
from tests.support.harbor import BASE, import_base
from tests.support.model_server import ModelServer, Raw, in_turn, use
from tests.support.stack import Stack
from tests.support.waiting import wait_for
from tests.support.workers import drain_busy_worker, drain_own_worker, machine

BUILD = "head -c 25000000 /dev/urandom > big; ln -s big link; md5sum link > sum"
CHECK = "md5sum -c sum && test -L link && echo 5 > answer.txt"


@pytest.mark.heavy
@pytest.mark.parametrize("database", ["private", "shared"])
def test_pat_up_carries_as_it_stops_only_if_another_machine_could_join(stack, tmp_path, database):
    with ModelServer(in_turn(use("shell", command=BUILD))) as server, ExitStack() as stop:
        up = stack if database == "shared" else stop.enter_context(Stack(tmp_path).with_tables())
        pk = run(up, write_problem(tmp_path / "p"), server, max_steps=1)["id"]
        up.stop()
        up.start()
        size = up.api("GET", f"/api/experiments/{pk}/workspaces").json()["size"]
    assert round(size / 25e6) == (2 if database == "shared" else 1)


def test_a_lone_machine_takes_a_snapshot_of_an_agent_that_ends_or_is_paused(stack, tmp_path):
    problem = write_problem(tmp_path / "p")
    with ModelServer(in_turn(use("shell", command="echo idea > idea.py"), Raw(402))) as server:
        over, paused = (launch(stack, problem, server, max_steps=steps) for steps in (1, 2))
        taken = Snapshot.objects.filter(agent__team__experiment__in=(over, paused))
        wait_for(lambda: taken.count() == 2)
        assert stack.api("POST", f"/api/experiments/{paused}/stop").status_code == 200
        ended(stack, paused)


@pytest.mark.heavy
def test_a_workspace_that_could_not_be_carried_is_reported_and_tried_again(stack, tmp_path):
    with ModelServer(in_turn(use("shell", command="echo idea > idea.py"))) as server:
        pk = run(stack, write_problem(tmp_path / "p"), server, max_steps=1)["id"]
    with connection.cursor() as cursor:
        cursor.execute(
            "ALTER TABLE teams_cargopart ADD CONSTRAINT full_disk CHECK (false) NOT VALID"
        )
        stack.stop()
        cursor.execute("ALTER TABLE teams_cargopart DROP CONSTRAINT full_disk")
    said = stack.log()
    stack.start().stop()
    carried = Cargo.objects.filter(agent__team__experiment=pk, state="loaded").exists()
    stack.start()
    assert "could NOT be carried" in said
    assert carried


@pytest.mark.heavy
@pytest.mark.timeout(600)
def test_a_lone_worker_that_is_stopped_and_replaced_loses_nothing(stack, tmp_path):
    """Of its two agents, one has ended and the other is at work."""
    problem, gate = write_problem(tmp_path / "p"), threading.Event()
    replies = in_turn(use("shell", command=BUILD), use("shell", command=CHECK), use("submit"))

    def script(request):
        if request.turn == 1:
            gate.wait(200)
        return replies(request)

    drain_own_worker(stack)
    with ModelServer(script) as server:
        with machine(stack, tmp_path / "a", "--role=agents"):
            over = run(stack, problem, server, max_steps=1, time_limit="10m")["id"]
            live = launch(stack, problem, server, max_steps=3, time_limit="10m")
            wait_for(lambda: any(request.turn == 1 for request in server.requests), 120)
        shutil.rmtree(tmp_path / "a")
        gate.set()
        with machine(stack, tmp_path / "b", "--role=agents"):
            stack.api("POST", f"/api/experiments/{over}/extend", {"steps": 2})
            assert [ended(stack, pk)["best"]["score"] for pk in (live, over)] == [5, 5]
            assert not Cargo.objects.filter(agent__team__experiment__in=(live, over)).exists()
    assert "moved to another machine" not in str([each.messages for each in server.requests])


@pytest.mark.timeout(600)
@pytest.mark.heavy
def test_a_drain_carries_the_workspace_of_a_paused_agent(stack, tmp_path):
    gate = threading.Event()
    commands = (BUILD, "echo this one is cut off by the move", CHECK)
    replies = in_turn(*(use("shell", command=each) for each in commands), use("submit"))

    def script(request):
        if request.turn == 1:
            gate.wait(200)
        return replies(request)

    drain_own_worker(stack)
    with ModelServer(script) as server, machine(stack, tmp_path / "a", "--role=agents") as first:
        pk = launch(stack, write_problem(tmp_path / "p"), server, max_steps=4, time_limit="10m")
        wait_for(lambda: len(server.requests) == 2, 120)
        stack.api("POST", f"/api/experiments/{pk}/pause")
        gate.set()
        with machine(stack, tmp_path / "b", "--role=agents"):
            workers.drain(Agent.objects.get(team__experiment=pk).worker_id)
            assert first.wait(120) == 0
            stack.api("POST", f"/api/experiments/{pk}/resume")
            assert ended(stack, pk)["best"]["score"] == 5
    assert list((tmp_path / "b/workspaces").glob("*/*/big"))


@pytest.mark.heavy
@pytest.mark.timeout(600)
def test_an_agent_goes_on_from_a_snapshot_when_its_machine_is_lost_or_drained(stack, tmp_path):
    problem = write_problem(tmp_path / "p", settings='agent.resources = ["core"]')
    gates = {1: threading.Event(), 2: threading.Event()}
    replies = in_turn(
        use("shell", command="echo 4 > notes"),
        use("shell", command="cat notes; echo 5 > answer.txt"),
        use("submit"),
    )

    def script(request):
        if gate := gates.get(request.turn):
            gate.wait(200)
        return replies(request)

    with ModelServer(script) as server, machine(stack, tmp_path / "a", "--role=agents") as first:
        drain_own_worker(stack)
        with machine(stack, tmp_path / "b", "--role=agents") as second:
            pk = launch(stack, problem, server, max_steps=3, time_limit="10m")
            agents = Agent.objects.filter(team__experiment=pk)
            wait_for(lambda: agents.exclude(snapshot=None).exists() and len(server.requests) == 2)
            home = agents.get().home
            at_a = (tmp_path / "a/home/name").read_text() == home
            lost, folder = (first, "a") if at_a else (second, "b")
            lost.kill()
            shutil.rmtree(tmp_path / folder / "workspaces")
            # The worker outlives its parent by a moment, in which it must not hear a reply.
            wait_for(lambda: len(server.requests) == 3, 120)
            gates[1].set()
            wait_for(lambda: any(request.turn == 2 for request in server.requests), 120)
            assert "moved to another machine" in str(server.requests[-1].messages)
            assert server.requests[-1].results[1].startswith("4\n")

            with machine(stack, tmp_path / "c", "--role=agents"):
                drain_busy_worker(agents.get().worker_id)
                gates[2].set()
                assert ended(stack, pk)["best"]["score"] == 5
                assert (second if at_a else first).wait(60) == 0
    assert sum(request.turn == 2 for request in server.requests) == 1


@pytest.mark.heavy
@pytest.mark.timeout(600)
def test_workers_with_different_sandboxes_each_get_what_they_can_run(
    stack, docker_engine, tmp_path
):
    """One has only bubblewrap and the other only Docker. An agent moves from that to the first."""
    import_base(docker_engine)
    with_docker = {"PAT_SANDBOX": "docker", "DOCKER_HOST": os.environ["DOCKER_HOST"]}
    in_image = write_problem(tmp_path / "i", settings=f'environment.image = "{BASE}"')
    gate = threading.Event()
    commands = ("echo 5 > notes; id -u", "cat notes > answer.txt; echo >> notes; id -u")
    replies = in_turn(*(use("shell", command=each) for each in commands), use("submit"))

    def script(request):
        if request.turn == 1:
            gate.wait(300)
        return replies(request)

    drain_own_worker(stack)
    with (
        ModelServer(script) as held_up,
        ModelServer(replies) as server,
        machine(stack, tmp_path / "a", **with_docker) as docker_machine,
    ):
        moving = launch(stack, write_problem(tmp_path / "p"), held_up, max_steps=3)
        wait_for(lambda: len(held_up.requests) == 2, 200)
        with machine(stack, tmp_path / "b", DOCKER_HOST=f"unix://{tmp_path}/none"):
            done = run(stack, in_image, server, max_steps=3, arms=[{"team_size": 1, "teams": 4}])
            assert [agent["score"] for agent in agents_of(done)] == [5] * 4
            assert not Evaluation.objects.filter(verdict="error").exists()
            assert not list((tmp_path / "b").glob("workspaces/*"))

            workers.drain(Worker.objects.get(sandbox="docker", role="evaluations").pk)
            drain_busy_worker(Worker.objects.get(sandbox="docker", role="agents").pk)
            gate.set()
            assert ended(stack, moving)["best"]["score"] == 5
            assert docker_machine.wait(120) == 0
    assert [text.split()[0] for text in held_up.requests[-1].results] == ["65532", "1000"]


def test_a_worker_needs_the_deployments_settings(stack, tmp_path):
    alone = Stack(tmp_path).pat("worker")
    assert (alone.returncode, "Set DATABASE_URL, REDIS_URL" in alone.stderr) == (2, True)
    stranger = stack.pat("worker", env={"PAT_DATA_DIR": str(tmp_path), "PAT_SECRET_KEY": "other"})
    assert (stranger.returncode, "PAT_SECRET_KEY differs" in stranger.stderr) == (2, True)
