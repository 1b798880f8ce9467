import asyncio
from types import SimpleNamespace

import pytest

from llm.streams import pace


@pytest.mark.parametrize(
    ("streamed", "waited", "pause"),
    [(30, 0.01, 0.1), (0.03, 0.01, 0.01), (30, 0.0001, 0)],
    ids=["a long reply", "a quick reply", "a chunk that had gathered"],
)
def test_a_reader_pauses_only_once_it_has_caught_up(monkeypatch, streamed, waited, pause):
    now = SimpleNamespace(seconds=0, monotonic=lambda: now.seconds)
    monkeypatch.setattr(pace, "time", now)
    reader = pace.Pace()
    now.seconds += streamed
    asyncio.run(reader.rest(0))
    now.seconds += waited
    assert reader.heard() == pytest.approx(pause)
