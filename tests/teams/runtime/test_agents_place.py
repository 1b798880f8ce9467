"""What an agent is told of its place, and its jobs, in whole runs."""

import itertools
import re

import psutil
import pytest

from teams.models import Step
from tests.support.experiments import agents_of, answer, ended, launch, run, write_problem
from tests.support.model_server import ModelServer, Say, call, in_turn, use
from tests.support.waiting import wait_for

pytestmark = pytest.mark.heavy


def test_the_prompt_is_true_and_submit_says_what_is_a_new_best(stack, tmp_path):
    problem = write_problem(tmp_path / "p", "minimize", settings='limits.disk = "300MB"')
    look = use("shell", command="python -V; type -P cargo; python -c 'import scipy'")
    with ModelServer(in_turn(look, *map(answer, (5, 5, 6, "x", 4)), look)) as server:
        arms = [{"team_size": 1, "memory": "512MiB"}]
        run(stack, problem, server, arms=arms, max_steps=7)

    last = server.requests[-1]
    assert "1 CPU, 512 MiB of memory and 300 MB of disk" in last.prompt
    version = re.match(r"Python \d\.\d+", last.results[0])[0]
    assert f"{version} with numpy, scipy." in last.prompt
    assert "cargo" not in last.prompt + last.results[0]
    said = [re.findall("a new best|no gain", text) for text in last.results if "Your best" in text]
    assert said == [["a new best"], ["no gain"], ["no gain"], [], ["a new best"]]


def test_a_job_outlives_a_compaction_and_ends_with_its_agent(stack, problem):
    steps = itertools.count()

    def script(request):
        if "tool_choice" in request.body:
            return Say(text="So far")
        if not (step := next(steps)):
            return use("shell", command="sleep 92.5", background=True)
        return Say([call("job", number=1), call("shell", command=f"seq {step} 9999 | head -c 900")])

    with ModelServer(script) as server:
        model = server.model(context_window=4096, max_output_tokens=128)
        result = run(stack, problem, model=model, max_steps=14)

    assert agents_of(result)[0]["stop_reason"] == "max_steps"
    assert "Your job 1 is still running: sleep 92.5" in server.requests[-1].prompt
    assert not any(p.info["cmdline"] == ["sleep", "92.5"] for p in psutil.process_iter(["cmdline"]))


def test_a_pause_freezes_a_job_and_a_stop_ends_the_wait_for_it(stack, problem):
    def naps():
        found = psutil.process_iter(["cmdline", "status"])
        return [p.info["status"] for p in found if p.info["cmdline"] == ["sleep", "593.5"]]

    nap = use("shell", command="sleep 593.5", background=True)
    with ModelServer(in_turn(nap, use("job", number=1, wait=3600))) as server:
        experiment = launch(stack, problem, server, time_limit="1h")
        wait_for(lambda: naps() and Step.objects.filter(agent__team__experiment=experiment)[1:])
        for action, state in [("pause", psutil.STATUS_STOPPED), ("resume", psutil.STATUS_SLEEPING)]:
            stack.api("POST", f"/api/experiments/{experiment}/{action}")
            wait_for(lambda state=state: naps() == [state])
        stack.api("POST", f"/api/experiments/{experiment}/stop")
        assert agents_of(ended(stack, experiment))[0]["stop_reason"] == "stopped"
    assert not naps()
