"""The real Codex CLI, in a workspace that had to be restored."""

import pytest

from teams.models import Step
from teams.runtime.harnesses import codex
from tests.support.experiments import ended, run
from tests.support.model_server import ModelServer
from tests.support.responses import respond, shell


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
