import itertools
import threading

from teams.models import Agent, Call
from tests.support.experiments import agents_of, answer, ended, launch
from tests.support.model_server import ModelServer, Raw, Say
from tests.support.waiting import wait_for


def test_a_provider_that_rejects_every_request_for_a_while_loses_no_agent(stack, problem):
    """Neither a reply that was under way nor a compaction shows that it works for others."""
    asked, slow, mended = itertools.count(), threading.Lock(), threading.Event()

    def script(request):
        if mended.is_set():
            return answer(2)
        if next(asked) < 3:
            return Say(answer(1).calls, delay=2 if slow.acquire(blocking=False) else 0)
        return Raw(400, {"error": {"message": "This organization has been disabled"}})

    with ModelServer(script) as server:
        experiment = launch(stack, problem, server, max_steps=4, arms=[{"team_size": 3}])
        refused = Call.objects.filter(experiment=experiment, error_kind="rejected")
        dead = Agent.objects.filter(team__experiment=experiment, stop_reason="error")
        wait_for(lambda: refused.count() >= 9 or dead.exists())
        mended.set()
        done = ended(stack, experiment)
    assert [(each["stop_reason"], each["score"]) for each in agents_of(done)] == [
        ("max_steps", 2)
    ] * 3


def test_an_agent_that_alone_is_rejected_ends_while_others_are_answered(stack, problem):
    asked = itertools.count(1)

    def script(request):
        if "forum_post" not in request.tools and server.usages:  # the solo
            return Raw(400, {"error": {"message": "This content is not allowed"}})
        return Say(answer(next(asked) % 50).calls, delay=0.3)

    with ModelServer(script) as server:
        arms = [{"team_size": 1}, {"team_size": 2}]
        experiment = launch(stack, problem, server, arms=arms, preflight=True)
        agents = Agent.objects.filter(team__experiment=experiment).order_by("team__arm__index")
        wait_for(agents.filter(stop_reason="error").exists)
        stack.api("POST", f"/api/experiments/{experiment}/stop")
        ended(stack, experiment)
    assert [agent.stop_reason for agent in agents] == ["error", "stopped", "stopped"]
