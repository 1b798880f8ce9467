from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from inputs.faults import InputError
from sandbox.files import File
from teams.actions import blobs
from teams.actions.lifecycle import deleting, extending, pausing
from teams.actions.workspaces import disk
from teams.models import Agent, Experiment, Snapshot, Submission, Worker
from teams.queries.problems import unpacked
from teams.spec.schema import Extension
from tests.support import records
from tests.support.machines import finish, told, work

MB = 10**6


@pytest.fixture
def ended(machines, start):
    def ended():
        """A run that has finished, and the workspace of its one agent."""
        run = start((1, 1))
        workspace = machines.open(run)
        work(workspace, {"answer.txt": "8", "data": b"x" * MB})
        workspace.back_up(now=True)
        finish(workspace)
        return run, workspace

    return ended


def extend(run):
    extending.extend(run, Extension(time=60))


def kept(run):
    return Experiment.objects.get(pk=run.pk).workspaces


def test_a_run_extended_a_year_later_has_its_workspaces_and_snapshots(machines, ended):
    run, _ = ended()
    Experiment.objects.update(ended_at=timezone.now() - timedelta(365))
    disk.sweep()
    assert Snapshot.objects.exists()
    extend(run)
    workspace = machines.open(run)
    assert ((workspace.folder / "data").stat().st_size, told(workspace)) == (MB, "")


def test_a_sweep_measures_the_workspaces_that_nobody_has(ended):
    run, _ = ended()
    assert kept(run).unmeasured == 1
    disk.sweep()
    assert (kept(run).unmeasured, round(kept(run).size / MB)) == (0, 1)


def test_freeing_deletes_the_workspaces_and_snapshots_of_those_runs_alone(ended):
    (first, a), (second, b), (third, c) = ended(), ended(), ended()
    freed = disk.free([first, third])
    assert [(round(each.size / MB), each.elsewhere) for each in freed] == [(1, 0), (1, 0)]
    assert [each.folder.parent.exists() for each in (a, b, c)] == [False, True, False]
    assert Snapshot.objects.get().agent.team.experiment == second
    assert (kept(first).size, kept(first).freed) == (0, True)


def test_nothing_is_freed_if_one_of_the_runs_has_not_ended(ended, start):
    (run, workspace), live = ended(), start((1, 1))
    with pytest.raises(InputError, match=f"Experiment {live.pk} has not ended"):
        disk.free([run, live])
    disk.sweep()
    assert workspace.folder.exists()


def test_another_machine_frees_its_workspaces_at_its_next_sweep(machines, ended):
    run, workspace = ended()
    disk.sweep()
    machines.go_to("b")
    [freed] = disk.free([run])
    assert (round(freed.elsewhere / MB), workspace.folder.exists()) == (1, True)
    machines.go_to("a")
    disk.sweep()
    assert not workspace.folder.parent.exists()


def test_after_freeing_an_agent_goes_on_from_its_best_submission(machines, ended):
    run, _ = ended()
    agent, blob = Agent.objects.get(), blobs.store_files({"answer.txt": File(b"5")})
    place = {"number": 1, "step_number": 1, "call_index": 0, "at": 1}
    best = Submission.objects.create(team=agent.team, agent=agent, blob_id=blob, **place)
    Agent.objects.update(best_submission=best)
    deleting.free_workspaces([run])
    extend(run)
    workspace = machines.open(run)
    assert {path.name: path.read_text() for path in workspace.folder.iterdir()} == {
        "answer.txt": "5"
    }
    assert "deleted to free the disk" in told(workspace)
    finish(workspace)
    disk.sweep()
    assert (workspace.folder.exists(), kept(run).freed) == (True, False)


def test_a_sweep_spares_the_workspace_of_a_run_that_is_extended_under_it(machines, ended):
    run, _ = ended()
    deleting.free_workspaces([run])
    opened = []

    def extend_after_the_query(execute, sql, *rest):
        result = execute(sql, *rest)
        if sql.startswith("SELECT") and "workspace_freed" in sql and not opened:
            opened.append(None)
            with ThreadPoolExecutor(1) as pool:
                opened.append(pool.submit(go_on).result())
        return result

    def go_on():
        try:
            extend(run)
            return machines.open(run)
        finally:
            connection.close()

    with connection.execute_wrapper(extend_after_the_query):
        disk.sweep()
    disk.sweep()
    assert (opened[1].folder / "answer.txt").exists()


def test_a_deleted_runs_workspaces_leave_the_disk(ended):
    run, workspace = ended()
    best = workspace.folder.parents[1] / "best" / f"{workspace.thread.agent.pk}.1"
    (best / "data").mkdir(parents=True)
    deleting.delete(run)
    disk.sweep()
    assert list(workspace.folder.parents[1].rglob("data")) == []


def test_a_low_disk_pauses_a_run_until_there_is_room(start, claim, settings):
    experiment = start((1, 1))
    claim(experiment)
    for least, state in ((10**15, "paused"), (1, "running")):
        settings.PAT_MIN_FREE_DISK = least
        Worker.objects.update(disk_warning=disk.warning())
        pausing.follow_disks()
        experiment.refresh_from_db()
        assert experiment.status == state
        assert ("`pat clean ID`" in experiment.detail) == (state == "paused")


def test_a_deleted_runs_problem_leaves_the_disk(db, settings, tmp_path):
    settings.PAT_DATA_DIR = tmp_path
    run = records.experiment(records.arm(1, [1]))
    folder = unpacked(run.problem).folder
    disk.sweep()
    assert folder.exists()
    deleting.delete(run)
    disk.sweep()
    assert not folder.exists()
