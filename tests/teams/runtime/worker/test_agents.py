import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from teams.actions.lifecycle import endings
from teams.actions.scheduling import admission
from teams.runtime.worker import agents


def test_agents_that_end_during_a_pass_share_the_next_one(monkeypatch):
    passes, begun, ended = [], threading.Event(), threading.Semaphore(0)

    def wind_up(run):
        passes.append(run)
        if not begun.is_set():
            begun.set()
            assert all(ended.acquire(timeout=60) for _ in range(21))

    monkeypatch.setattr(endings, "wind_up", wind_up)
    monkeypatch.setattr(admission, "admit", lambda: None)
    monkeypatch.setattr(agents, "connection", SimpleNamespace(close=ended.release))
    with ThreadPoolExecutor(21) as threads:
        first = threads.submit(agents._follow_ending, 1)
        assert begun.wait(60)
        list(threads.map(agents._follow_ending, [1, 2] * 10))
        first.result()
    assert sorted(passes) == [1, 1, 2]
