from functools import partial
from types import SimpleNamespace

from teams.runtime.agent import stagger
from tests.support.waiting import wait_for


def test_a_few_are_woken_at_once_and_the_rest_in_turn_and_once_each(monkeypatch):
    timers, woken, line = [], [], stagger.Stagger()
    loop = SimpleNamespace(call_later=None, call_soon_threadsafe=lambda _, *it: timers.append(it))
    monkeypatch.setattr(stagger, "shared_loop", lambda: loop)
    monkeypatch.setattr(stagger, "time", SimpleNamespace(monotonic=lambda: 1_000))
    monkeypatch.setattr(stagger, "A_SECOND", 4)
    monkeypatch.setattr(stagger, "AT_ONCE", 2)
    wakes = [partial(woken.append, number) for number in range(5)]
    assert line.room == 2
    for wake in wakes + wakes[2:]:
        line.call(wake)
    assert (woken, line.room) == ([0, 1], -3)
    assert [delay for delay, *_ in timers] == [0.25, 0.5, 0.75]
    for _, ring, wake in timers:
        ring(wake)
    assert woken == [0, 1, 2, 3, 4]


def test_the_event_loop_wakes_those_that_had_to_wait(monkeypatch):
    monkeypatch.setattr(stagger, "AT_ONCE", 0)
    woken = []
    stagger.Stagger().call(lambda: woken.append(True))
    wait_for(lambda: woken)
