"""Log lines name the experiment and the agent that their thread is working for."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # logging is set up before the models are
    from teams.models import Agent

_subject = ContextVar("subject", default="")


@contextmanager
def about(agent: "Agent") -> Iterator[None]:
    token = _subject.set(f"experiment {agent.team.experiment_id}, agent {agent.pk}: ")
    try:
        yield
    finally:
        _subject.reset(token)


class Subject(logging.Filter):
    def filter(self, record: logging.LogRecord) -> bool:
        record.subject = _subject.get()
        return True
