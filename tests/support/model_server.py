"""The tests' one stand-in is the model: a real HTTP server on loopback that follows a script.

A script is a function from a Request to a Say (a model's reply) or a Raw (any HTTP response).
"""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PRICE = {"input": 2.0, "cached_input": 0.5, "output": 10.0}


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    size: int

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def prompt(self):
        return next(m["content"] for m in self.messages if m["role"] == "user")

    @property
    def turn(self):
        """Return how many replies the context holds."""
        return sum(message["role"] == "assistant" for message in self.messages)

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]

    @property
    def results(self):
        return [message["content"] for message in self.messages if message["role"] == "tool"]


@dataclass
class Say:
    calls: list = field(default_factory=list)
    text: str | None = None
    extra: dict = field(default_factory=dict)  # more fields for the message
    usage: dict | bool = True  # True counts tokens, False reports none
    delay: float = 0


@dataclass
class Raw:
    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)
    delay: float = 0


def call(name, **arguments):
    return {"type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def use(name, **arguments):
    return Say([call(name, **arguments)])


def in_turn(*replies):
    """Return a script that gives these replies in order, and then the last for ever."""
    return lambda request: replies[min(request.turn, len(replies) - 1)]


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.requests = []
        self.usages = []
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def model(self, **more):
        """Return the `model` of an experiment that uses this server."""
        return {"name": "scripted", "base_url": self.url, "price": PRICE, **more}

    @property
    def bill(self):
        """Return the dollars for every reply that was made, whether or not it was heard."""
        total = 0
        for usage in self.usages:
            cached = usage.get("prompt_tokens_details", {}).get("cached_tokens", 0)
            total += (usage["prompt_tokens"] - cached) * PRICE["input"]
            total += cached * PRICE["cached_input"] + usage["completion_tokens"] * PRICE["output"]
        return total / 1e6

    def completion(self, request, say):
        message = {"role": "assistant", "content": say.text, **say.extra}
        if say.calls:
            stem = f"id{time.monotonic_ns()}"
            message["tool_calls"] = [{"id": f"{stem}-{i}", **c} for i, c in enumerate(say.calls)]
        counted = {
            "prompt_tokens": request.size // 4,
            "completion_tokens": len(json.dumps(message)) // 4,
        }
        usage = say.usage if isinstance(say.usage, dict) else counted
        self.usages.append(usage)
        choice = {"message": message, "finish_reason": "tool_calls" if say.calls else "stop"}
        return {"choices": [choice], **({"usage": usage} if say.usage else {})}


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
        request = Request(self.path, headers, json.loads(data), len(data))
        self.server.requests.append(request)
        answer = self.server.script(request)
        if isinstance(answer, Say):
            answer = Raw(200, self.server.completion(request, answer), delay=answer.delay)
        self.server.closing.wait(answer.delay)
        body = (answer.body if isinstance(answer.body, str) else json.dumps(answer.body)).encode()
        self.send_response(answer.status)
        sent = {"Content-Type": "application/json", "Content-Length": len(body), **answer.headers}
        for name, value in sent.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
