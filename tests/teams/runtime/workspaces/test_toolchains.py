"""A run's agents all get one toolchain, or none. Only the heavy test downloads it."""

import itertools

import pytest

from sandbox import toolchain
from sandbox.packages import Packages
from sandbox.protocol import SandboxError
from teams.actions.lifecycle import leases
from teams.models import Agent, Experiment, Step, Team
from teams.queries.problems import problem_of
from teams.runtime import prompts
from teams.runtime.agent.thread import AgentThread
from teams.runtime.worker import agents
from teams.runtime.workspaces.software import Software
from teams.runtime.workspaces.toolchains import toolchain_for
from tests.support import experiments
from tests.support.model_server import ModelServer, Say, call
from tests.support.reports import methods


@pytest.fixture
def threads(transactional_db, worker, settings, monkeypatch):
    """The toolchain is on, each choice is of a newer gcc, and a build only names its version."""
    settings.PAT_TOOLCHAIN, versions = True, itertools.count(1)

    def choose(environment, cache_dir):
        return Packages(platform="linux-64", conda={"gcc": f"{next(versions)}=0"})

    monkeypatch.setattr(toolchain, "choose", choose)
    monkeypatch.setattr(toolchain, "build", lambda packages, *rest: packages.versions["gcc"])

    def threads(run):
        waiting = Agent.objects.filter(team__experiment=run).order_by("pk")
        return [AgentThread(leases.claim(agent.pk, worker.pk)) for agent in waiting]

    return threads


def given(threads):
    return [toolchain_for(each, problem_of(each.agent.team.experiment)) for each in threads]


def test_all_who_have_a_model_get_what_the_first_recorded_and_search_gets_none(start, threads):
    searching = {"name": "search", "team_size": 1, "harness": "search"}
    run = start((1, 2), searching, problem="circle-packing")
    ours = threads(run)
    assert given(ours) == ["1", "1", None]
    prompt = prompts.opening(ours[1].agent, problem_of(run), Software())
    assert ("scored without it" in prompt, "numba" in prompt) == (True, False)
    run.refresh_from_db()
    assert "for its agents' work and not for scoring: linux-64, gcc 1." in methods(run)


def test_a_run_that_declines_it_or_is_of_an_earlier_release_gets_none(start, threads):
    declining, earlier = start((1, 1), toolchain=False), start((1, 1))
    del earlier.spec["toolchain"]
    earlier.save(update_fields=["spec"])
    ours = threads(declining) + threads(earlier)
    assert given(ours) == [None, None]
    assert "toolchain" not in prompts.opening(ours[0].agent, problem_of(declining), Software())


def test_an_agent_never_starts_without_it(start, threads, monkeypatch):
    def build(*arguments):
        raise SandboxError("No route.")

    monkeypatch.setattr(toolchain, "build", build)
    (thread,) = threads(start((1, 1)))
    ending = agents._work(thread)
    assert (ending.reason, Team.objects.get().status) == ("error", "starting")
    assert ending.detail.endswith("No route.\nTo do without it, set toolchain = false.")


@pytest.mark.heavy
def test_an_agent_compiles_and_its_scorer_can_not(stack, tmp_path):
    scorer = "import os\nprint('{\"score\": %d}' % (1 + os.path.exists('/opt/toolchain')))"
    problem = experiments.write_problem(tmp_path / "problem", scorer=scorer)
    work = "echo 'int main() { return 0; }' >a.c && gcc a.c && ./a.out && python -c 'import numba'"
    with ModelServer(lambda request: Say([call("shell", command=work), call("submit")])) as server:
        result = experiments.run(stack, problem, server, toolchain=True, max_steps=1)
    assert (Step.objects.get().tool_results[0].failed, result["best"]["score"]) == (False, 1)
    recorded = Packages.model_validate(Experiment.objects.get().toolchain)
    assert {"gcc", "git", "ripgrep", "numba"} <= recorded.versions.keys()
