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


def waits_of(thread, monkeypatch, count):
    """Return how long the thread would wait, each time that its probe finds nothing."""
    waits = []
    monkeypatch.setattr(thread._changed, "wait", waits.append)
    thread.wait_for(lambda: len(waits) == count)
    return waits


def test_thousands_that_wait_recheck_no_more_often_in_all_than_a_few(start, claim, monkeypatch):
    thread = AgentThread(*claim(start((1, 1))))
    assert waits_of(thread, monkeypatch, 2) == [2, 2]
    monkeypatch.setattr("teams.runtime.agent.thread._rechecking", set(range(2_499)))
    assert waits_of(thread, monkeypatch, 2) == [100, 100]


def test_an_agent_at_its_time_limit_is_woken_by_an_extension(start, claim):
    thread = AgentThread(*claim(start((1, 1))))
    thread.update(HeartbeatReport(thread.lease.epoch, True, 599, 600, None))
    thread._heard_at -= 2
    thread._changed.clear()
    assert not thread.may_work
    thread.update(HeartbeatReport(thread.lease.epoch, True, 601, 900, None))
    assert thread._changed.is_set()


@pytest.mark.parametrize(
    ("news", "harness", "at_once"),
    [
        ({}, "builtin", False),
        ({"sent_back": True}, "builtin", False),
        ({"ending": "stopped"}, "builtin", False),
        ({"ending": "stopped"}, "codex", True),
    ],
)
def test_news_for_all_wakes_a_thread_in_its_turn_unless_it_ends_a_program(
    start, claim, monkeypatch, news, harness, at_once
):
    thread, in_turn = AgentThread(*claim(start((1, 1)))), []
    thread.agent.kind.harness = harness
    monkeypatch.setattr("teams.runtime.agent.thread.stagger.call", in_turn.append)
    thread.update(HeartbeatReport(thread.lease.epoch, True, 0, 600, None, **news))
    assert (thread._changed.is_set(), in_turn) == (at_once, [] if at_once else [thread.wake])


def test_a_retry_that_stays_due_takes_one_turn_and_not_one_at_each_beat(start, claim, monkeypatch):
    thread, in_turn = AgentThread(*claim(start((1, 1)))), []
    monkeypatch.setattr("teams.runtime.agent.thread.stagger.call", in_turn.append)
    for due in (True, True, True, False, True):
        thread.update(HeartbeatReport(thread.lease.epoch, False, 0, 600, None, retry_is_due=due))
    assert len(in_turn) == 2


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
