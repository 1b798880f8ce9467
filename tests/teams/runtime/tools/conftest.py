from contextlib import ExitStack

import pytest
from django.db import connection

from tests.support.solo import Solo
from tests.support.tool_calls import Caller


@pytest.fixture
def team(start, claim, tmp_path, monkeypatch):
    """Give a function that starts one team with an arm's settings, and returns its members."""

    def team(size=2, run=(), **arm):
        leases = claim(start({"team_size": size, **arm}, **dict(run)))
        return [Caller(lease, tmp_path / lease.agent.name) for lease in leases]

    monkeypatch.setattr(connection, "close", lambda: None)  # the test is one transaction
    return team


@pytest.fixture
def solo(machines, start):
    with ExitStack() as exits:
        yield lambda arm=(1, 1), **settings: Solo(machines, start(arm, **settings), exits)
