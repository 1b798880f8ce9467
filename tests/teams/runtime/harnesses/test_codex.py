"""The real Codex CLI, in real sandboxes, against a scripted model."""

import json
import os
import signal
import time
from contextlib import contextmanager

import pytest

from teams.actions import accounts
from teams.models import Agent, Call, Submission, Team
from teams.runtime.agent.stuck import END_AFTER
from teams.runtime.harnesses import codex
from tests.support import complaints
from tests.support.experiments import agents_of, ended, launch, run, teams_of, write_problem
from tests.support.model_server import ModelServer, Raw
from tests.support.records import step as record_step
from tests.support.responses import message, respond, said, shell, tool_call, turn
from tests.support.waiting import wait_for

pytestmark = pytest.mark.heavy

LED = {"team_size": 2, "topology": "orchestrated"}
SOLO = [{"team_size": 1, "harness": "codex"}]
KEY = "sk-kept-outside-the-sandbox"


@pytest.fixture(scope="module", autouse=True)
def _fetched(cache_dir):
    codex.install(cache_dir)


@contextmanager
def serving(*script, **usage):
    """Gives each item in turn, then the last for ever. One may be a function of the request."""

    def answer(request):
        item = script[min(turn(request), len(script) - 1)]
        item = item(request) if callable(item) else item
        return item if isinstance(item, Raw) else respond(server, request, item, **usage)

    with ModelServer(answer) as server:
        yield server


def model(server, **more):
    return server.model(api="responses", **more)


def steps(agent):
    return list(Agent.objects.get(pk=agent["id"]).steps.all())


def told(step):
    return {c.name: r for c, r in zip(step.tool_calls, step.tool_results, strict=True)}


def control(stack, experiment, verb, body=None):
    assert stack.api("POST", f"/api/experiments/{experiment}/{verb}", body).status_code == 200


def test_two_teams_of_two_post_read_hand_in_are_resumed_and_reach_the_cap(stack, problem):
    def post(request):
        title = f"--title='by {request.body['prompt_cache_key']}'"
        return shell(f"echo 7 > a; touch b; forum_post {title} --body=Hello --files=a --files=b")

    script = (
        post,
        shell("until forum_read --number=2; do sleep 1; done; forum_read --number=1"),
        shell("cat forum/2/a forum/2/b > answer.txt; submit --note=seven"),
        message("I am done."),
        shell("echo $(( $(cat answer.txt) + 1 )) > answer.txt; submit"),
        lambda _: shell("echo $RANDOM"),
    )
    with serving(*script, output_tokens=999) as server:
        arms = [{"team_size": 2, "teams": 2, "harness": "codex"}]
        limited = model(server, max_output_tokens=1000)
        first = run(stack, problem, model=limited, arms=arms, max_cost=5, max_steps=5)
        assert [(a["steps"], a["score"]) for a in agents_of(first)] == [(5, 8)] * 4
        for team in teams_of(first):
            records = [steps(agent) for agent in team["agents"]]
            titles = {json.loads(record[0].calls[0]["arguments"])["title"] for record in records}
            assert len(titles) == 2
            for _, read, handed_in, ended_early, _ in records:
                assert all(title in told(read)["exec_command"].text for title in titles)
                assert told(handed_in)["submit"].data["score"] == 7
                assert "valid: score 7" in told(handed_in)["exec_command"].text
                assert any(ended_early.notice in said(request) for request in server.requests)
        assert first["cost"] == pytest.approx(server.bill)

        capped = run(stack, problem, model=limited, arms=arms, max_cost=0.8)
    assert {agent["stop_reason"] for agent in agents_of(capped)} == {"max_cost"}
    assert 0.7 < capped["cost"] <= 0.8
    assert first["cost"] + capped["cost"] == pytest.approx(server.bill)
    assert {request.body["max_output_tokens"] for request in server.requests} == {1000}
    offered = {tool["name"] for request in server.requests for tool in request.body["tools"]}
    assert offered == {"exec_command", "write_stdin", "request_user_input"}


def test_it_runs_to_the_deadline_beside_builtin_arms_and_shows_live(stack, problem, client):
    def either(request):
        if "exec_command" in (tool["name"] for tool in request.body["tools"]):
            return shell("echo 3 > answer.txt; submit; sleep 25")
        command = json.dumps({"command": "sleep 25"})
        return tool_call("function_call", name="shell", arguments=command)

    def script(request):
        return respond(server, request, either(request))

    def shows_the_verdict():
        page = client.get(f"/agents/{agents_of(done)[-1]['id']}").text
        return "valid: score 3" in page and page

    client.force_login(accounts.local_owner())
    arms = [{"team_size": 1}, {"team_size": 2}, LED, {"name": "by codex", **SOLO[0]}]
    with ModelServer(script) as server:
        done = run(stack, problem, model=model(server), arms=arms, time_limit=2)
        assert {agent["stop_reason"] for agent in agents_of(done)} == {"time_limit"}
        control(stack, done["id"], "extend", {"time": "10m", "arm": "by codex"})
        page = wait_for(shows_the_verdict, timeout=120)
        control(stack, done["id"], "stop")
        ended(stack, done["id"])
    assert "<code>echo 3 &gt; answer.txt; submit; sleep 25</code>" in page
    [report] = client.get(f"/experiments/{done['id']}/report").context["report"].problems
    assert [(arm.name, arm.teams) for arm in report.arms] == [
        (name, 1) for name in ("solo", "teams of 2", "orchestrated teams of 2", "by codex")
    ]


def test_codex_agents_can_lead_and_work(stack, problem):
    def script(request):
        if "You lead" in str(said(request)):
            return respond(server, request, shell("assign --worker=1 --task=Go; wait_for_reports"))
        return respond(server, request, shell("echo 3 > answer.txt; submit; report --text=Done"))

    with ModelServer(script) as server:
        done = run(stack, problem, model=model(server), arms=[SOLO[0] | LED], max_steps=1)
    lead = Agent.objects.get(pk=agents_of(done)[0]["id"])
    assert "(best score 3.0):\nDone" in lead.steps.get().tool_results[1].text


def test_the_key_is_added_outside_and_a_solo_has_no_forum(stack, problem, tmp_path):
    look = f"env | grep -c {KEY[3:]}; grep -rl {KEY[3:-1]}[x] /opt/pat; ls /opt/pat/bin"
    with serving(shell(look)) as server:
        (tmp_path / "e.toml").write_text(
            f'problem = "{problem}"\ntime_limit = "2m"\nmax_steps = 1\npreflight = false\n'
            f'[model]\nname = "m"\nbase_url = "{server.url}"\napi = "responses"\n'
            'api_key_env = "KEY"\n[[arms]]\nteam_size = 1\nharness = "codex"\n'
        )
        done = stack.pat("run", tmp_path / "e.toml", env={"KEY": KEY})
    assert done.returncode == 0, done.stderr
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert Agent.objects.latest("pk").steps.get().tool_results[0].text == "0\nsubmit"


def test_a_model_that_codex_knows_keeps_its_own_tools_and_gets_no_sub_agents(stack, problem):
    code = 'text((await tools.exec_command({cmd: "echo 9 > answer.txt; submit"})).output)'
    with serving(tool_call("custom_tool_call", name="exec", input=code)) as server:
        known = model(server, name="gpt-6-sol", params={"reasoning": {"effort": "high"}})
        done = run(stack, problem, model=known, arms=SOLO, max_steps=2)
    [agent] = agents_of(done)
    assert (agent["stop_reason"], agent["score"]) == ("max_steps", 9)
    assert "valid: score 9" in told(steps(agent)[0])["exec"].text
    request = server.requests[0].body
    assert request["reasoning"] == {"effort": "high"}
    assert "spawn_agent" not in json.dumps(request)


def test_a_command_that_fails_in_code_mode_is_recorded_as_failed(stack, problem):
    scripts = (
        'text((await tools.exec_command({cmd: "echo a; exit 3"})).output)',
        """text((await tools.exec_command({cmd: `echo '"exit_code":4'`})).output)""",
        'throw new Error("boom")',
    )
    calls = [tool_call("custom_tool_call", name="exec", input=code) for code in scripts]
    with serving(*calls) as server:
        done = run(stack, problem, model=model(server, name="gpt-6-sol"), arms=SOLO, max_steps=3)
    exited, printed, threw = (told(step)["exec"] for step in steps(agents_of(done)[0]))
    assert (exited.failed, exited.text) == (True, "a\n[exit status 3]")
    assert (printed.failed, printed.text) == (False, '"exit_code":4')
    assert threw.failed
    assert not any("reasoning" in request.body for request in server.requests)


def test_it_goes_on_after_bad_replies_and_a_rejection_until_a_policy_ends_it(stack, problem):
    def script(request):
        if "tools" not in request.body:  # the check
            return respond(server, request, message("OK"))
        if "POISON" in json.dumps(request.body):
            return complaints.UNEXPLAINED
        if turn(request) == 0:
            return respond(server, request, shell("echo 7 > answer.txt; submit; echo POI''SON"))
        if turn(request) == 2:
            return respond(server, request)
        return complaints.tool_use_failed("x") if turn(request) == 3 else complaints.MISALIGNMENT

    with ModelServer(script) as server:
        done = run(stack, problem, model=model(server), arms=SOLO)
    [agent] = agents_of(done)
    record = steps(agent)
    assert (done["status"], agent["stop_reason"], agent["score"]) == ("finished", "policy", 7)
    assert [step.fault for step in record] == ["", "rejected", "empty_reply", "bad_generation"]
    assert said(server.requests[-1])[-3:] == [step.notice for step in record[1:]]
    assert [turn(request) for request in server.requests[-3:]] == [2, 3, 4]
    assert len({request.body["prompt_cache_key"] for request in server.requests}) == 1


def test_it_survives_a_pause_and_a_killed_worker_and_can_be_stopped(stack, problem):
    script = (
        shell("echo 4 > answer.txt; submit; echo once >> trace; sleep 20"),
        shell("cat trace"),
        lambda _: shell("sleep 0.2"),
    )
    with serving(*script) as server:
        experiment = launch(stack, problem, model=model(server), arms=SOLO, time_limit="10m")
        agent = Agent.objects.get(team__experiment=experiment)
        wait_for(lambda: list(stack.data_dir.glob(f"workspaces/{agent.pk}/*/trace")))
        os.kill(stack.pids()["agents"], signal.SIGKILL)
        wait_for(lambda: agent.steps.count() > 2, timeout=120)

        control(stack, experiment, "pause")
        wait_for(Team.objects.filter(experiment=experiment, ticked_at=None).exists)
        wait_for(lambda: not Call.objects.filter(experiment=experiment, state="open").exists())
        time.sleep(1)  # the agent may not have heard yet
        asked = len(server.requests)
        time.sleep(2)
        assert len(server.requests) == asked
        control(stack, experiment, "resume")
        wait_for(lambda: len(server.requests) > asked)
        control(stack, experiment, "stop")
        done = ended(stack, experiment)

    assert (done["status"], done["best"]["score"]) == ("stopped", 4)
    assert Submission.objects.filter(agent=agent).count() == 1
    first, second, *_ = agent.steps.all()
    assert told(first)["exec_command"].failed
    assert said(server.requests[1])[-1] == first.notice
    assert agent.steps.exclude(notice="").count() == 1
    assert told(second)["exec_command"].text == "once"


@pytest.mark.parametrize(
    ("summary", "kept"), [([message("The answer is 6.")], "The answer is 6."), ([], "Step 1: exec")]
)
def test_a_context_that_overflows_is_compacted(stack, problem, summary, kept):
    def script(request):
        if "tools" not in request.body:
            return respond(server, request, *summary)
        if kept in "".join(said(request)):
            return respond(server, request, shell("echo 6 > answer.txt; submit"))
        if turn(request):
            return Raw(400, {"error": {"message": "This exceeds the context window."}})
        return respond(server, request, shell("true"))

    with ModelServer(script) as server:
        [agent] = agents_of(run(stack, problem, model=model(server), arms=SOLO, max_steps=3))
    assert [step.compaction for step in steps(agent)] == [False, True, False]
    assert agent["score"] == 6


def test_a_conversation_that_is_lost_begins_anew_from_the_prompt_and_the_best(stack, problem):
    with serving(
        shell("echo 5 > answer.txt; submit; rm -r /state/sessions"), message("Done.")
    ) as server:
        done = run(stack, problem, model=model(server), arms=SOLO, max_steps=3)
    opening = said(server.requests[-1])[-1]
    assert opening.startswith(Agent.objects.get(pk=agents_of(done)[0]["id"]).prompt.text())
    assert "Your best score is 5" in opening


def test_one_that_fills_its_disk_is_told_and_can_clear_it(stack, problem):
    script = shell("truncate -s 1200M a b; sleep 20"), shell("rm a b; submit")
    with serving(*script) as server:
        [agent] = agents_of(run(stack, problem, model=model(server), arms=SOLO, max_steps=2))
    assert (agent["stop_reason"], agent["score"]) == ("max_steps", 1)
    assert "limit on disk" in said(server.requests[-1])[-1]


def test_one_that_only_talks_is_ended_as_stuck(stack, problem):
    """Most of its idle replies are written into the record.

    Each real one starts Codex anew, which takes long on a busy machine.
    """
    with serving(message("I am done.")) as server:
        begun = run(stack, problem, model=model(server), arms=SOLO, max_steps=1)
        talker = Agent.objects.get(team__experiment=begun["id"])
        for _ in range(END_AFTER - 2):
            record_step(talker, at=talker.steps.last().at)
        control(stack, begun["id"], "extend", {"steps": 2 * END_AFTER})
        [agent] = agents_of(ended(stack, begun["id"]))
    assert (agent["stop_reason"], agent["steps"]) == ("stuck", END_AFTER + 1)
    assert "or you will be stopped" in said(server.requests[-1])[-1]


def test_a_server_with_no_responses_api_is_refused_before_launch(stack, problem):
    with ModelServer(lambda _: Raw(404, "Not found")) as server:
        spec = {"problem": problem, "time_limit": "1m", "arms": SOLO, "model": model(server)}
        refused = stack.api("POST", "/api/experiments", spec)
    assert refused.status_code == 422
    assert "The codex harness can't use such a server" in refused.text


def test_codex_has_the_problems_sample_and_data(stack, tmp_path):
    settings = 'data.rows = { path = "rows", visible_to = ["agent"] }'
    problem = write_problem(tmp_path, settings=settings)
    for folder, text in (("sample", "4"), ("rows", "2")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "digit").write_text(text)
    with serving(shell("cat /input/digit /data/rows/digit > answer.txt; submit")) as server:
        ran = run(stack, problem, model=model(server), arms=SOLO, max_steps=1)
    assert ran["best"]["score"] == 42
