"""The real Codex CLI, when its agent goes on with another worker."""

import os
import signal
import threading

import pytest

from teams.models import Call, Step, Worker
from teams.runtime.harnesses import codex
from tests.support.experiments import ended, launch, run
from tests.support.model_server import ModelServer
from tests.support.responses import respond, said, shell, turn
from tests.support.waiting import wait_for


@pytest.mark.heavy
def test_its_new_conversation_is_told_which_files_it_has_lost(stack, problem, cache_dir):
    codex.install(cache_dir)
    with ModelServer(lambda request: respond(server, request, shell("true"))) as server:
        arms, model = [{"team_size": 1, "harness": "codex"}], server.model(api="responses")
        pk = run(stack, problem, model=model, arms=arms, max_steps=1)["id"]
        stack.api("POST", f"/api/experiments/{pk}/clean")
        stack.api("POST", f"/api/experiments/{pk}/extend", {"steps": 1})
        ended(stack, pk)
    assert "deleted to free the disk" in str(server.requests[-1].body)
    assert "deleted to free the disk" in Step.objects.get(number=1).notice
    assert not any("files are unchanged" in text for text in said(server.requests[-1]))


@pytest.mark.heavy
def test_a_reply_that_came_as_its_worker_stopped_is_carried_out_by_the_next(
    stack, problem, cache_dir
):
    codex.install(cache_dir)
    gate = threading.Event()

    def script(request):
        gate.wait(200)
        command = "submit" if turn(request) else "echo 6 > answer.txt"
        return respond(server, request, shell(command))

    with ModelServer(script) as server:
        arms, model = [{"team_size": 1, "harness": "codex"}], server.model(api="responses")
        pk = launch(stack, problem, model=model, arms=arms, max_steps=2)
        wait_for(lambda: server.requests, 120)
        os.kill(pid := stack.pids()["agents"], signal.SIGTERM)
        wait_for(lambda: not Worker.objects.filter(pid=pid, draining=False).exists())
        gate.set()
        assert ended(stack, pk)["best"]["score"] == 6
    assert (len(server.requests), Call.objects.count()) == (2, 0)
