import json

import pytest

from llm.errors import ErrorKind, from_response


def error(message, **more):
    return json.dumps({"error": {"message": message, **more}})


def gemini_limit(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "17s"}]
    return f"[{error('You exceeded your current quota', code=429, details=details)}]"


@pytest.mark.parametrize(
    ("status", "body", "kind", "billed"),
    [
        (429, error("No credit", code="insufficient_quota"), ErrorKind.QUOTA, False),
        (429, gemini_limit("RequestsPerMinute"), ErrorKind.RATE_LIMIT, False),
        (429, gemini_limit("RequestsPerDay"), ErrorKind.QUOTA, False),
        (429, error("Request too large for m on tokens per min"), ErrorKind.OVERFLOW, False),
        (400, error("API key not valid"), ErrorKind.KEY, False),
        (403, error("No", metadata={"flagged_input": "context size"}), ErrorKind.REJECTED, False),
        (400, error("Your credit balance is too low"), ErrorKind.QUOTA, False),
        (403, error("Key limit exceeded"), ErrorKind.QUOTA, False),
        (500, error("tools param requires --jinja flag"), ErrorKind.REJECTED, False),
        (502, "<title>Bad Gateway</title>", ErrorKind.SERVER, False),
        (504, "", ErrorKind.SERVER, True),
        (524, "", ErrorKind.SERVER, True),
        (200, error("Slow down", code="rate_limit_exceeded"), ErrorKind.RATE_LIMIT, False),
        (200, error("Upstream died", code=502), ErrorKind.SERVER, True),
        (429, '{"error": "x", "usage": {"prompt_tokens": 5}}', ErrorKind.RATE_LIMIT, True),
    ],
)
def test_faults_are_told_apart_by_what_to_do(status, body, kind, billed):
    error = from_response(status, body, {})
    assert (error.kind, error.billed) == (kind, billed)


@pytest.mark.parametrize(
    ("body", "window"),
    [
        (error("This model's maximum context length is 4096 tokens. You asked for 5000"), 4096),
        (error("Too long", type="exceed_context_size_error", n_prompt_tokens=5000, n_ctx=512), 512),
        (error("input token count (9000) exceeds the maximum number of tokens allowed (800)"), 800),
        (error("Your input exceeds the context window of this model"), None),
    ],
)
def test_an_overflow_gives_the_real_window_where_it_is_stated(body, window):
    error = from_response(400, body, {})
    assert (error.kind, error.window) == (ErrorKind.OVERFLOW, window)


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after": "2", "retry-after-ms": "1500"}, "", 1.5),
        ({"retry-after": "2"}, "", 2),
        ({"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}, "", 3600),
        ({"retry-after": "nan"}, "", 0),
        ({}, gemini_limit("RequestsPerMinute"), 17),
    ],
)
def test_the_wait_that_a_server_asks_for_is_read(headers, body, seconds):
    assert from_response(429, body, headers).retry_after == seconds
