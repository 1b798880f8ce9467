from django.db.models import F

from teams.actions.scheduling import clocks
from teams.models import Role, Worker
from teams.models.workers import LEASE
from teams.runtime.agent.thread import AgentThread
from teams.runtime.worker import heartbeat, held


def test_a_beat_that_outlasts_a_lease_keeps_it(start, claim, worker, monkeypatch):
    [lease] = claim(start((1, 1)))
    monkeypatch.setattr(held, "WORKER_ID", worker.pk)
    monkeypatch.setitem(held._threads, lease.agent.pk, AgentThread(lease))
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
