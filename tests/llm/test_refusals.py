import json
import random
from contextlib import closing

import pytest

from llm.client import Client
from llm.errors import ErrorKind, ModelError
from llm.model import ModelSpec
from llm.providers import PROVIDERS, UNKNOWN
from llm.refusals import from_response
from llm.wires import open_wire
from tests.support.complaints import (
    IN_FLIGHT,
    MISALIGNMENT,
    SHARED_CACHE,
    UNEXPLAINED,
    USAGE_LIMIT,
    anthropic,
    error,
    gemini_limit,
    openrouter,
    streamed,
    tool_use_failed,
)
from tests.support.model_server import ModelServer, Raw

INVALID = "invalid_request_error"
USAGE = {"prompt_tokens": 50, "completion_tokens": 7}
KNOWN = {
    ErrorKind.POLICY: [
        MISALIGNMENT,
        error(400, "Flagged for possible cybersecurity risk.", code="cyber_policy"),
        error(400, "Invalid prompt: your prompt was flagged", code="invalid_prompt"),
        error(400, "Invalid prompt: we've limited access to this content for safety reasons."),
        error(400, "Rejected as a result of our safety system.", code="content_policy_violation"),
        error(400, "Filtered", innererror={"code": "ResponsibleAIPolicyViolation"}),
        error(400, "Content Exists Risk", type=INVALID),
        openrouter(403, "m requires moderation on OpenAI. Your input was flagged", reasons=["x"]),
        openrouter(403, "Request blocked: prompt injection patterns detected", patterns=["x"]),
        error(400, {"error": "Violated guardrail policy"}, type="None", code="400"),
        error(403, "Blocked by your company's safety policy"),
        error(200, "Stopped", code="bio_policy"),
    ],
    ErrorKind.GENERATION: [
        tool_use_failed("<function=shell"),
        error(400, "Parsing failed.", code="output_parse_failed"),
        error(500, "error parsing tool call: raw='{', err=unexpected end", type="api_error"),
        Raw(500, {"error": "XML syntax error on line 8: element <function> closed by </p>"}),
        error(500, "Failed to parse input at pos 395: <|tool_call_start|>", code=500),
        error(500, "The model produced output that does not match the expected peg-native format"),
        error(500, "unexpected tokens remaining in message header: Some(..)"),
        error(500, "The model produced invalid content.", type="model_error"),
        anthropic(400, INVALID, "Output blocked by content filtering policy"),
        openrouter(400, "Provider returned error", raw=json.dumps(tool_use_failed("x").body)),
    ],
    ErrorKind.QUOTA: [
        USAGE_LIMIT,
        anthropic(400, INVALID, "You have reached your specified workspace API usage limits."),
        anthropic(400, INVALID, "Your credit balance is too low to access the Anthropic API."),
        anthropic(
            429, "rate_limit_error", "No", details={"error_code": "enforced_spend_limit_reached"}
        ),
        error(400, "Budget has been exceeded! Current cost: 26.075, Max budget: 0.25", code="400"),
        error(429, "Your allowance has been reached.", type="budget_exceeded", code="429"),
        error(401, "ExceededBudget: End User=a over budget.", type="auth_error"),
        error(429, "No credit", code="insufficient_quota"),
        error(429, "Limit reached", code="project_spend_limit_exceeded"),
        error(400, "Blocked", code="blocked_api_access"),
        error(402, "Insufficient Balance"),
        gemini_limit("GenerateRequestsPerDayPerProjectPerModel"),
        openrouter(403, "Key limit exceeded (daily limit)"),
        openrouter(403, "No", limit_source="openrouter_guardrail_budget"),
        openrouter(402, IN_FLIGHT.body["error"]["message"], reason="weight_exceeds_budget"),
    ],
    ErrorKind.KEY: [
        error(401, "Incorrect API key provided", code="invalid_api_key"),
        error(400, "API key not valid. Please pass a valid API key."),
        anthropic(403, "permission_error", "You can't use the specified resource."),
        error(403, "Your account was suspended under our usage policy"),
        error(200, "No", type=INVALID, code="invalid_api_key"),
    ],
    ErrorKind.RATE_LIMIT: [
        IN_FLIGHT,
        gemini_limit("GenerateRequestsPerMinutePerProjectPerModel"),
        error(200, "Slow down", code="rate_limit_exceeded"),
        anthropic(200, "rate_limit_error", "Slow down"),
    ],
    ErrorKind.OVERLOADED: [
        SHARED_CACHE,
        Raw(200, SHARED_CACHE.body),
        anthropic(529, "overloaded_error", "Overloaded"),
        anthropic(200, "overloaded_error", "Overloaded"),
        error(200, "Try later", code="server_is_overloaded"),
    ],
    ErrorKind.SERVER: [
        error(500, "Could not allocate a cache for this context size"),
        Raw(502, "<title>Bad Gateway</title>"),
        error(200, "Upstream died", code=502),
    ],
    ErrorKind.FORBIDDEN: [Raw(403, "<title>Attention Required!</title>")],
    ErrorKind.REJECTED: [
        UNEXPLAINED,
        error(400, "Unknown parameter: context_size"),
        error(400, "A message has no content", code="invalid_prompt"),
        error(500, "tools param requires --jinja flag"),
        openrouter(404, "No endpoints found that support tool use."),
    ],
}
OVERFLOWS = {
    "This model's maximum context length is 4096 tokens. You asked for 5000": 4096,
    "Input tokens exceed the configured limit of 272000 tokens.": 272000,
    "The engine prompt length 40000 exceeds the max_model_len 32768. Please reduce prompt.": 32768,
    "Input length (40000) exceeds model's maximum context length (32768).": 32768,
    "The decoder prompt (length 40000) is longer than the maximum model length of 32768.": 32768,
    "The input (61709 tokens) is longer than the model's context length (40960 tokens).": 40960,
    "Input length (160062 tokens) exceeds the maximum allowed length (59862 tokens).": 59862,
    "Requested token count exceeds the model's maximum context length of 65536 tokens.": 65536,
    "prompt is too long: 215000 tokens > 200000 maximum": 200000,
    "input length and `max_tokens` exceed context limit: 197000 + 21333 > 200000, decrease": 200000,
    "The input token count (9000) exceeds the maximum number of tokens allowed (800).": 800,
    "This model's maximum prompt length is 131072 but the request contains 140000 tokens.": 131072,
    "Request too large for model `m` on tokens per minute (TPM): Limit 6000, Requested 9120": 6000,
    "Your input exceeds the context window of this model": None,
    "Input is too long for requested model.": None,
}
EVERY_BODY = [json.dumps(raw.body) for raws in KNOWN.values() for raw in raws] + [*OVERFLOWS]


def read(raw, provider=UNKNOWN):
    body = raw.body if isinstance(raw.body, str) else json.dumps(raw.body)
    return from_response(raw.status, body, raw.headers, provider)


def failure(raw, api):
    """Return the error of a real call that is answered so, and how many requests it took."""
    with ModelServer(lambda _: raw) as server:
        model = ModelSpec(**server.model(api=api))
        wire = open_wire(model, [], "test")
        with closing(Client(model, "")) as client, pytest.raises(ModelError) as raised:
            wire.parse(client.post(wire.path, wire.body([]), 60).result(), 1)
    return raised.value, len(server.requests)


@pytest.mark.parametrize(("kind", "raw"), [(k, raw) for k, raws in KNOWN.items() for raw in raws])
def test_an_error_means_the_same_whichever_provider_passes_it_on(kind, raw):
    assert {read(raw, provider).kind for provider in (UNKNOWN, *PROVIDERS.values())} == {kind}


@pytest.mark.parametrize(("message", "window"), OVERFLOWS.items())
def test_an_overflow_gives_the_real_window_where_it_is_stated(message, window):
    for raw in (error(400, message), error(200, message, type=INVALID), Raw(400, message)):
        assert (read(raw).kind, read(raw).window) == (ErrorKind.OVERFLOW, window)


@pytest.mark.parametrize("status", [400, 500])
def test_llama_cpp_names_its_window_in_a_field(status):
    found = read(error(status, "Too long", type="exceed_context_size_error", n_ctx=512))
    assert (found.kind, found.window) == (ErrorKind.OVERFLOW, 512)


def test_a_providers_own_words_come_first():
    both = error(400, "API key expired, and Insufficient Balance")
    assert read(both, PROVIDERS["gemini"]).kind is ErrorKind.KEY
    assert read(both, PROVIDERS["deepseek"]).kind is ErrorKind.QUOTA


@pytest.mark.parametrize(
    "quoting",
    [
        tool_use_failed,
        lambda text: error(400, f"GroqException - {json.dumps(tool_use_failed(text).body)}"),
        lambda text: openrouter(400, "Provider error", raw=json.dumps(tool_use_failed(text).body)),
        lambda text: error(500, f"error parsing tool call: raw='{text}'"),
        lambda text: error(500, f"Failed to parse input at pos 7: {text}"),
        lambda text: openrouter(403, "Your input was flagged", flagged_input=text),
        lambda text: openrouter(403, "No", flagged_input=text),
        lambda text: error(400, f"[{{'type': 'missing', 'input': {text!r}}}]"),
        lambda text: Raw(422, {"detail": [{"msg": "Field required", "input": text}]}),
    ],
)
def test_the_text_that_an_error_quotes_never_decides_its_kind(quoting):
    meant = read(quoting("print(1)")).kind
    for text in EVERY_BODY:
        for provider in (UNKNOWN, PROVIDERS["openai"]):
            found = read(quoting(text), provider)
            assert (found.kind, found.window) == (meant, None), text


def test_any_body_gives_an_error_with_a_message():
    chance = random.Random(1)
    names = ["error", "message", "code", "type", "raw", "metadata", "detail", "usage", "status"]

    def value(depth):
        shape = chance.randrange(3) if depth else 0
        if shape == 1:
            return {name: value(depth - 1) for name in chance.sample(names, 3)}
        leaf = chance.choice([None, "", "\ud800", 429, 1e999, True, "[" * 2000, "{}"])
        return [value(depth - 1)] if shape == 2 else leaf

    for _ in range(500):
        status = chance.choice([200, 400, 403, 500])
        assert read(Raw(status, value(4))).message.startswith(f"HTTP {status}: ")


def test_a_gateways_error_says_what_its_provider_said():
    raw = openrouter(400, "Provider returned error", raw=json.dumps(USAGE_LIMIT.body))
    assert "Provider returned error: You have reached your specified" in str(read(raw))


@pytest.mark.parametrize(
    ("raw", "billed"),
    [
        (Raw(502), False),
        (Raw(504), True),
        (Raw(524), True),
        (MISALIGNMENT, False),
        (tool_use_failed("x"), True),
        (error(200, "Upstream died", code=502), True),
    ],
)
def test_a_call_is_billed_if_the_model_may_have_written(raw, billed):
    assert read(raw).billed is billed


def test_an_error_carries_the_usage_in_its_body():
    found = read(Raw(429, {"error": "x", "usage": USAGE}))
    assert (found.billed, found.usage.input_tokens, found.usage.output_tokens) == (True, 50, 7)


STARTED = {"type": "message_start", "message": {"usage": {"input_tokens": 9}}}
WRITING = {"type": "content_block_start", "index": 0, "content_block": {"type": "text"}}
BROKE = anthropic(200, "api_error", "Internal server error").body


def response_failed(code):
    return {"type": "response.failed", "response": {"error": {"code": code, "message": "No"}}}


@pytest.mark.parametrize(
    ("api", "events", "kind", "billed"),
    [
        ("messages", [STARTED, anthropic(200, "overloaded_error", "No").body], "overloaded", False),
        ("messages", [STARTED, BROKE], "server_error", False),
        ("messages", [STARTED, WRITING, BROKE], "server_error", True),
        ("responses", [response_failed("server_error")], "server_error", False),
        ("responses", [response_failed("context_length_exceeded")], "context_overflow", False),
        ("responses", [{"type": "error", "code": "insufficient_quota"}], "quota", False),
        ("responses", [response_failed("misalignment_policy_violation")], "policy", False),
        ("chat", [tool_use_failed("x").body], "bad_generation", True),
        ("chat", [{"choices": [IN_FLIGHT.body]}], "rate_limit", False),
    ],
)
def test_an_error_inside_a_stream_is_billed_only_once_the_model_has_begun(
    api, events, kind, billed
):
    found, _ = failure(streamed(*events), api)
    assert (found.kind, found.billed) == (kind, billed)


def test_a_policy_refusal_is_not_sent_again_whatever_it_mentions():
    found, requests = failure(error(403, "Safety policy: streaming this is not allowed"), "chat")
    assert (found.kind, requests) == (ErrorKind.POLICY, 1)


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after": "2", "retry-after-ms": "1500"}, "", 1.5),
        ({"retry-after": "2"}, "", 2),
        ({"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}, "", 3600),
        ({"retry-after": "nan"}, "", 0),
        ({}, gemini_limit("RequestsPerMinute").body, 17),
    ],
)
def test_the_wait_that_a_server_asks_for_is_read(headers, body, seconds):
    assert read(Raw(429, body, headers)).retry_after == seconds
