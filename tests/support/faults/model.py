"""This model keeps agents busy, fails when told to, and keeps its own log of it all."""

import hashlib
import itertools
import json
import random
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

from tests.support.model_server import ModelServer, Raw, Say, call

TIMEOUT = 5  # the experiment's `[model] timeout`
MARKS_FILE = "marks.txt"


class ModelMishap(StrEnum):
    RATE_LIMIT = "429 with Retry-After"
    SERVER_ERROR = "5xx"
    DROPPED = "dropped connection"
    HUNG = "hung call"
    HTML = "HTML error page"
    EMPTY = "empty body"
    CUT_OFF = "cut-off body"


@dataclass(frozen=True)
class Exchange:
    context: str  # the digest of the request's messages
    reply: dict | None  # the message, if it was sent whole


def digests(messages):
    """Yield a digest for each prefix of the list, so that the log need not keep every context."""
    running = hashlib.sha256()
    for message in messages:
        running.update(json.dumps(message, sort_keys=True).encode())
        yield running.hexdigest()


class FaultyModel(ModelServer):
    """Each reply's text is a number used once, its mark. Its tool calls carry the same mark."""

    def __init__(self, delay):
        super().__init__(self._answer)
        self.delay = delay
        self.log = {}  # by mark
        self.due = deque()  # faults for the next requests
        self.idle = False  # from then on, replies ask for nothing that the audit follows
        self._marks = itertools.count(1)

    def _answer(self, request):
        self.requests.clear()  # a long run's contexts would fill the memory
        mark = next(self._marks)
        chance = random.Random(mark)
        *_, context = digests(request.messages)
        self.log[mark] = Exchange(context, None)
        fault = None
        if request.turn:  # a model that has never answered fails the run
            with suppress(IndexError):
                fault = self.due.popleft()
        match fault:
            case ModelMishap.RATE_LIMIT:
                return Raw(429, {"error": {"message": "Slow down"}}, {"Retry-After": 1})
            case ModelMishap.SERVER_ERROR:
                return Raw(chance.choice([500, 503]), {"error": {"message": "Overloaded"}})

        # From here on the reply is made, and so billed, whatever becomes of it.
        body = self.completion(request, Say(self._calls(request, mark), text=str(mark)))
        match fault:
            case ModelMishap.DROPPED:
                raise ConnectionAbortedError
            case ModelMishap.HUNG:
                return Raw(200, body, delay=3_600)
            case ModelMishap.HTML:
                page = "<html><title>Bad gateway</title></html>"
                return Raw(chance.choice([200, 502]), page, {"Content-Type": "text/html"})
            case ModelMishap.EMPTY:
                return Raw(200, "")
            case ModelMishap.CUT_OFF:
                whole = json.dumps(body)
                return Raw(200, whole[:50], {"Content-Length": len(whole), "Connection": "close"})
        self.log[mark] = Exchange(context, body["choices"][0]["message"])
        return Raw(200, body, delay=self.delay * chance.uniform(0.5, 1.5))

    def _calls(self, request, mark):
        scribble = call("write_file", path="notes.txt", content=str(mark))
        if self.idle:
            return [scribble]
        # The sleep leaves time for a fault between the command's effect and its result.
        shell = call("shell", command=f"echo {mark} >> {MARKS_FILE}; sleep 0.5")
        answer = call("write_file", path="answer.txt", content=str(mark))
        in_team = "forum_post" in request.tools
        rounds = [
            [shell],
            [call("forum_post", title=str(mark), body="News") if in_team else scribble],
            [scribble, shell],
            [call("forum_read", number=request.turn // 6 + 1) if in_team else scribble],
            [answer, call("submit", note=str(mark))],
            [scribble],
        ]
        return rounds[request.turn % len(rounds)]
