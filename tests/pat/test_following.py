"""The client waits for a run, streams its events and controls it."""

import sys
from datetime import timedelta
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pat import Best, Refused, RunFailed, polling
from pat import run as run_module
from pat.lists import GrowingList
from teams.models import Experiment, Submission
from tests.support.records import arm, end, experiment, members, post, submit
from tests.support.unreliable import LOSE_ANSWER


@pytest.fixture
def stored(served):
    return experiment(arm(2, [3]), status="running")


def finish():
    end(Experiment.objects.all())


def told(caplog):
    return [text for name, level, text in caplog.record_tuples if name == "pat"]


def test_waiting_goes_on_through_an_outage_and_says_so(client, proxy, stored, caplog, capsys):
    run = client.run(stored.pk)
    proxy.fates = [None, None, (502, b""), (502, b""), LOSE_ANSWER, finish]

    assert run.wait().best == Best(3, None, stored.best_submission_id)

    assert ["Still trying" in text for text in told(caplog)] == [True, True]
    first, last = capsys.readouterr().err.splitlines()
    assert first.startswith(f"Experiment {run.id} running · ")
    assert last.startswith(f"Experiment {run.id} finished · ")
    assert last.endswith("of 1:00:00 · best 3 · $0.00 · 2 steps")


def test_a_terminal_gets_one_line_that_is_written_over(client, proxy, stored, capsys, monkeypatch):
    run = client.run(stored.pk)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    proxy.fates = [None, finish]
    run.wait()
    written = capsys.readouterr().err
    assert (written.count("\r"), written.count("\n")) == (2, 1)


def test_waiting_lasts_until_the_late_scores_are_in(client, proxy, stored):
    finish()
    evaluations = stored.best_submission.evaluations
    evaluations.update(progress="queued")
    run = client.run(stored.pk)
    proxy.fates = [None, lambda: evaluations.update(progress="done")]
    assert not run.wait().provisional
    assert proxy.fates == []


def test_a_pause_is_told_once_even_with_no_progress(client, proxy, stored, caplog, capsys):
    run = client.run(stored.pk).pause()
    proxy.fates = [None, None, finish]
    run.wait(progress=False)
    assert told(caplog) == [f"Experiment {run.id} is paused by a person, until it is resumed."]
    assert capsys.readouterr().err == ""


def test_a_timeout_and_ctrl_c_leave_the_run_going(client, stored, monkeypatch, caplog):
    def interrupt(seconds):
        raise KeyboardInterrupt

    run = client.run(stored.pk)
    with pytest.raises(TimeoutError, match="not been stopped"):
        run.wait(timeout=timedelta(0))
    with pytest.raises(Refused, match="timeout"):
        run.wait(timeout="soon")
    monkeypatch.setattr(polling, "time", SimpleNamespace(monotonic=float, sleep=interrupt))
    with pytest.raises(KeyboardInterrupt):
        run.wait("1h")

    assert "goes on" in told(caplog)[0]
    assert Experiment.objects.values_list("status", "stop_reason").get() == ("running", "")


def test_a_failed_run_raises_its_cause_and_can_still_be_read(client, stored):
    end(Experiment.objects.all(), "failed", "error", detail="The key\x1b is wrong.")
    run = client.run(stored.pk)
    with pytest.raises(RunFailed, match=r"failed\. The key  is wrong"):
        run.wait()
    assert (run.status, run.best.score) == ("failed", 3)


def test_properties_follow_a_live_run_and_rest_once_it_is_final(client, proxy, stored, monkeypatch):
    monkeypatch.setattr(run_module, "FRESH_SECONDS", 0)
    run = client.run(stored.pk)
    finish()
    assert run.status == "finished"
    proxy.requests.clear()
    assert (run.best.score, run.cost, proxy.requests) == (3, 0.004, [])


def test_controls_reach_the_run_and_a_hint_no_other_run(client, stored):
    other = experiment(arm(2, [1]), status="running")
    run = client.run(stored.pk)

    assert run.pause().status == "paused"
    assert run.resume().status == "running"
    assert run.extend(time="1h").result()["arms"][0]["time_limit"] == 7_200
    with pytest.raises(Refused, match="has no team"):
        run.hint(other.teams.get().pk, "Try a grid")
    assert run.stop().result()["stop_reason"] == "stopped"


def test_events_give_each_post_and_verdict_once_and_end_with_the_status(client, proxy, stored):
    agent = members(stored)[0]
    slow = Submission.objects.filter(pk=submit(agent, 2, at=5).pk)
    slow.update(verdict="")
    submit(agent, 1, at=6)
    events = client.run(stored.pk).events()

    def until_a_status():
        found = []
        while (event := next(events)).kind != "status":
            found.append((event.kind, event.data["score"]))
        return [*found, event.data["status"]]

    assert until_a_status() == [("submission", 3), ("submission", 1), ("best", 3), "running"]
    slow.update(verdict="valid")
    submit(agent, 7, at=8)
    post(agent, at=9)
    finish()
    proxy.fates = [LOSE_ANSWER, None, LOSE_ANSWER]
    news = [("submission", 7), ("submission", 2), ("post", 7), ("best", 7), "finished"]
    assert until_a_status() == news
    assert list(events) == []


@given(st.permutations(range(60)), st.lists(st.integers(0, 9)), st.integers(1, 20))
def test_a_list_gives_each_item_once_in_whatever_order_they_are_committed(order, bursts, size):
    committed, bursts = 0, iter(bursts)

    def get(path, query):
        nonlocal committed
        committed += next(bursts, len(order))
        items = [{"id": each} for each in sorted(order[:committed])]
        return {"items": items[query["offset"] :][: query["limit"]], "count": len(items)}

    growing, read = GrowingList(SimpleNamespace(get=get), "", ["id"], page=size), []
    while committed < len(order):
        read += growing.new()
    read += growing.new()
    assert sorted(each["id"] for each in read) == sorted(order)
