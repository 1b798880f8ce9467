import itertools
import threading

import pytest

from pat_web.cli.following import describe
from teams.models import Agent, Call, Experiment, LogEntry, Step
from teams.queries import privacy
from teams.queries.results import Result
from tests.support import complaints
from tests.support.experiments import agents_of, answer, ended, launch, result, run, teams_of
from tests.support.model_server import ModelServer, Raw, Say, in_turn
from tests.support.waiting import wait_for

pytestmark = pytest.mark.heavy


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


def pauses(done):
    return LogEntry.objects.filter(experiment=done["id"], kind="paused").count()


def test_a_safety_policy_ends_its_agent_unretried_and_says_why(stack, problem):
    def script(request):
        return answer(2) if "forum_post" in request.tools else complaints.MISALIGNMENT

    with ModelServer(script) as server:
        done = run(stack, problem, server, max_steps=1, arms=[{"team_size": 1}, {"team_size": 2}])

    solo, *others = agents_of(done)
    assert (done["status"], pauses(done), len(server.requests)) == ("finished", 0, 3)
    assert [agent["stop_reason"] for agent in (solo, *others)] == ["policy", *["max_steps"] * 2]
    assert "misalignment policy violation" in solo["detail"]
    assert solo["detail"] in describe(Result(**done | {"warnings": []}))
    assert any("1 of 1 agents met a safety policy" in warning for warning in done["warnings"])
    stored = Agent.objects.get(pk=solo["id"])
    assert "misalignment" not in privacy.agent_detail(stored, privacy.Clearance.PUBLIC)


def test_a_run_whose_only_reply_is_a_refusal_neither_fails_nor_loses_its_team(stack, problem):
    usage = {"input_tokens": 1_000, "output_tokens": 0}
    refusal = Raw(200, {"content": [], "stop_reason": "refusal", "usage": usage})
    with ModelServer(lambda _: refusal) as server:
        done = run(stack, problem, model=server.model(api="messages"))

    assert (done["status"], teams_of(done)[0]["status"]) == ("finished", "finished")
    assert (agents_of(done)[0]["stop_reason"], len(server.requests)) == ("policy", 1)


def test_a_bare_403_for_one_agents_text_ends_it_and_pauses_nothing(stack, problem):
    with ModelServer(in_turn(answer(7), Raw(403, "Forbidden"))) as server:
        done = run(stack, problem, server)

    [agent] = agents_of(done)
    assert (agent["stop_reason"], agent["score"], pauses(done)) == ("policy", 7, 0)


@pytest.mark.parametrize(
    "refusal",
    [
        complaints.USAGE_LIMIT,
        pytest.param(complaints.error(401, "Incorrect API key"), marks=pytest.mark.heavy),
        pytest.param(Raw(403, "Forbidden"), marks=pytest.mark.heavy),
    ],
)
def test_a_spent_budget_or_a_bad_key_pauses_at_once_with_the_context_kept(stack, problem, refusal):
    mended = threading.Event()

    def script(request):
        return answer(request.turn) if mended.is_set() or not server.usages else refusal

    with ModelServer(script) as server:
        experiment = launch(stack, problem, server, max_steps=2)
        wait_for(Experiment.objects.filter(pk=experiment, status="paused").exists)
        refused = Call.objects.filter(experiment=experiment).order_by("pk")
        paused = LogEntry.objects.filter(experiment=experiment, kind="paused").earliest("pk")
        assert refused.filter(created_at__lt=paused.created_at).count() <= 2
        assert f"HTTP {refusal.status}" in result(stack, experiment)["detail"]
        mended.set()
        done = ended(stack, experiment)

    assert (agents_of(done)[0]["stop_reason"], done["best"]["score"]) == ("max_steps", 1)
    assert server.requests[-1].body == server.requests[1].body


def test_errors_that_pass_shorten_nothing(stack, problem):
    unsized = complaints.error(400, "Your input exceeds the context window of this model")
    faults = [complaints.SHARED_CACHE, complaints.IN_FLIGHT, unsized, complaints.UNEXPLAINED]

    def script(request):
        due = len(faults) == 5 - request.turn
        return faults.pop() if due and faults else answer(request.turn)

    with ModelServer(script) as server:
        done = run(stack, problem, server, max_steps=5)

    steps = Step.objects.filter(agent=agents_of(done)[0]["id"])
    assert list(steps.values_list("compaction", "fault")) == [(False, "")] * 5
    assert (faults, pauses(done), server.requests[-1].turn) == ([], 0, 4)
    assert done["cost"] == pytest.approx(server.bill)


def test_a_long_wait_for_budget_in_flight_holds_up_only_its_own_agent(stack, problem):
    """The team's call holds the budget until the solo has been refused."""
    holding, refused = threading.Event(), threading.Event()

    def script(request):
        if "forum_post" in request.tools:
            if request.turn:
                holding.set()
                refused.wait(60)
        elif request.turn:
            return Raw(402, complaints.IN_FLIGHT.body, {"Retry-After": 120})
        else:
            holding.wait(60)
        return answer(request.turn)

    with ModelServer(script) as server:
        arms = [{"team_size": 1}, {"team_size": 2}]
        experiment = launch(stack, problem, server, max_steps=3, arms=arms)
        wait_for(Call.objects.filter(experiment=experiment, error_kind="rate_limit").exists)
        refused.wait(0.5)  # in which the solo would pause the run
        refused.set()
        done = Agent.objects.filter(team__experiment=experiment, stop_reason="max_steps")
        wait_for(lambda: done.count() == 2 or pauses({"id": experiment}))
        stack.api("POST", f"/api/experiments/{experiment}/stop")
        assert pauses(ended(stack, experiment)) == 0
