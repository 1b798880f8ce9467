"""Whole runs under a schedule, on real Postgres, Redis, Celery and sandboxes."""

import re

import pytest

from teams.models import Step
from tests.support import acp
from tests.support.experiments import agents_of, answer, run, teams_of
from tests.support.model_server import ModelServer, Say, call, use

pytestmark = pytest.mark.heavy

HINTS = ["Answer 3.", "Answer 9.", "Answer 5."]


def hinted(request):
    return int(re.search(r"Answer (\d)", request.prompt)[1])


def test_teams_that_take_turns_are_ranked_together_and_the_kept_lose_no_time(stack, problem):
    schedule = {"kind": "halving", "at": [0.6], "keep": 0.3}
    arm = {"team_size": 1, "teams": 3, "hints": HINTS, "schedule": schedule}

    def brief(request):
        if not request.turn:
            return answer(hinted(request))
        return use("shell", command=f"sleep 0.5; echo {request.turn}")

    with ModelServer(brief) as server:
        result = run(stack, problem, server, arms=[arm], time_limit="20s", max_running_agents=2)
    teams = teams_of(result)
    assert [team["stop_reason"] for team in teams] == ["retired", "time_limit", "retired"]
    assert [agent["stop_reason"] for agent in agents_of(result)][::2] == ["retired", "retired"]
    assert [team["score"] for team in teams] == [3, 9, 5]
    assert all(12 <= team["seconds"] < 20 for team in teams[::2])
    assert Step.objects.filter(agent__team=teams[1]["id"], at__gt=teams[0]["seconds"]).exists()


def test_an_orchestrated_fork_goes_on_from_its_parents_files(stack, problem):
    def script(request):
        if "assign" in request.tools:
            task = f"Try, for time {request.turn}"
            return Say([call("assign", worker=1, task=task), call("wait_for_reports")])
        if "What was tried before" in request.prompt:
            work = [call("shell", command="echo $(($(cat answer.txt) + 10)) > answer.txt")]
            return Say([*work, call("submit"), call("report", text="Added.")])
        return Say([*answer(hinted(request)).calls, call("report", text=f"{request.turn}")])

    arm = {"team_size": 2, "teams": 2, "topology": "orchestrated", "hints": HINTS}
    arm["schedule"] = {"kind": "fork", "at": [0.5], "keep": 0.5}
    with ModelServer(script) as server:
        result = run(stack, problem, server, arms=[arm], max_steps=4)
    _, parent, fork = teams = teams_of(result)
    assert [team["stop_reason"] for team in teams] == ["retired", "max_steps", "max_steps"]
    assert [agent["steps"] for agent in agents_of(result)] == [2, 2, 4, 4, 2, 2]
    assert (fork["parent"], fork["score"], result["best"]["score"]) == (parent["id"], 29, 29)


def test_a_program_waits_at_its_mark_and_is_restarted_with_the_steps_left(stack, problem):
    arm = {"team_size": 1, "schedule": {"kind": "restart", "patience": 0.6}, **acp.arm()}
    with ModelServer(lambda request: use("shell", command=f"echo {request.turn}")) as server:
        result = run(stack, problem, server, arms=[arm], max_steps=5)
    assert [(agent["steps"], agent["stop_reason"]) for agent in agents_of(result)] == [
        (3, "retired"),
        (2, "max_steps"),
    ]
