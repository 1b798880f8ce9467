import pytest
from django.db.models import F

from teams.actions.scheduling import clocks
from teams.models import Role, Team, Worker
from teams.models.workers import LEASE
from teams.runtime.agent.stagger import Stagger
from teams.runtime.agent.thread import AgentThread
from teams.runtime.worker import heartbeat, held


@pytest.fixture
def hold(claim, worker, monkeypatch):
    """Make this process the worker that holds a run's agents."""

    def hold(run):
        monkeypatch.setattr(held, "WORKER_ID", worker.pk)
        for lease in claim(run):
            monkeypatch.setitem(held._threads, lease.agent.pk, AgentThread(lease))

    return hold


def test_clocks_start_only_as_fast_as_their_agents_can_be_woken(start, hold, worker, monkeypatch):
    hold(start((2, 5)))
    Team.objects.update(ticked_at=None)
    running = []
    for room in (3, -1, 0, 1, 256, 0):
        monkeypatch.setattr(Stagger, "room", room)
        heartbeat._beat(Role.AGENTS, worker.slots)
        running.append(Team.objects.exclude(ticked_at=None).count())
    assert running == [2, 2, 2, 3, 5, 5]


def test_a_beat_that_outlasts_a_lease_keeps_it(start, hold, worker, monkeypatch):
    hold(start((1, 1)))
    monkeypatch.setattr(heartbeat, "SLOW_BEAT", 0)

    def take_long(*_):
        Worker.objects.update(seen_at=F("seen_at") - LEASE * 0.6)
        assert Worker.objects.alive().exists()
        return {}

    monkeypatch.setattr(held, "hand_back_dropped", take_long)
    monkeypatch.setattr(clocks, "tick", take_long)
    monkeypatch.setattr(heartbeat, "_reports", take_long)
    heartbeat._beat(Role.AGENTS, worker.slots)
    assert Worker.objects.alive().exists()
