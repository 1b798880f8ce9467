"""These tests script a server's bytes, to see how the client waits for them and what it learns."""

import json
import socket
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from llm import connection
from llm.client import Client
from llm.errors import ErrorKind, ModelError
from llm.model import ModelSpec
from llm.wires import open_wire
from tests.support.model_server import ModelServer, Raw, Say

KEY = "sk-very-secret"
USAGE = {"prompt_tokens": 10, "completion_tokens": 2}
HANG = object()


def event(**fields):
    return f"data: {json.dumps(fields)}\n\n"


def piece(text):
    return event(choices=[{"delta": {"content": text}}])


FINISH = event(choices=[{"delta": {}, "finish_reason": "stop"}])
END = [FINISH, event(choices=[], usage=USAGE), "data: [DONE]\n\n"]
WHOLE = json.dumps({"choices": [{"message": {"content": "whole"}}], "usage": USAGE})


class Bytes(BaseHTTPRequestHandler):
    """It sends an answer's texts as chunks, waits for each number, and stops at HANG."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((request, self.client_address))
        started = False
        with suppress(ConnectionError):
            for part in [*next(self.server.answers), ""]:
                if not isinstance(part, str):
                    self.server.closing.wait(None if part is HANG else part)
                    continue
                if not started:
                    self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
                    started = True
                self.wfile.write(f"{len(part):x}\r\n{part}\r\n".encode())


@contextmanager
def asking(address, **settings):
    """Yield a function that makes one call, always through the same client."""
    model = ModelSpec(name="m", base_url=address, **settings)
    wire = open_wire(model, [], "one")
    body = wire.body([json.dumps(wire.user("Hello"))])
    with closing(Client(model, KEY)) as client:
        yield lambda: wire.parse(client.post(wire.path, body, model.timeout).result(), 1)


@contextmanager
def answering(*answers, **settings):
    with ThreadingHTTPServer(("127.0.0.1", 0), Bytes) as server:
        server.answers, server.requests, server.closing = iter(answers), [], threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            with asking(f"http://127.0.0.1:{server.server_port}/v1", **settings) as ask:
                yield ask, server.requests
        finally:
            server.closing.set()
            server.shutdown()


def failure(ask):
    with pytest.raises(ModelError) as raised:
        ask()
    return raised.value


@pytest.mark.parametrize("answer", [[HANG], [piece("Hel"), HANG]])
def test_a_silent_stream_is_given_up_and_may_have_been_billed(answer):
    with answering(answer, idle_timeout=1) as (ask, _):
        error = failure(ask)
    assert (error.kind, error.billed, error.message) == (
        ErrorKind.TIMEOUT,
        True,
        "Nothing came for 1 s",
    )


@pytest.mark.heavy
def test_a_stream_that_keeps_coming_outlasts_the_idle_timeout():
    slow = [part for _ in range(12) for part in (": waiting\n\n", 0.5)]
    with answering([*slow, piece("Hello"), *END], idle_timeout=5) as (ask, _):
        assert ask().text == "Hello"


def test_a_stream_that_never_ends_meets_the_timeout():
    with answering([": waiting\n\n", 0.1] * 3_000, timeout=1) as (ask, _):
        assert failure(ask).message == "No reply in 1 s"


def test_a_server_that_ignores_streaming_is_waited_for_beyond_the_idle_timeout():
    with answering([HANG], [WHOLE], [2.5, WHOLE], idle_timeout=1) as (ask, _):
        assert failure(ask).kind is ErrorKind.TIMEOUT
        assert [ask().text, ask().text] == ["whole", "whole"]


def test_a_stream_that_stops_short_gives_no_reply():
    with answering([piece("rm -rf /tmp/a")]) as (ask, _):
        error = failure(ask)
    assert (error.kind, error.billed) == (ErrorKind.DROPPED, True)


def test_a_stream_names_the_tier_that_served_it():
    with answering([event(choices=[], service_tier="flex"), piece("Hello"), *END]) as (ask, _):
        assert ask().usage.service == "flex"


def test_a_whole_reply_counts_though_its_connection_stays_open():
    with answering([piece("Hello"), *END, HANG]) as (ask, _):
        assert ask().usage.input_tokens == 10


def test_an_error_in_a_stream_is_billed_once_the_model_has_written_and_hides_the_key():
    limited = event(error={"code": 429, "message": f"Slow down, {KEY}"})
    with answering([limited], [piece("Hel"), limited]) as (ask, _):
        errors = [failure(ask), failure(ask)]
    assert [(e.kind, e.billed) for e in errors] == [
        (ErrorKind.RATE_LIMIT, b) for b in (False, True)
    ]
    assert KEY not in str(errors[0])


COUNTED, UNCOUNTED = [piece("Hello"), *END], [piece("Hello"), FINISH, END[-1]]
WHOLE_UNCOUNTED = [json.dumps({"choices": [{"message": {"content": "whole"}}]})]


@pytest.mark.parametrize(
    ("answers", "streamed"),
    [
        ([UNCOUNTED, [WHOLE], [WHOLE]], [True, False, False]),
        ([UNCOUNTED, WHOLE_UNCOUNTED, UNCOUNTED, UNCOUNTED], [True, False, True, True]),
        ([COUNTED, UNCOUNTED, COUNTED], [True, True, True]),
    ],
)
def test_streaming_is_given_up_only_if_that_gets_the_usage(answers, streamed):
    with answering(*answers) as (ask, requests):
        for _ in answers:
            ask()
    assert ["stream" in request for request, _ in requests] == streamed


def test_one_connection_with_keepalive_carries_an_agents_calls(monkeypatch):
    options = []

    async def watched(name, details, keep_alive=connection._keep_alive):
        await keep_alive(name, details)
        if name.endswith("connect_tcp.complete"):
            option = details["return_value"].get_extra_info("socket").getsockopt
            on = option(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
            options.append((on, option(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE)))

    monkeypatch.setattr(connection, "_keep_alive", watched)
    with answering(*[[piece("Hello"), *END]] * 2) as (ask, _):
        assert [ask().text, ask().text] == ["Hello", "Hello"]
    assert options == [(1, 60)]


def test_a_connection_to_llama_cpp_carries_one_call():
    with answering(*[[piece("Hello"), *END]] * 2, provider="llama.cpp") as (ask, requests):
        assert [ask().text, ask().text] == ["Hello", "Hello"]
    assert len({address for _, address in requests}) == 2


@pytest.mark.parametrize(
    ("status", "words", "refused"),
    [
        (400, "Your organization must be verified to stream this model.", "stream"),
        (400, "Streaming is not supported by this deployment", "stream"),
        (500, "Cannot use tools with stream", "stream"),
        (501, "stream=true is not implemented", "stream"),
        (422, "Extra inputs are not permitted: stream_options", "stream_options"),
        (400, "Unknown parameter: 'prompt_cache_key'.", "prompt_cache_key"),
    ],
)
def test_a_setting_that_the_server_refuses_is_left_out_from_then_on(status, words, refused):
    def script(request):
        return (
            Raw(status, {"error": {"message": words}})
            if refused in request.body
            else Say(text="Hi")
        )

    with ModelServer(script) as server, asking(server.url, provider="openai", api="chat") as ask:
        assert [ask().text, ask().text] == ["Hi", "Hi"]
    assert len(server.requests) == 3
    assert ("stream" in server.requests[-1].body) is (refused != "stream")


def test_a_passing_fault_that_mentions_a_stream_changes_nothing():
    broken = Raw(502, {"error": {"message": "The upstream closed the stream"}})
    with ModelServer(lambda _: broken) as server, asking(server.url) as ask:
        assert failure(ask).kind is ErrorKind.SERVER
    assert len(server.requests) == 1


def test_a_model_with_a_lower_output_limit_than_the_default_gets_its_own():
    words = "max_tokens is too large: 32000. This model supports at most 16384 completion tokens"

    def script(request):
        too_large = request.body["max_tokens"] > 16_384
        return Raw(400, {"error": {"message": words}}) if too_large else Say(text="Hi")

    with ModelServer(script) as server, asking(server.url, reasoning="low") as ask:
        assert ask().text == "Hi"
    assert server.requests[-1].body["max_tokens"] == 16_384


def test_the_messages_wire_sends_its_own_key_and_nothing_from_the_environment(monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "another-secret")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Mine: another-secret")
    reply = Raw(200, {"content": [{"type": "text", "text": "Hi"}]})
    with (
        ModelServer(lambda _: reply) as server,
        asking(server.url, provider="anthropic") as ask,
    ):
        assert ask().text == "Hi"
    (request,) = server.requests
    assert (request.path, request.headers["x-api-key"]) == ("/v1/messages", KEY)
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert "anthropic-version" in request.headers
    assert "another-secret" not in str(request.headers)
