"""The client launches once, whatever happens to its connection."""

import json
import socket
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from pat import Client, Refused, Unreachable, connection
from pat.specs import body_of
from teams.models import Experiment
from tests.support.experiments import write_problem
from tests.support.records import MODEL, arm, experiment
from tests.support.unreliable import LOSE_ANSWER

SPEC = {
    "problem": "./number",
    "time_limit": "1m",
    "preflight": False,
    "max_cost": 5,
    "model": MODEL,
    "arms": [{"team_size": 1}],
}
BAD_GATEWAY = (502, b"<h1>Bad gateway</h1>")
PREPARING = (409, b'{"detail": "It is still being prepared."}')


def keys(proxy):
    return [each.headers["Idempotency-Key"] for each in proxy.requests if each.command == "POST"]


def test_a_launch_whose_answer_is_lost_is_sent_again_and_launches_once(client, proxy, tmp_path):
    write_problem(tmp_path / "number")
    proxy.fates = [LOSE_ANSWER, BAD_GATEWAY, PREPARING]

    run = client.launch(SPEC)

    assert (run.id, run.status, run.best) == (Experiment.objects.get().pk, "queued", None)
    assert keys(proxy) == [keys(proxy)[0]] * 4
    assert client.launch(SPEC).id != run.id


def test_a_callers_key_gives_the_same_run_and_refuses_other_settings(client, tmp_path):
    write_problem(tmp_path / "number")
    run = client.launch(SPEC, idempotency_key="first try")

    assert client.launch(SPEC, idempotency_key="first try").id == run.id
    with pytest.raises(Refused, match="another body"):
        client.launch(SPEC | {"time_limit": "2m"}, idempotency_key="first try")
    with pytest.raises(Refused, match="key: must be"):
        client.launch(SPEC, idempotency_key="née")
    assert Experiment.objects.count() == 1


def test_a_launch_that_is_given_up_names_the_key_to_retry_with(client, proxy, monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE", 0)
    proxy.fates = [BAD_GATEWAY]
    with pytest.raises(Unreachable, match="HTTP 502") as caught:
        client.launch(SPEC)
    assert repr(keys(proxy)[0]) in caught.value.__notes__[0]


def test_an_extension_is_repeated_safely_and_a_hint_is_not_repeated(client, proxy):
    stored = experiment(arm(2, [1]), status="running", max_cost=10)
    run, team = client.run(stored.pk), stored.teams.get()

    proxy.fates = [LOSE_ANSWER]
    run.extend(cost=5)
    proxy.fates = [None, LOSE_ANSWER]
    with pytest.raises(Unreachable, match="may have been carried out"):
        run.hint(team.pk, "Try a grid")

    assert Experiment.objects.get().max_cost == 15
    assert [post["title"] for post in run.posts()] == ["Try a grid"]


def test_a_refusal_carries_the_faults_of_the_api(client):
    with pytest.raises(Refused, match="time_limit") as caught:
        client.launch(SPEC | {"time_limt": "1m", "arms": [{"team_size": 0}]})
    assert caught.value.status == 422
    assert {fault.field for fault in caught.value.faults} == {"time_limt", "arms[0].team_size"}


def test_a_server_that_is_absent_or_is_not_pat_is_reported_at_once(client, proxy):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(Unreachable, match="does not answer"):
            Client(f"http://127.0.0.1:{unused.getsockname()[1]}", "token").runs()

    proxy.fates = [(200, b"<h1>Welcome</h1>")]
    with pytest.raises(Refused, match="Check the URL"):
        client.runs()


def test_a_study_is_estimated_launched_and_stopped(client, tmp_path):
    for name in ("one", "two"):
        write_problem(tmp_path / name)
    spec = SPEC | {"problem": None, "problems": ["one", Path("two")], "study": "a/b?c"}

    assert client.estimate(spec)["agents"] == 2
    with pytest.raises(Refused, match="launch_study"):
        client.launch(spec)
    with pytest.raises(Refused, match="problems: is required"):
        client.launch_study(SPEC)
    study = client.launch_study(spec, idempotency_key="study")

    again = client.launch_study(spec, idempotency_key="study")
    assert [run.problem for run in again.runs] == ["one", "two"]
    assert [run.result()["stop_reason"] for run in study.stop().runs] == ["stopped"] * 2


def test_a_study_with_a_broken_problem_raises_its_faults(client, tmp_path):
    write_problem(tmp_path / "one", scorer="raise SystemExit(1)")
    write_problem(tmp_path / "two")
    with pytest.raises(Refused) as caught:
        client.launch_study(SPEC | {"problem": None, "problems": ["one", "two"]})
    assert [fault.field for fault in caught.value.faults] == ["problems[0]"]


def test_the_folders_of_a_file_are_found_beside_it(tmp_path):
    (tmp_path / "lab/agent").mkdir(parents=True)
    (tmp_path / "lab/agent/main.py").write_text("pass")
    write_problem(tmp_path / "lab/bare")
    (tmp_path / "lab/run.toml").write_text("""
        problems = ["./dotted", "bare", "circle-packing", "saved:bare"]
        arms = [{ program = { folder = "agent" } }]
    """)

    body = body_of("lab/run.toml", is_saved=lambda slug: False)

    folders = [str(tmp_path / "lab" / name) for name in ("dotted", "bare")]
    assert body["problems"] == [*folders, "circle-packing", "saved:bare"]
    assert body["arms"] == [{"program": {"files": {"main.py": "pass"}}}]


def test_a_name_that_is_both_saved_and_a_problems_folder_is_refused(client, tmp_path):
    spec = SPEC | {"problem": "circle-packing"}
    (tmp_path / "circle-packing").mkdir()
    assert client.estimate(spec)["agents"] == 1

    write_problem(tmp_path / "circle-packing")
    with pytest.raises(Refused, match="saved:circle-packing"):
        client.estimate(spec)


def test_a_spec_may_hold_numpys_numbers_and_durations():
    spec = {"time_limit": timedelta(minutes=1), "arms": ({"teams": np.int64(3)},)}
    assert json.dumps(body_of(spec, bool)) == '{"time_limit": 60.0, "arms": [{"teams": 3}]}'


@pytest.mark.parametrize(
    ("spec", "words"),
    [("absent.toml", "can't be read"), ({"seed": {1}}, "a set"), ({"max_cost": np.nan}, "JSON")],
)
def test_a_spec_that_cannot_be_sent_is_refused(spec, words):
    with pytest.raises(Refused, match=words):
        body_of(spec, bool)
