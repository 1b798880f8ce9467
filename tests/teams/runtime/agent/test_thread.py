import pytest

from teams.actions.ledger import calls
from teams.models import Call
from teams.runtime.agent.caller import Caller
from teams.runtime.agent.thread import AgentThread, HeartbeatReport, Leaving

pytestmark = pytest.mark.django_db(transaction=True)


def test_an_agent_that_must_leave_does_not_sleep_first(start, claim):
    thread = AgentThread(*claim(start((1, 1))))
    thread.leave()
    with pytest.raises(Leaving):
        thread.sleep(60)


def test_a_call_that_is_granted_as_its_agent_leaves_is_withdrawn_and_not_billed(
    start, claim, monkeypatch
):
    thread = AgentThread(*claim(start((1, 1))))
    thread.update(HeartbeatReport(thread.lease.epoch, True, 0, 600, None))
    reserve = calls.reserve

    def granted_just_afterwards(lease, most):
        call = reserve(lease, most)
        call.state = "waiting"
        thread.leave()
        return call

    monkeypatch.setattr(calls, "reserve", granted_just_afterwards)
    with pytest.raises(Leaving):
        Caller(thread, []).call(b"{}", 10, 1)
    assert not Call.objects.exists()
