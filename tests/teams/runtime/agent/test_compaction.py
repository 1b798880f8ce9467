"""Agents that outgrow their window, on a server that enforces it."""

import itertools
import json

import pytest

from teams.models import Step
from teams.runtime.agent.caller import CHECK
from tests.support.complaints import tool_use_failed
from tests.support.experiments import agents_of, answer, run
from tests.support.model_server import ModelServer, Raw, Say, call, use

pytestmark = pytest.mark.heavy

REFUSAL = Raw(400, {"error": {"message": "This content is not allowed"}})
POISON = use("shell", command="echo POI''SON")


def summarising(request):
    return request.body.get("tool_choice") == "none"


class Model:
    """Hands in 7, then spoils its file and works on. It refuses what is over its window."""

    def __init__(self, window, *, summary=None, tells_size=True, output=600):
        self.window, self.tells_size, self.output = window, tells_size, output
        self.summary = summary or Say(text="I tried seven.")
        self.steps = itertools.count()
        self.overflows = 0

    def __call__(self, request):
        asked = [c["id"] for m in request.messages for c in m.get("tool_calls", [])]
        if asked != [m["tool_call_id"] for m in request.messages if m["role"] == "tool"]:
            return Raw(401, "A call was split from its result")
        if request.size // 4 + request.body["max_tokens"] > self.window:
            self.overflows += 1
            size = f"This model's maximum context length is {self.window} tokens"
            return Raw(400, {"error": {"message": size if self.tells_size else "Context size hit"}})
        if request.prompt == CHECK:
            return Say(text="OK")
        if summarising(request):
            return self.summary
        if not (step := next(self.steps)):
            return answer(7)
        spoil = f"echo {step} > answer.txt; seq {step} 9999 | head -c {self.output}"
        return use("shell", command=f"{spoil}; echo; echo best=$(cat /best/answer.txt)")


def work(stack, problem, script, window, max_steps=24, **settings):
    with ModelServer(script) as server:
        model = server.model(context_window=window, max_output_tokens=128)
        result = run(stack, problem, model=model, max_steps=max_steps, **settings)
    agent = agents_of(result)[0]
    assert result["cost"] >= server.bill - 1e-9
    return agent, list(Step.objects.filter(agent=agent["id"])), server.requests


def test_a_tiny_window_is_compacted_before_it_fills_and_keeps_what_matters(stack, problem):
    model = Model(2048)
    agent, steps, requests = work(stack, problem, model, 2048)

    assert (agent["stop_reason"], model.overflows) == ("max_steps", 0)
    assert 2 <= sum(step.compaction for step in steps) <= 8
    last = requests[-1]
    assert last.prompt.startswith(requests[0].prompt)
    for kept in ("I tried seven.", "best score is 7.0", "/best", "of your time is left"):
        assert kept in last.prompt
    assert "best=7" in last.results[-1]
    for earlier, later in itertools.pairwise(requests):
        if summarising(earlier):
            assert later.results, "the agent sees the results of its last step"
        elif not summarising(later):
            assert later.messages[: len(earlier.messages)] == earlier.messages


@pytest.mark.parametrize("tells_size", [True, False])
def test_an_overflow_teaches_the_window_only_if_it_names_it(stack, problem, tells_size):
    model = Model(2500, tells_size=tells_size)
    agent, steps, requests = work(stack, problem, model, 100_000, max_steps=20)

    assert agent["stop_reason"] == "max_steps"
    windows = [json.loads(step.wire)["window"] for step in steps if step.compaction]
    assert len(windows) >= 2
    assert set(windows) == {2500 if tells_size else 100_000}
    assert model.overflows <= (2 if tells_size else 4 * len(windows))
    assert "I tried seven." in requests[-1].prompt


def test_a_reasoning_models_output_limit_gives_way_to_a_small_servers_window(stack, problem):
    with ModelServer(Model(8000, output=4000)) as server:
        model = server.model(reasoning="high")
        [agent] = agents_of(run(stack, problem, model=model, max_steps=8))

    assert (agent["stop_reason"], agent["score"]) == ("max_steps", 7)
    assert [request.body["max_tokens"] for request in server.requests[:2]] == [32_000, 4_000]
    assert "I tried seven." in server.requests[-1].prompt


@pytest.mark.parametrize("summary", [Say(text=" "), use("submit"), REFUSAL])
def test_without_a_summary_the_agent_gets_a_list_of_its_steps(stack, problem, summary):
    agent, steps, requests = work(stack, problem, Model(2048, summary=summary), 2048, max_steps=12)

    assert agent["stop_reason"] == "max_steps"
    assert not any(step.calls for step in steps if step.compaction)
    assert ": shell " in requests[-1].prompt


def test_a_summary_that_the_server_could_not_read_is_asked_for_again(stack, problem):
    model, summaries = Model(2500), itertools.count()

    def script(request):
        if summarising(request) and not next(summaries):
            return tool_use_failed("Tool choice is none, but model called a tool")
        return model(request)

    _, steps, requests = work(stack, problem, script, 2500, max_steps=12)

    first = next(step for step in steps if step.compaction)
    assert (steps[first.number - 2].fault, first.text) == ("bad_generation", "I tried seven.")
    assert "I tried seven." in requests[-1].prompt


def test_a_huge_post_is_shortened_for_the_model_and_whole_in_the_record(stack, problem):
    def script(request):
        if "forum_read" in str(request.messages[1:]) or request.size // 4 > 8000:
            return answer(request.turn)
        post = call("forum_post", title="Long", body="a" + "é" * 63_998 + "z")
        return Say([post] if not request.turn and "<summary>" not in request.prompt else reads)

    reads = [call("forum_read", number=1)] * 5
    _, steps, requests = work(stack, problem, script, 8000, max_steps=4, arms=[{"team_size": 2}])

    assert max(request.size for request in requests) // 4 + 128 <= 8000
    assert any("characters left out" in text for request in requests for text in request.results)
    assert any("é" * 63_998 in result.text for step in steps for result in step.tool_results)


def refusing_poison(*replies):
    """Return a script that rejects any context with POISON in it."""
    left = iter(replies)

    def script(request):
        if "POISON" in str(request.messages):
            return REFUSAL
        if request.prompt == CHECK or summarising(request):
            return Say(text="Seven.")
        return next(left)

    return script


def test_a_step_that_is_rejected_is_withheld_and_the_rest_is_kept(stack, problem):
    script = refusing_poison(answer(7), POISON, answer(8))
    agent, steps, requests = work(stack, problem, script, 8000, max_steps=4)

    assert (agent["stop_reason"], agent["score"]) == ("max_steps", 8)
    assert [step.fault for step in steps] == ["", "", "rejected", ""]
    assert requests[-1].messages[:-2] == requests[1].messages
    assert "left out" in requests[-1].messages[-1]["content"]


def test_a_context_that_is_rejected_again_and_again_is_compacted(stack, problem):
    script = refusing_poison(answer(7), POISON, POISON, POISON, answer(8))
    agent, steps, requests = work(stack, problem, script, 8000, max_steps=8)

    assert (agent["stop_reason"], agent["score"]) == ("max_steps", 8)
    assert [step.number for step in steps if step.fault] == [3, 5]
    assert [step.number for step in steps if step.compaction] == [7]
    assert "Seven." in requests[-1].prompt


@pytest.mark.parametrize(
    ("refusal", "remedy"),
    [
        pytest.param(REFUSAL, "api and params", marks=pytest.mark.heavy),
        (Raw(400, "context length exceeded"), "larger window"),
    ],
)
def test_a_fresh_context_that_is_refused_ends_the_agent(stack, problem, refusal, remedy):
    replies = iter([answer(7)])

    def script(request):
        return Say(text="OK") if request.prompt == CHECK else next(replies, refusal)

    agent, steps, _ = work(stack, problem, script, 8000)

    assert (agent["stop_reason"], agent["score"]) == ("error", 7)
    assert remedy in agent["detail"]
    assert len(steps) <= 3
