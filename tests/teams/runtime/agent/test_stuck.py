import json
from dataclasses import asdict

import pytest

from llm.completion import ToolCall
from teams.models import Agent, Step, ToolResult
from teams.runtime.agent.stuck import END_AFTER, LONGEST_CYCLE, RepeatDetector
from teams.runtime.agent.thread import AgentEnds
from tests.support.experiments import agents_of, answer, run
from tests.support.model_server import ModelServer, Raw, Say, in_turn, use

TALK = Step(text="I am done.")


def step(command, output="", **more):
    call = ToolCall("id", "shell", json.dumps({"command": command}))
    return Step(calls=[asdict(call)], results=[asdict(ToolResult(output, **more))])


def watched(steps):
    detector = RepeatDetector()
    for each in steps:
        detector.add(each)
        detector.check()
    return detector


@pytest.mark.parametrize(
    ("steps", "detail"),
    [
        ([step("ls", time_left=n) for n in range(30)], "same calls"),
        ([step(n % LONGEST_CYCLE) for n in range(30)], "same calls"),
        ([step("ls"), TALK] * 15, "same calls"),
        ([step("ls"), Step(compaction=True)] * 15, "same calls"),
        ([step("hang", seconds=120, failed=True)] * 30, "same calls"),
        ([step("post", f"#{n}", data={"post": n}) for n in range(30)], "same calls"),
        ([step("seq", f"in {n}.log", data={"log": f"{n}.log"}) for n in range(30)], "same calls"),
        ([step("job", data={"job": 1, "running": False})] * 30, "same calls"),
        ([Step(text=str(n)) for n in range(30)], "no tool"),
    ],
)
def test_a_rut_ends_the_agent(steps, detail):
    with pytest.raises(AgentEnds, match=detail):
        watched(steps)


@pytest.mark.parametrize(
    "steps",
    [
        [step("./search", output=str(n)) for n in range(30)],
        [step("sleep 30; ls", seconds=30)] * 30,
        [step("job", data={"job": 1, "running": True}), step("look at the forum")] * 15,
        [each for n in range(30) for each in (step(n), TALK, TALK)],
        [each for n in range(30) for each in (step(n), step("look at the forum"))],
    ],
)
def test_waiting_and_varied_work_are_left_alone(steps):
    detector = watched(steps)

    assert (detector.pause, detector.needs_nudge(steps[-1].tool_calls)) == (0, False)


def test_pauses_grow_and_new_work_ends_them():
    pauses = [watched([TALK] * times).pause for times in range(3, 8)]

    assert pauses == [0, 0.25, 0.5, 1, 2]
    assert watched([TALK] * 8 + [step("ls")]).pause == 0


@pytest.mark.heavy
def test_a_repeating_agent_is_nudged_and_then_ended_across_compactions(stack, problem):
    first = iter([answer(7)])
    again = use("shell", command="seq 200")

    def script(request):
        return Say(text="So far") if "tool_choice" in request.body else next(first, again)

    with ModelServer(script) as server:
        model = server.model(context_window=2048, max_output_tokens=128)
        result = run(stack, problem, model=model)

    (agent,) = agents_of(result)
    assert (result["status"], agent["stop_reason"], agent["score"]) == ("finished", "stuck", 7)
    assert "same calls (shell)" in agent["detail"]
    assert any("You are repeating" in str(request.messages[-1]) for request in server.requests)
    stored = Agent.objects.get(pk=agent["id"])
    assert stored.steps.filter(compaction=True).exists()
    assert stored.steps.filter(compaction=False).count() == 2 + END_AFTER
    assert RepeatDetector.restore(stored).repeats == END_AFTER
    *_, before, last = stored.steps.filter(compaction=False)
    assert (last.created_at - before.created_at).total_seconds() >= 4, "it backs off"


def test_a_reply_that_is_cut_off_gets_its_own_notice(stack, problem):
    choice = {"message": {"content": "Let me th"}, "finish_reason": "length"}
    with ModelServer(in_turn(Raw(200, {"choices": [choice]}), answer(7))) as server:
        run(stack, problem, server, max_steps=2)

    assert "cut off at the limit of 8192 tokens" in server.requests[1].messages[-1]["content"]
