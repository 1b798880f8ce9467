"""Deadline scoring, confirmation and corrections, through the whole system."""

import json
import shutil

import pytest
from django.db import transaction

from teams.actions.lifecycle import starting
from teams.models import Agent, Team
from tests.support.experiments import (
    agents_of,
    answer,
    ended,
    launch,
    result,
    run,
    teams_of,
    write_problem,
)
from tests.support.model_server import ModelServer, Say, call, in_turn, use
from tests.support.waiting import wait_for

pytestmark = pytest.mark.heavy

OVERFITTED = """
import json, os
score = float(open("/submission/answer.txt").read())
print(json.dumps({"score": score if os.environ["PAT_PHASE"] == "search" else score - 2.125}))
"""


def evaluations(stack, submission):
    return stack.api("GET", f"/api/submissions/{submission}").json()["evaluations"]


def test_at_a_deadline_the_files_left_count_and_no_score_shows_before(stack, tmp_path):
    problem = write_problem(tmp_path / "p", settings='scoring = "deadline"')
    shared = call("forum_post", title="t", body="b", attach_best=True)
    script = in_turn(
        Say([*answer(987654).calls, shared, call("forum_list")]),
        use("write_file", path="answer.txt", content="5"),
    )
    with ModelServer(script) as server:
        done = run(stack, problem, server, max_steps=2, arms=[{"team_size": 2}])
        assert [agent["score"] for agent in agents_of(done)] == [5, 5]
        assert "987654" not in str([request.results for request in server.requests])
        posts = stack.api("GET", f"/api/teams/{teams_of(done)[0]['id']}/posts").json()["items"]
        assert [(post["score"], bool(post["attachment"])) for post in posts] == [(None, True)] * 2

        server.script = in_turn(use("write_file", path="answer.txt", content="3"))
        stack.api("POST", f"/api/experiments/{done['id']}/extend", {"steps": 1})
        assert ended(stack, done["id"])["best"]["score"] == 3


def test_at_a_deadline_the_files_of_an_agent_that_was_handed_back_count_too(stack, tmp_path):
    problem = write_problem(tmp_path / "p", settings='scoring = "deadline"')
    script = in_turn(
        use("write_file", path="answer.txt", content="5"), use("shell", command="sleep 1")
    )
    with ModelServer(script) as server:
        pk = launch(stack, problem, server)
        wait_for(lambda: len(server.requests) > 1)
        stack.api("POST", f"/api/experiments/{pk}/pause")
        with transaction.atomic():
            starting.exchange_teams([Team.objects.get(experiment=pk).pk], [])
        wait_for(Agent.objects.filter(team__experiment=pk, status="queued").exists)
        stack.api("POST", f"/api/experiments/{pk}/stop")
        assert ended(stack, pk)["best"]["score"] == 5


def test_a_teams_best_is_confirmed_on_fresh_seeds_and_the_gap_is_flagged(stack, tmp_path):
    settings = "deterministic = true\nconfirm.repeats = 3"
    problem = write_problem(tmp_path / "p", settings=settings, scorer=OVERFITTED)
    with ModelServer(in_turn(answer(7))) as server:
        done = run(stack, problem, server, max_steps=3, max_submissions=2)

    first = done["best"]["submission"]
    assert (done["best"]["confirmed_score"], teams_of(done)[0]["confirmed_score"]) == (4.875, 4.875)
    assert len({each["seed"] for each in evaluations(stack, first)}) == 4
    assert [each["reused"] for each in evaluations(stack, first + 1)] == [True]
    assert teams_of(done)[0]["submissions"] == 2
    assert "4.875" not in str(server.requests)
    [report] = stack.api("GET", f"/api/experiments/{done['id']}/report").json()["problems"]
    assert (report["arms"][0]["confirmed_mean"], report["arms"][0]["gaps"]) == (4.875, 1)


def test_rankings_follow_a_ruling_and_a_corrected_scorer(stack, tmp_path):
    problem = write_problem(tmp_path / "p")
    with ModelServer(in_turn(answer(4), answer(9), answer(9))) as server:
        done = run(stack, problem, server, max_steps=3)
    shutil.rmtree(problem)
    cheat = done["best"]["submission"]

    def best():
        found = result(stack, done["id"])["best"]
        return found["score"], found["confirmed_score"]

    assert stack.api("POST", f"/api/submissions/{cheat}/disqualify", {}).status_code == 422
    assert stack.pat("disqualify", cheat, "--reason", "Hard-coded").returncode == 0
    wait_for(lambda: best() == (4, 4))
    stack.api("POST", f"/api/submissions/{cheat}/reinstate")
    assert best() == (9, 9)

    shown = stack.pat("disqualify", cheat - 1, "--descendants", "--dry-run").stdout
    assert f"The run: from 9 (submission {cheat}) to none" in shown
    choices = ("--descendants", "--spare", cheat, "--reason", "Probed", "--yes")
    assert "Disqualified 1 submission." in stack.pat("disqualify", cheat - 1, *choices).stdout
    stack.api("POST", f"/api/submissions/{cheat - 1}/reinstate")

    corrected = write_problem(tmp_path / "q", scorer=OVERFITTED.replace("read())", "read()) % 8"))
    again = json.loads(stack.pat("rescore", done["id"], corrected, "--json").stdout)
    assert (again["status"], best()) == ("finished", (4, 1.875))
    searches = [each for each in evaluations(stack, cheat) if each["phase"] == "search"]
    assert [(each["round"], each["score"]) for each in searches] == [(0, 9), (1, 1)]


def test_a_run_can_start_from_anothers_best(stack, problem):
    with ModelServer(in_turn(answer(8))) as server:
        best = run(stack, problem, server, max_steps=1)["best"]["submission"]
    with ModelServer(in_turn(use("submit"))) as server:
        assert run(stack, problem, server, max_steps=1, start_from=best)["best"]["score"] == 8
