"""A run keeps the packages that it was launched on, whatever a worker's cache holds."""

from pathlib import Path

import pytest

from inputs.faults import InputError
from sandbox.environments import prepare
from sandbox.files import File
from sandbox.protocol import SandboxError
from sandbox.resources import Resources
from teams.actions.checks.worker_checker import WorkerChecker
from teams.actions.lifecycle import endings, extending, leases
from teams.actions.scoring import rulings, submissions
from teams.models import Agent, AgentStop, Experiment, Submission, Worker
from teams.planning import reruns
from teams.runtime import judge
from teams.runtime.agent import loop
from teams.runtime.agent.thread import AgentEnds, AgentThread
from teams.runtime.worker import agents, evaluations
from teams.spec.schema import Extension
from tests.support.caches import empty_cache
from tests.support.experiments import write_problem
from tests.support.plans import rescore_here
from verifiers.problem import load

SIX = "import six; print(six.__version__.split('.')[1])"
SIX_SCORER = """
import json, site
site.main()
import six
print(json.dumps({"score": int(six.__version__.split(".")[1])}))
"""


@pytest.fixture
def become(settings):
    """Makes this process a machine with other settings."""

    def become(**changes):
        for name, value in changes.items():
            setattr(settings, name, value)
        judge._judge.cache_clear()

    yield become
    judge._judge.cache_clear()


@pytest.fixture
def play(transactional_db, worker, monkeypatch):
    def play(run, script="true"):
        """Its agent runs a script and hands in, and the run ends. Gives what the script printed."""
        printed = []

        def work(harness, workspace):
            printed.append(workspace.run(script, 60).output.strip())
            files = {"answer.txt": File(b"3")}
            submissions.hand_in(workspace.thread.lease, Submission.objects.count(), 0, files, "")
            raise AgentEnds(AgentStop.TIME_LIMIT, "the test is out of time")

        monkeypatch.setattr(loop, "work", work)
        agent = Agent.objects.get(team__experiment=run, status="dispatched")
        thread = AgentThread(leases.claim(agent.pk, worker.pk))
        ending = agents._work(thread)
        assert ending.reason == AgentStop.TIME_LIMIT, ending.detail
        endings.end_agent(thread.lease, ending.reason, ending.detail)
        scores(run)
        return printed[0]

    return play


def scores(run):
    """Score what is waiting, and give each submission's score."""
    evaluations.evaluate_waiting()
    endings.wind_up(run.pk)
    run.refresh_from_db()
    return [each.score for each in Submission.objects.filter(team__experiment=run).order_by("pk")]


def test_a_launch_records_the_versions_that_a_sandbox_really_has(play, start):
    run = start((1, 1))
    script = "python -c 'import numpy, platform as p; print(p.python_version(), numpy.__version__)'"
    seen = play(run, script)
    assert seen.split() == [run.packages["conda"][n].split("=")[0] for n in ("python", "numpy")]
    assert (run.packages["pip"], run.packages["image"]) == ({}, "")
    assert run.launched_packages == run.packages
    assert "/" not in str(run.packages)


def test_a_run_with_no_record_is_extended_and_rescored_without_one(play, start, tmp_path):
    run = start((1, 1))
    Experiment.objects.update(packages=None, launched_packages=None)
    play(run)
    extending.extend(run, Extension(time=60))
    play(run)
    rescore_here(run, load(Path(write_problem(tmp_path / "corrected"))))
    assert (scores(run), run.packages, run.launched_packages) == ([3, 3], None, None)


def test_a_run_that_is_scored_elsewhere_gets_the_packages_of_that_machine(
    play, start, become, worker, tmp_path, cache_dir
):
    problem = write_problem(
        tmp_path / "p", settings='run = { command = "true", resources = ["kiln"] }'
    )
    Worker.objects.update(role="evaluations", resources={"kiln": 1})
    Worker.objects.create(**Worker.objects.values().get() | {"id": "0" * 32, "role": "agents"})
    run = start((1, 1), problem=problem)
    assert run.packages is None
    become(PAT_RESOURCES=Resources(cache_dir, {"kiln": ("0",)}))
    play(run)
    assert "numpy" in run.packages["conda"]
    assert run.launched_packages == run.packages


@pytest.mark.heavy
def test_a_run_whose_packages_are_gone_is_neither_extended_nor_rescored(
    play, start, problem, checking_worker
):
    run = start((1, 1))
    play(run)
    run.packages["conda"]["numpy"] = "0.0.1=gone_0"
    run.save(update_fields=["packages"])
    with pytest.raises(InputError, match=r"(?s)can't go on.*numpy 0\.0\.1"):
        reruns.require_packages(run, WorkerChecker())
    with pytest.raises(SandboxError, match=r"numpy 0\.0\.1"):
        reruns.correction(run, run.owner, load(Path(problem)), WorkerChecker())
    assert (scores(run), run.status, run.rescorings) == ([3], "finished", 0)


@pytest.mark.heavy
def test_an_older_version_is_used_again_by_extend_and_rescoring_on_another_worker(
    play, start, become, tmp_path, cache_dir, monkeypatch, checking_worker
):
    def problem(name, wishes):
        settings = f"environment.pip = {wishes}"
        return write_problem(tmp_path / name, settings=settings, scorer=SIX_SCORER)

    become(PAT_CACHE_DIR=empty_cache(tmp_path / "then", cache_dir, monkeypatch))
    with monkeypatch.context() as earlier:
        (tmp_path / "newest.txt").write_text("six<=1.15.0")
        earlier.setenv("PIP_CONSTRAINT", str(tmp_path / "newest.txt"))
        run = start((1, 1), problem=problem("p", ["six"]))
    assert play(run, f'python -c "{SIX}"') == "15"

    become(PAT_CACHE_DIR=(now := empty_cache(tmp_path / "now", cache_dir, monkeypatch)))
    assert not list(prepare(now, pip=["six"]).glob("lib/*/site-packages/six-1.15*"))
    extending.extend(run, Extension(time=60))
    assert play(run, f'python -c "{SIX}"') == "15"
    assert scores(run) == [15, 15]

    launched = run.packages
    rescore_here(run, load(Path(problem("same", ["six"]))))
    assert (scores(run), run.packages) == ([15, 15], launched)

    more = load(Path(problem("more", ["six", "iniconfig==2.0.0"])))
    rulings.rescore(run, reruns.correction(run, run.owner, more, WorkerChecker()))
    assert scores(run) == [15, 15]
    assert run.packages == launched | {"pip": {"six": "1.15.0", "iniconfig": "2.0.0"}}
    assert run.launched_packages == launched
    assert "iniconfig 2.0.0" in run.log.filter(kind="rescored").last().detail
