import socket
from decimal import Decimal

import pytest

from llm.client import MAX_REPLY_BYTES
from llm.model import ModelSpec
from llm.probe import probe
from tests.support.model_server import ModelServer, Raw, Say, call, use

KEY = "sk-very-secret"


def refusal(message, status=400):
    return Raw(status, {"error": {"message": message}})


def probed(script, **settings):
    with ModelServer(script) as server:
        return probe(ModelSpec(**server.model(**settings)), KEY), server


def test_passing_faults_are_retried_and_every_call_is_paid_for():
    replies = iter([Raw(503), Say(text="Hello"), use("shell", command="true")])
    outcome, server = probed(lambda _: next(replies))
    assert outcome.ok
    assert float(outcome.cost) == pytest.approx(server.bill)


def test_a_reply_with_no_usage_costs_the_most_that_it_can():
    outcome, _ = probed(lambda _: Say([call("shell")], usage=False), max_output_tokens=1000)
    assert outcome.cost > Decimal("0.01")


@pytest.mark.parametrize(
    ("answer", "remedy", "calls"),
    [
        (refusal(f"Incorrect key {KEY}", 401), "Check the key", 1),
        (refusal("To use function tools, use /v1/responses"), 'api = "responses"', 1),
        (refusal("tool choice requires --enable-auto-tool-choice"), 'tool_calls = "json"', 1),
        (refusal("gemma does not support tools"), 'tool_calls = "json"', 1),
        (refusal("response_format, which was never sent, is wrong"), "response_format", 1),
        (Say(text="Hello"), 'tool_calls = "json"', 3),
        (Raw(429, headers={"Retry-After": 60}), "429", 1),
        (Raw(200, " " * (MAX_REPLY_BYTES + 1)), "longer than", 3),
        (Raw(500, "busy" + " " * MAX_REPLY_BYTES), "HTTP 500: busy", 3),
    ],
)
def test_a_failure_names_its_remedy_and_never_the_key(answer, remedy, calls):
    outcome, server = probed(lambda _: answer)
    assert (outcome.ok, len(server.requests)) == (False, calls)
    assert remedy in outcome.message
    assert KEY not in outcome.message


def test_a_closed_port_is_reported_and_costs_nothing():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        outcome = probe(ModelSpec(name="m", base_url=address, price={"input": 1, "output": 1}), "")
    assert (outcome.ok, outcome.cost) == (False, 0)
    assert "Could not connect" in outcome.message


def test_a_proxy_that_refuses_max_tokens_gets_the_limit_by_its_other_name():
    complaint = refusal("'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    replies = iter([Raw(503), use("shell")])
    outcome, server = probed(lambda r: complaint if "max_tokens" in r.body else next(replies))
    assert outcome.ok
    assert [r.body.get("max_completion_tokens") for r in server.requests] == [None, 8192, 8192]


@pytest.mark.parametrize("known", [{"type": "json_object"}, None])
def test_a_server_that_takes_no_schema_is_asked_for_what_it_knows(known):
    def script(request):
        if request.body.get("response_format") != known:
            return refusal("This response_format type is unavailable now")
        return Say(text='{"calls": [{"name": "submit", "arguments": {}}]}')

    assert probed(script, tool_calls="json")[0].ok
