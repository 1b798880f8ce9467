import json
from itertools import pairwise
from types import SimpleNamespace

import pytest

from teams.models import Experiment, Step
from teams.queries.health import health
from teams.runtime.agent import stand_ins
from teams.runtime.agent.thread import AgentEnds
from tests.support.complaints import tool_use_failed
from tests.support.experiments import agents_of, answer, ended, launch, run, steps_of
from tests.support.model_server import ModelServer, Raw, Say, in_turn
from tests.support.records import step as record_step

USAGE = {"prompt_tokens": 1_000, "completion_tokens": 300}


def test_a_bad_reply_is_a_step_that_is_charged_its_usage_and_tells_the_model(stack, problem):
    malformed = {"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL", "message": {}}
    script = in_turn(
        answer(7),
        Say(usage=USAGE),
        Raw(200, {"choices": [malformed], "usage": USAGE}),
        tool_use_failed("prompt is too long"),
        answer(8),
    )
    with ModelServer(script) as server:
        done = run(stack, problem, server, max_steps=5)

    [agent] = agents_of(done)
    _, empty, unread, refused, _ = steps = steps_of(stack, agent)
    assert (agent["stop_reason"], agent["score"], len(server.requests)) == ("max_steps", 8, 5)
    assert [step["fault"] for step in steps] == ["", "empty_reply", *["bad_generation"] * 2, ""]
    assert empty["cost"] == unread["cost"] == pytest.approx(0.005)
    assert refused["estimated"]
    assert 0 < refused["output_tokens"] < 300
    assert done["cost"] == pytest.approx(sum(step["cost"] for step in steps))
    for earlier, later in pairwise(server.requests):
        assert later.messages[: len(earlier.messages)] == earlier.messages
    last = server.requests[-1].messages
    assert [message["role"] for message in last[-6:]] == ["assistant", "user"] * 3
    assert "Failed to call a function" in last[-1]["content"]
    errors = health(Experiment.objects.get(pk=done["id"])).errors
    assert [(each.kind, each.count) for each in errors] == [
        ("bad generation", 2),
        ("empty reply", 1),
    ]


@pytest.mark.heavy
def test_an_agent_with_only_bad_replies_waits_ever_longer_and_ends_as_stuck(stack, problem):
    """Most of its replies are written into the record, to spare the waits."""
    with ModelServer(lambda _: Say(usage=USAGE)) as server:
        done = ended(stack, launch(stack, problem, server, max_steps=1))
    first = Step.objects.get(agent=agents_of(done)[0]["id"])
    waits = []
    thread = SimpleNamespace(agent=first.agent, sleep=waits.append)
    for fault in ("bad_generation", "", *["empty_reply"] * 9):
        latest = record_step(first.agent, at=first.at, fault=fault, wire=json.dumps([]))
        stand_ins.wait_after(thread, latest)
    assert waits == [0.5, 0, 0.5, 1, 2, 4, 8, 16, 30, 30]

    latest = record_step(first.agent, at=first.at, fault="empty_reply")
    with pytest.raises(AgentEnds, match=r"STUCK.*last 10 replies"):
        stand_ins.wait_after(thread, latest)
    assert done["status"] == "finished"
