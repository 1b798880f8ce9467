"""Pausing, extending and ending runs, by a person or for a reason."""

import threading
import time
from datetime import UTC, datetime, timedelta

import pytest

from teams.models import Agent, Call, Experiment, LogEntry, Team, Worker
from tests.support.experiments import agents_of, answer, ended, launch, result, run, teams_of
from tests.support.model_server import PRICE, ModelServer, Raw, Say, call, in_turn, use
from tests.support.waiting import wait_for

pytestmark = pytest.mark.heavy


def counting(request):
    return Say(answer(request.turn + 1).calls, delay=0.05)


def control(stack, experiment, verb, body=None):
    return stack.api("POST", f"/api/experiments/{experiment}/{verb}", body)


def status(experiment):
    return Experiment.objects.get(pk=experiment).status


def stand_still(experiment):
    """Waits until no clock runs and no call is in flight. Returns the clocks."""
    teams = Team.objects.filter(experiment=experiment)
    wait_for(lambda: not teams.filter(ticked_at__isnull=False).exists())
    wait_for(lambda: not Call.objects.filter(experiment=experiment, state="open").exists())
    return list(teams.order_by("pk").values_list("elapsed", flat=True))


def test_a_pause_stops_clocks_and_calls_and_a_resume_loses_nothing(stack, problem):
    with ModelServer(counting) as server:
        experiment = launch(stack, problem, server, max_steps=12, arms=[{"team_size": 2}])
        wait_for(lambda: len(server.requests) > 2)
        assert control(stack, experiment, "pause").json()["status"] == "paused"
        clocks = stand_still(experiment)
        time.sleep(0.5)  # an agent may not have heard yet
        asked = len(server.requests)
        time.sleep(2)
        assert (stand_still(experiment), len(server.requests)) == (clocks, asked)
        assert stack.pat("resume", experiment).returncode == 0
        done = ended(stack, experiment)

    assert [(agent["steps"], agent["score"]) for agent in agents_of(done)] == [(12, 12)] * 2
    assert len(server.requests) == 24
    assert control(stack, experiment, "pause").status_code == 422


def test_a_paused_run_lends_its_slots_to_another_and_loses_nothing(stack, problem):
    workers = Worker.objects.filter(role="agents")
    slots = wait_for(workers.first).slots
    workers.update(slots=2)
    pausing = threading.Event()

    def script(request):
        if request.turn == 1:
            pausing.wait(60)
        return Say(
            [call("shell", command="echo $(($(cat answer.txt) + 1)) > answer.txt"), call("submit")]
        )

    try:
        with ModelServer(script) as server, ModelServer(counting) as other:
            paused = launch(stack, problem, server, max_steps=3, arms=[{"team_size": 2}])
            wait_for(lambda: len(server.requests) == 4)
            control(stack, paused, "pause")
            wait_for(lambda: not Team.objects.get(experiment=paused).ticked_at)
            pausing.set()
            lent = run(stack, problem, other, max_steps=1, arms=[{"team_size": 2}])
            assert (lent["status"], status(paused)) == ("finished", "paused")
            control(stack, paused, "resume")
            done = ended(stack, paused)
    finally:
        workers.update(slots=slots)
    assert [(agent["steps"], agent["score"]) for agent in agents_of(done)] == [(3, 4)] * 2
    assert done["cost"] == pytest.approx(server.bill)


def test_a_paused_run_can_be_stopped(stack, problem):
    with ModelServer(in_turn(answer(3), use("shell", command="sleep 900", timeout=900))) as server:
        experiment = launch(stack, problem, server)
        wait_for(lambda: len(server.requests) == 2)
        control(stack, experiment, "pause")
        control(stack, experiment, "stop")
        done = ended(stack, experiment)
    assert (done["status"], done["pause_reason"], done["best"]["score"]) == ("stopped", None, 3)


def test_a_finished_run_goes_on_with_more_steps_and_teams_and_keeps_its_workspace(stack, problem):
    script = in_turn(use("shell", command="echo 8 > answer.txt"), use("submit"))
    with ModelServer(script) as server:
        experiment = run(stack, problem, server, max_steps=1)["id"]
        refused = control(stack, experiment, "extend", {"time": "1h"})
        assert (refused.status_code, status(experiment)) == (422, "finished")
        assert "Add steps or teams" in refused.text
        assert stack.pat("extend", experiment, "--steps", 1, "--teams", 1).returncode == 0
        done = ended(stack, experiment)

    assert [(agent["steps"], agent["score"]) for agent in agents_of(done)] == [(2, 8), (2, 8)]
    assert done["arms"][0]["time_limit"] == 240


def test_more_time_goes_on_from_the_same_clock(stack, problem):
    with ModelServer(counting) as server:
        first = run(stack, problem, server, time_limit=2)
        assert control(stack, first["id"], "extend", {"time": 4}).json()["status"] == "running"
        second = ended(stack, first["id"])
    assert teams_of(second)[0]["seconds"] >= 6
    assert second["best"]["score"] > first["best"]["score"]


def test_the_cap_holds_with_100_calls_in_flight_and_cuts_arms_alike(stack, problem):
    everyone = threading.Barrier(100)

    def script(request):
        if request.turn == 0:
            everyone.wait(120)
        usage = {"prompt_tokens": request.size // 4, "completion_tokens": 1000}
        return Say(use("write_file", path="n", content=str(request.turn)).calls, usage=usage)

    with ModelServer(script) as server:
        arms = [{"team_size": 1, "teams": 50}, {"team_size": 10, "teams": 5}]
        model = server.model(max_output_tokens=1000)
        done = run(stack, problem, model=model, arms=arms, max_cost=3.5, time_limit="1h")
        assert (done["status"], done["stop_reason"]) == ("finished", "max_cost")
        assert 3.45 < server.bill == pytest.approx(done["cost"])
        assert done["cost"] <= 3.5
        assert {agent["stop_reason"] for agent in agents_of(done)} == {"max_cost"}
        assert min(agent["steps"] for agent in agents_of(done)) >= 1

        assert control(stack, done["id"], "extend", {"cost": 0.25}).status_code == 200
        assert 3.7 < ended(stack, done["id"])["cost"] <= 3.75


def test_a_price_by_the_hour_is_charged_and_capped(stack, problem):
    with ModelServer(in_turn(use("shell", command="sleep 900", timeout=900))) as server:
        model = server.model(price={"per_agent_hour": 3600})
        arms = [{"team_size": 2}]
        timed = run(stack, problem, model=model, arms=arms, time_limit=2)
        capped = run(stack, problem, model=model, arms=arms, max_cost=16)
    assert timed["cost"] == pytest.approx(4)
    assert capped["stop_reason"] == "max_cost"
    assert 4 <= capped["cost"] <= 16


def test_100_agents_with_both_kinds_of_price_spend_nearly_all_of_the_cap(stack, problem):
    def script(request):
        usage = {"prompt_tokens": 1_000, "completion_tokens": 3_000}
        writing = use("write_file", path="n", content=str(request.turn))
        return Say(writing.calls, usage=usage, delay=4)

    with ModelServer(script) as server:
        model = server.model(price=PRICE | {"per_agent_hour": 2}, max_output_tokens=12_000)
        arms = [{"team_size": 5, "teams": 20}]
        done = run(stack, problem, model=model, arms=arms, max_cost=10, time_limit="1h")
    assert done["stop_reason"] == "max_cost"
    assert 9.4 < done["cost"] <= 10
    assert not Call.objects.filter(experiment=done["id"], state="lost").exists()


def test_a_reply_with_no_usage_is_counted_by_estimate(stack, problem):
    with ModelServer(lambda request: Say(answer(request.turn).calls, usage=False)) as server:
        done = run(stack, problem, server, max_steps=2)
    assert server.bill <= done["cost"] < 10 * server.bill
    assert all(
        step.estimated for step in Agent.objects.get(pk=agents_of(done)[0]["id"]).steps.all()
    )


def test_calls_at_once_are_limited_across_experiments(stack, problem):
    lock, now, most = threading.Lock(), [0], [0]

    def script(request):
        with lock:
            now[0] += 1
            most[0] = max(most[0], now[0])
        time.sleep(0.3)
        with lock:
            now[0] -= 1
        return use("write_file", path="n", content=str(request.turn))

    with ModelServer(script) as server:
        settings = {"model": server.model(max_concurrent_calls=2), "arms": [{"team_size": 3}]}
        for each in [launch(stack, problem, max_steps=2, **settings) for _ in range(2)]:
            ended(stack, each)
    assert (most[0], len(server.requests)) == (2, 12)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Raw(429, {"error": {"message": "No credit", "code": "insufficient_quota"}}), "Add credit"),
        (Raw(503, "<title>Down</title>"), "Down"),
    ],
)
def test_an_outage_pauses_the_run_which_goes_on_by_itself(stack, problem, fault, words):
    down = threading.Event()

    def script(request):
        if len(server.requests) == 4:
            down.set()
        return fault if down.is_set() else counting(request)

    with ModelServer(script) as server, ModelServer(lambda request: Raw(200, "ok")) as hook:
        settings = {"max_steps": 4, "arms": [{"team_size": 3}], "webhook": hook.url}
        experiment = launch(stack, problem, server, **settings)
        wait_for(lambda: status(experiment) == "paused")
        stand_still(experiment)
        assert words in result(stack, experiment)["detail"]
        down.clear()
        done = ended(stack, experiment)
        wait_for(lambda: any(request.body["event"] == "finished" for request in hook.requests))

    assert [agent["stop_reason"] for agent in agents_of(done)] == ["max_steps"] * 3
    assert done["cost"] == pytest.approx(server.bill)
    assert [request.body["event"] for request in hook.requests] == ["paused", "resumed", "finished"]


def test_a_revoked_key_is_replaced_by_pat_resume(stack, problem, tmp_path):
    def script(request):
        revoked = request.turn and request.headers["authorization"] == "Bearer old-key"
        return Raw(401, "Revoked") if revoked else counting(request)

    with ModelServer(script) as server:
        file = tmp_path / "run.toml"
        file.write_text(
            f'problem = "{problem}"\ntime_limit = "2m"\nmax_steps = 2\narms = [{{team_size = 1}}]\n'
            f'model = {{name = "m", base_url = "{server.url}", api_key_env = "KEY"}}'
        )
        stack.pat("run", file, "--detach", env={"KEY": "old-key"})
        experiment = Experiment.objects.latest("pk").pk
        wait_for(lambda: status(experiment) == "paused")
        stack.pat("resume", experiment, env={"KEY": "new-key"})
        assert ended(stack, experiment)["best"]["score"] == 2


def test_retry_after_is_kept_to(stack, problem):
    times = []

    def script(request):
        times.append(time.monotonic())
        return Raw(429, "Slow down", {"Retry-After": "3"}) if len(times) == 1 else answer(2)

    with ModelServer(script) as server:
        assert run(stack, problem, server, max_steps=1)["best"]["score"] == 2
    assert times[1] - times[0] >= 3


def test_finish_by_ends_a_run_that_has_time_left(stack, problem):
    with ModelServer(counting) as server:
        deadline = datetime.now(UTC) + timedelta(seconds=12)
        done = run(stack, problem, server, time_limit="12h", finish_by=deadline.isoformat())
    assert (done["status"], done["stop_reason"]) == ("finished", "completed")
    assert "finish_by" in done["detail"]
    assert agents_of(done)[0]["stop_reason"] == "time_limit"


def test_the_check_before_launch_refuses_a_wrong_key_and_is_paid_for(stack, problem):
    spec = {"problem": problem, "time_limit": 60, "arms": [{"team_size": 1}]}
    before = Experiment.objects.count()
    with ModelServer(lambda request: Raw(401, "Who?")) as server:
        refused = stack.api("POST", "/api/experiments", spec | {"model": server.model()})
    assert (refused.status_code, Experiment.objects.count()) == (422, before)
    assert "Check the key" in refused.text

    with ModelServer(in_turn(use("shell", command="echo ready"))) as server:
        done = run(stack, problem, server, preflight=True, max_steps=1)
    checks = [request for request in server.requests if request.tools == ["shell"]]
    assert (len(checks), len(server.requests), agents_of(done)[0]["steps"]) == (3, 4, 1)
    assert done["cost"] == pytest.approx(server.bill)


def test_a_webhook_that_fails_is_tried_again(stack, problem):
    with ModelServer(counting) as server, ModelServer(lambda request: Raw(500)) as hook:
        done = run(stack, problem, server, max_steps=1, webhook=hook.url)
        entry = LogEntry.objects.filter(experiment=done["id"])
        wait_for(entry.filter(delivery_error__contains="HTTP 500").exists)
        hook.script = lambda request: Raw(200, "ok")
        entry.update(deliver_at=datetime.now(UTC))
        wait_for(entry.filter(delivery_error="", deliver_at=None).exists)
    assert len({request.body["id"] for request in hook.requests}) == 1
