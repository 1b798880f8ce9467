"""A request that waits for a worker to check a problem can do that work itself."""

import uuid

from teams.actions.checks import exchange
from teams.models import CheckKind
from teams.runtime.worker import checks


def answer_checks_while_waiting(monkeypatch):
    def work(seconds):
        if check := exchange.claim(uuid.uuid4(), CheckKind.values, lambda _: True):
            checks.answer(check)

    monkeypatch.setattr(exchange, "_pause", work)
