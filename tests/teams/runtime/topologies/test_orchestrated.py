import os
import signal
import threading

import pytest

from teams.models import Agent, Assignment
from tests.support.experiments import agents_of, answer, ended, launch, run
from tests.support.model_server import ModelServer, Say, call, in_turn, use
from tests.support.waiting import wait_for

LED = [{"team_size": 3, "topology": "orchestrated"}]
WAIT = call("wait_for_reports")


def team(lead, worker):
    return lambda request: (lead if "assign" in request.tools else worker)(request)


@pytest.mark.heavy
def test_a_lead_directs_a_worker_through_a_crash_while_another_waits_for_free(stack, problem):
    checked, crashed = threading.Event(), threading.Event()
    first = Say([call("assign", worker=1, task="Try five"), WAIT])
    later = in_turn(first, Say([call("assign", worker=1, task="Try more"), WAIT]), use("shell"))

    def lead(request):
        if request.turn:
            crashed.wait(100)
        return later(request)

    def worker(request):
        checked.wait(100)
        return Say([*answer(5 + request.turn).calls, call("report", text=f"Did {request.turn}")])

    with ModelServer(team(lead, worker)) as server:
        pk = launch(stack, problem, server, arms=LED, max_steps=3)
        rows = Assignment.objects.filter(team__experiment=pk)
        idle = Agent.objects.filter(team__experiment=pk).exclude(idle_since=None)
        wait_for(lambda: any("report" in request.tools for request in server.requests))
        wait_for(lambda: set(idle.values_list("number", flat=True)) == {0, 2})
        checked.set()
        wait_for(lambda: rows.exclude(collect_key="").exists())
        os.kill(stack.pids()["agents"], signal.SIGKILL)
        crashed.set()
        done = ended(stack, pk)

    assert list(rows.values_list("task", "report", "stamp")) == [
        ("Try five", "Did 0", 5),
        ("Try more", "Did 1", 6),
    ]
    agents = agents_of(done)
    assert [(a["steps"], a["score"]) for a in agents] == [(3, None), (2, 6), (0, None)]
    assert all(agent["idle_seconds"] > 0 for agent in agents[1:])
    workers = [request for request in server.requests if "report" in request.tools]
    assert workers[0].tools == ["shell", "job", "write_file", "edit_file", "submit", "report"]
    assert "Try five" in workers[0].prompt
    assert "Try more" in workers[1].results[-1]
    assert "(best score 6.0):\nDid 1" in server.requests[-1].results[-1]


def test_a_lead_that_only_waits_does_not_hang_the_team(stack, problem):
    with ModelServer(in_turn(Say([WAIT]))) as server:
        done = run(stack, problem, server, arms=LED, time_limit="1h", max_steps=3)
    assert [agent["steps"] for agent in agents_of(done)] == [3, 0, 0]
    assert "no report can come" in server.requests[-1].results[-1]


def test_a_lead_hears_of_a_worker_that_ended_without_a_report(stack, problem):
    lead = in_turn(Say([call("assign", worker=2, task="Go"), WAIT]))
    with ModelServer(team(lead, in_turn(answer(1)))) as server:
        done = run(stack, problem, server, arms=LED, time_limit="1h", max_steps=2)
    assert "ended without a report" in server.requests[-1].results[-1]
    last = Agent.objects.get(pk=agents_of(done)[0]["id"]).steps.last()
    assert "takes no more work" in last.tool_results[0].text


def test_a_worker_that_reported_on_its_last_step_gets_its_next_task_after_an_extension(
    stack, problem
):
    tasks = Say([call("assign", worker=1, task=task) for task in ("One", "Second task")])
    with ModelServer(
        team(in_turn(tasks, Say([WAIT])), in_turn(use("report", text="ok")))
    ) as server:
        done = run(stack, problem, server, arms=LED, max_steps=1)
        stack.api("POST", f"/api/experiments/{done['id']}/extend", {"steps": 1})
        ended(stack, done["id"])
    assert "Second task" in [r for r in server.requests if "report" in r.tools][-1].results[0]
