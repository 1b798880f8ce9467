"""This server on loopback plays an agent's model, and keeps the provider's account of the run."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.bill.caches import BYTES_PER_TOKEN, Item, Refusal
from benchmarks.bill.providers import Provider
from benchmarks.bill.streams import Reply

STEP_SECONDS = 20  # on the cache's clock, which the calls drive
BREAK_SECONDS = 400  # which outlasts an entry for five minutes
STEPS_BETWEEN_BREAKS = 80
WIDE_EVERY = 37  # One reply in so many makes enough calls to put the last mark out of reach.
WIDE_CALLS = 12
EMPTY_EVERY = 101


@dataclass
class Account:
    calls: int = 0
    dearer_calls: int = 0
    empty_replies: int = 0
    compactions: int = 0
    refusals: int = 0
    read: int = 0
    cached: int = 0
    dollars: Fraction = Fraction()


class Server(ThreadingHTTPServer):
    """Each reply writes files of `growth` tokens in all, which takes no sandbox."""

    request_queue_size = 1_024

    def __init__(self, provider: Provider, agents: int, growth: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.account = Account()
        self._provider, self._agents, self._growth = provider, agents, growth
        self._lock = threading.Lock()

    def answer(self, body: bytes) -> tuple[int, bytes]:
        with self._lock:
            account, request = self.account, json.loads(body)
            account.calls += 1
            steps = account.calls / self._agents
            now = steps * STEP_SECONDS + steps // STEPS_BETWEEN_BREAKS * BREAK_SECONDS
            try:
                answer = self._provider.answer(request, self._reply(request), now)
            except Refusal as refusal:
                account.refusals += 1
                return 400, json.dumps({"error": {"message": str(refusal)}}).encode()
            account.dollars += answer.dollars
            account.dearer_calls += answer.dearer
            account.read += answer.reading.total
            account.cached += answer.reading.cached
        events = [_event(event) for event in answer.events]
        ending = "data: [DONE]\n\n" if "stream_options" in request else ""
        return 200, "".join([*events, ending]).encode()

    def _reply(self, request: Item) -> Reply:
        number = self.account.calls
        last = json.dumps((request.get("messages") or request["input"])[-1])
        if len(request["tools"]) == 1:  # It is the check before the launch.
            return Reply(number, files=({"command": "echo ready"},), tool="shell")
        if "Write a summary for yourself" in last:
            self.account.compactions += 1
            return Reply(number, text=f"I have written notes, up to number {number}. " * 30)
        if number % EMPTY_EVERY == 0:
            self.account.empty_replies += 1
            return Reply(number)
        count = WIDE_CALLS if number % WIDE_EVERY == 0 else 1
        content = f"{number:09} " * (self._growth * BYTES_PER_TOKEN // 10 // count)
        files = tuple({"path": f"notes-{n}.txt", "content": content} for n in range(count))
        return Reply(number, text="I will note this.", files=files, thinking=100 + number % 400)


def _event(event: Item) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_POST(self) -> None:
        status, body = self.server.answer(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if status == 200 else "text/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving(provider: Provider, agents: int, growth: int) -> Iterator[Server]:
    with Server(provider, agents, growth) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
