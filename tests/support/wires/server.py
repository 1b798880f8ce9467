"""A wire server is a model on loopback that speaks all three APIs, and streams if it is asked to.

Its script is a function from a Request to a Said, or to a Raw, which is sent as it is. A request
that offers no tools gets its calls written as the JSON that pat asks for.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler

from tests.support.model_server import ModelServer, Raw, Request
from tests.support.wires import chat, messages, responses
from tests.support.wires.said import digest, in_sevens

APIS = {"chat": chat, "responses": responses, "messages": messages}
LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


def api_of(request):
    return request.path.removesuffix("/completions").rpartition("/")[2]


def _unchanged(value):
    return value


@dataclass(frozen=True)
class Quirk:
    """A quirk is one way to be sloppy. Each of its functions spoils a reply at one stage."""

    name: str
    seen: str  # where it was reported
    apis: tuple = tuple(APIS)
    said: object = _unchanged  # takes and gives a Said
    reply: object = _unchanged  # the unstreamed reply, from which the events are made
    events: object = _unchanged  # the list of events
    chunks: object = _unchanged  # the list of bytes, at first one for each event


class WireServer(ModelServer):
    """Each rule takes the API's name and a request's body, and may return a Raw that refuses it."""

    def __init__(self, script, *, streams=True, quirks=(), rules=()):
        super().__init__(script)
        self.RequestHandlerClass = _Handler
        self.streams, self.quirks, self.rules = streams, quirks, rules
        self.refusals = []

    def answer(self, request):
        """Return a Raw, or the chunks of a stream."""
        api = api_of(request)
        for rule in self.rules:
            if refusal := rule(api, request.body):
                self.refusals.append(refusal)
                return refusal
        self.requests.append(request)
        said = self.script(request)
        if isinstance(said, Raw):
            return said
        said = self._spoil(api, "said", _with_ids(said, request))
        if said.calls and "tools" not in request.body:
            said = replace(said, calls=[], text=_written(said))
        said = replace(said, usage=said.usage or self._count(said, request))
        reply = self._spoil(api, "reply", APIS[api].reply(said, request.body))
        if not (self.streams and request.body.get("stream")):
            return Raw(200, reply)
        events = self._spoil(api, "events", list(APIS[api].events(reply, in_sevens)))
        return self._spoil(api, "chunks", [encoded(event) for event in events])

    def _spoil(self, api, stage, value):
        for quirk in self.quirks:
            if api in quirk.apis:
                value = getattr(quirk, stage)(value)
        return value

    def _count(self, said, request):
        read, written = request.size // 4, len(repr(said)) // 8
        if said.cut_off:
            written = next(request.body[name] for name in LIMITS if name in request.body)
        self.usages.append(chat.usage(read, written))
        return APIS[api_of(request)].usage(read, written)


def encoded(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


def _with_ids(said, request):
    calls = [
        replace(call, id=digest(request.body, index)[:9]) if call.id is None else call
        for index, call in enumerate(said.calls)
    ]
    return replace(said, calls=calls)


def _written(said):
    calls = [{"name": call.name, "arguments": call.arguments} for call in said.calls]
    for call in calls:
        with suppress(TypeError, ValueError):
            call["arguments"] = json.loads(call["arguments"])
    made = {"call": calls[0]} if len(calls) == 1 else {"calls": calls}
    text = json.dumps({"thought": said.text, **made}, ensure_ascii=False)
    return text[:-5] if said.cut_off else text


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # the caller gave up
            super().handle()

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        data = self.rfile.read(length)
        if len(data) < length:
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.answer(Request(self.path, headers, json.loads(data), length))
        if isinstance(answer, Raw):
            self.server.closing.wait(answer.delay)
            body = answer.body if isinstance(answer.body, str) else json.dumps(answer.body)
            sent = {"Content-Type": "application/json", **answer.headers}
            self._send(answer.status, sent, [body.encode()])
        else:
            self._send(200, {"Content-Type": "text/event-stream"}, answer)

    def _send(self, status, headers, chunks):
        self.send_response(status)
        for name, value in (headers | {"Transfer-Encoding": "chunked"}).items():
            self.send_header(name, str(value))
        self.end_headers()
        framed = (b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in [*filter(None, chunks), b""])
        self.wfile.write(b"".join(framed))

    def log_message(self, *_):
        pass
