import socket
from decimal import Decimal

import pytest

from llm.client import MAX_REPLY_BYTES
from llm.model import ModelSpec
from llm.probe import long_request, probe
from tests.support.model_server import ModelServer, Raw, Say, call, use

KEY = "sk-very-secret"


def refusal(message, status=400):
    return Raw(status, {"error": {"message": message}})


def probed(script, budget=None, **settings):
    with ModelServer(script) as server:
        return probe(ModelSpec(**server.model(**settings)), KEY, budget), server


def counting(keeps=10**9, caches=True):
    """Return the script of a server that reads at most so many tokens, a word to each."""
    seen = set()

    def script(request):
        read = min(len(request.prompt.split()) + 40, keeps)
        cached = read - 1 if caches and request.prompt in seen else 0
        seen.add(request.prompt)
        usage = {"prompt_tokens": read, "completion_tokens": 9}
        return Say(
            [call("shell")], usage=usage | {"prompt_tokens_details": {"cached_tokens": cached}}
        )

    return script


def test_passing_faults_are_retried_and_every_call_is_paid_for():
    replies = iter([Raw(503), Say(text="Hello"), use("shell", command="true")])
    outcome, server = probed(lambda _: next(replies, use("shell")))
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
    replies = iter([Raw(503)])
    outcome, server = probed(
        lambda r: complaint if "max_tokens" in r.body else next(replies, use("shell"))
    )
    assert outcome.ok
    limits = [r.body.get("max_completion_tokens") for r in server.requests]
    assert limits[:3] == [None, 8192, 8192]


@pytest.mark.parametrize("known", [{"type": "json_object"}, None])
def test_a_server_that_takes_no_schema_is_asked_for_what_it_knows(known):
    def script(request):
        if request.body.get("response_format") != known:
            return refusal("This response_format type is unavailable now")
        return Say(text='{"calls": [{"name": "submit", "arguments": {}}]}')

    assert probed(script, tool_calls="json")[0].ok


def test_a_sound_server_gets_no_warning_and_its_bill_is_recorded():
    outcome, server = probed(counting())
    assert (outcome.ok, outcome.warning, len(server.requests)) == (True, "", 3)
    assert float(outcome.cost) == pytest.approx(server.bill)


def test_a_cut_is_found_though_the_server_closes_the_connection_after_the_first_call():
    cutting, closes = counting(2_048), iter([False, True])

    def script(request):
        if next(closes, False):
            raise ConnectionResetError
        return cutting(request)

    assert "read only 2,048" in probed(script)[0].message


@pytest.mark.parametrize(
    ("keeps", "settings"),
    [(2_048, {}), (4_096, {}), (4_096, {"provider": "ollama"}), (32_768, {"price": None})],
)
def test_a_server_that_silently_cuts_the_context_is_refused(keeps, settings):
    outcome, _ = probed(counting(keeps), **settings)
    assert not outcome.ok
    assert f"read only {keeps:,}" in outcome.message
    assert "OLLAMA_CONTEXT_LENGTH" in outcome.message


@pytest.mark.parametrize("window", [2_048, 4_096, 8_192, 32_768])
def test_a_small_server_passes_with_its_true_window(window):
    assert probed(counting(window), context_window=window, price=None)[0].ok


@pytest.mark.parametrize("window", [4_096, 32_768])
def test_a_window_that_is_smaller_than_the_default_is_named(window):
    sound = counting()

    def script(request):
        if request.size // 4 + request.body["max_tokens"] > window:
            return refusal(f"This model's maximum context length is {window} tokens")
        return sound(request)

    outcome, _ = probed(script, provider="vllm", reasoning="high")
    assert outcome.ok
    assert f"window is {window:,} tokens" in outcome.warning


def test_a_count_that_never_changes_is_not_taken_for_a_cut():
    fixed = Say([call("shell")], usage={"prompt_tokens": 1_000, "completion_tokens": 9})
    assert probed(lambda _: fixed)[0].ok


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"provider": "vllm"}, "--enable-prompt-tokens-details"),
        ({"provider": "sglang"}, "--enable-cache-report"),
        ({"provider": "anthropic", "api": "chat"}, 'api = "messages"'),
    ],
)
def test_a_server_that_reports_no_cached_tokens_gets_its_own_remedy(settings, remedy, monkeypatch):
    monkeypatch.setattr(long_request, "CACHE_FILLS_IN", 0)
    outcome, _ = probed(counting(caches=False), **settings)
    assert outcome.ok
    assert "no cached tokens" in outcome.warning
    assert remedy in outcome.warning


def test_long_requests_leave_a_small_cap_to_the_run():
    outcome, server = probed(counting(), budget=Decimal("0.2"))
    assert (outcome.ok, len(server.requests)) == (True, 1)
    assert "too dear" in outcome.warning


def test_a_refusal_for_want_of_a_key_says_that_none_was_sent():
    with ModelServer(lambda _: refusal("No key", 401)) as server:
        assert "api_key_env" in probe(ModelSpec(**server.model()), "").message
