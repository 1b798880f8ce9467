"""Planned moves, in which a workspace is carried whole."""

import os
import shutil
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import Max
from django.db.models.functions import Length
from django.utils import timezone

from teams.actions.lifecycle import control, endings, extending, leases
from teams.actions.scheduling import workers
from teams.actions.workspaces import cargo, disk
from teams.models import Agent, Cargo, CargoPart, Snapshot, Worker
from teams.queries import machine, whereabouts
from teams.runtime.worker import porter
from teams.runtime.workspaces.cargo import PART_BYTES
from teams.spec.schema import Extension
from tests.support.folders import described
from tests.support.machines import (
    finish,
    hand_back,
    lasting_heartbeat,
    limited_problem,
    repository_problem,
    told,
    work,
)

MB = 10**6


@pytest.fixture
def run(machines, start):
    return start((1, 1))


@pytest.fixture
def workspace(machines, run):
    workspace = machines.open(run)
    work(workspace, {"main.py": "1", "weights.bin": os.urandom(3 * MB)})
    return workspace


def carry_all():
    while porter.carry_some(whereabouts.uncarried(machine.home())):
        pass


def move(machines, workspace, to):
    hand_back(workspace)
    carry_all()
    machines.go_to(to)
    return machines.open(workspace.thread.agent.team.experiment)


def test_a_working_copy_over_a_snapshots_cap_arrives_whole(machines, start, tmp_path):
    problem = repository_problem(tmp_path, {".gitignore": "*.bin\n", "run.sh": "echo 1\n"})
    before = machines.open(start((1, 1), problem=problem))
    work(before, {"run.sh": "echo 2\n", "weights.bin": os.urandom(25 * MB)})
    assert before.run("git commit -qam Mine; ln -s /etc/hosts link; mkdir empty", 60).exit_code == 0
    hand_back(before)
    carry_all()
    assert CargoPart.objects.aggregate(most=Max(Length("data")))["most"] == PART_BYTES
    after = move(machines, before, "b")
    assert described(after.folder) == described(before.folder)
    assert told(after) == ""


def test_on_arrival_a_snapshot_takes_the_place_of_the_cargo(machines, workspace):
    move(machines, workspace, "b")
    assert (CargoPart.objects.count(), Snapshot.objects.count()) == (0, 1)


def test_what_is_over_the_disk_limit_is_left_behind_and_named(machines, start, tmp_path):
    problem = limited_problem(tmp_path / "p", 'disk = "5MB"')
    before = machines.open(start((1, 1), problem=problem))
    work(before, {"main.py": "1", "fits.bin": b"x" * 4 * MB, "spill.bin": b"x" * 6 * MB})
    after = move(machines, before, "b")
    assert set(described(after.folder)) == {"answer.txt", "main.py", "fits.bin"}
    assert "spill.bin (6.0 MB)" in told(after)


def test_an_agent_that_returns_gets_its_latest_files_and_not_the_stale_ones(machines, workspace):
    (workspace.folder.with_name("home") / "stale").touch()
    away = move(machines, workspace, "b")
    work(away, {"main.py": "2"})
    (away.folder / "weights.bin").unlink()
    back = move(machines, away, "a")
    assert described(back.folder) == described(away.folder)
    beside = set(back.folder.parent.iterdir()) - {back.folder}
    assert {path.name: list(path.iterdir()) for path in beside} == {"home": [], "logs": []}


def test_a_cargo_is_not_used_once_its_agent_has_worked_on_at_home(machines, workspace, run):
    home = move(machines, workspace, "a")
    work(home, {"main.py": "2"})
    home.back_up(now=True)
    hand_back(home)
    machines.go_to("b")
    assert (machines.open(run).folder / "main.py").read_text() == "2"


def test_other_machines_wait_for_the_cargo_while_its_worker_lives(machines, workspace):
    def waits():
        return whereabouts.belongs_elsewhere(Agent.objects.get(), "b")

    workers.drain(machines.worker.pk)
    hand_back(workspace)
    assert waits()
    Worker.objects.update(seen_at=timezone.now() - timedelta(hours=1))
    assert not waits()
    Worker.objects.update(seen_at=lasting_heartbeat())
    carry_all()
    assert not waits()


def test_a_full_worker_carries_the_workspace_of_an_agent_that_it_has_no_room_for(workspace):
    assert not porter.carry_some(whereabouts.uncarried(machine.home())), "it is at work"
    hand_back(workspace)
    assert not porter.carry_some(porter.turned_away(full=False))
    assert porter.carry_some(porter.turned_away(full=True))
    assert Cargo.objects.get().state == "loaded"


def test_a_load_stops_when_its_agent_is_claimed_and_the_snapshot_stands(machines, workspace, run):
    workspace.back_up(now=True)
    hand_back(workspace)
    load = cargo.begin(Agent.objects.get())
    cargo.add_part(load, 0, b"the first part")
    machines.go_to("b")
    lease = leases.claim(workspace.thread.agent.pk, machines.worker.pk)
    for write in (lambda: cargo.add_part(load, 1, b"late"), lambda: cargo.complete(load, "")):
        with pytest.raises(leases.LeaseLost):
            write()
    hand_back(workspace)
    assert described(machines.open(run).folder) == described(workspace.folder)
    assert not Cargo.objects.filter(agent=lease.agent).exists()


def test_a_damaged_cargo_gives_way_to_the_snapshot(machines, workspace, run):
    workspace.back_up(now=True)
    hand_back(workspace)
    carry_all()
    CargoPart.objects.filter(number=1).delete()
    machines.go_to("b")
    after = machines.open(run)
    assert described(after.folder) == described(workspace.folder)
    assert "snapshot" in told(after)


def test_a_workspace_that_can_not_be_read_holds_nobody_up(machines, workspace):
    workers.drain(machines.worker.pk)
    hand_back(workspace)
    shutil.rmtree(workspace.folder)
    carry_all()
    assert not whereabouts.belongs_elsewhere(Agent.objects.get(), "b")


def test_a_load_that_the_database_interrupts_is_made_again(machines, workspace, monkeypatch):
    add_part, cut = cargo.add_part, []

    def cut_off_once(load, number, data):
        if number == 1 and not cut:
            cut.append(number)
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_terminate_backend(pg_backend_pid())")
        add_part(load, number, data)

    monkeypatch.setattr(cargo, "add_part", cut_off_once)
    monkeypatch.setattr(porter, "RETRY_SECONDS", 0)
    assert described(move(machines, workspace, "b").folder) == described(workspace.folder)
    assert cut


def test_an_ended_agent_is_carried_for_when_its_run_is_extended(machines, workspace, run):
    finish(workspace)
    carry_all()
    machines.go_to("b")
    Cargo.objects.update(created_at=timezone.now() - timedelta(365))
    disk.sweep()
    extending.extend(run, Extension(time=60))
    assert described(machines.open(run).folder) == described(workspace.folder)


def test_the_cargo_of_an_ended_run_counts_in_its_size_and_is_freed_with_it(workspace, run):
    finish(workspace)
    carry_all()
    assert round(disk.free([run])[0].size / MB) == 6
    carry_all()
    assert not Cargo.objects.exists()


def test_nothing_is_carried_or_held_for_a_run_that_can_not_go_on(workspace, run):
    hand_back(workspace)
    carry_all()
    control.stop(run)
    endings.wind_up(run.pk)
    disk.sweep()
    carry_all()
    assert (Cargo.objects.exists(), workspace.folder.exists()) == (False, True)


@pytest.mark.parametrize(
    ("days", "draining", "stays"), [(2, False, False), (2, True, True), (0, False, True)]
)
def test_a_machine_that_is_back_takes_its_old_cargo_out_of_the_database(
    workspace, days, draining, stays
):
    finish(workspace)
    carry_all()
    Cargo.objects.update(created_at=timezone.now() - timedelta(days))
    Worker.objects.update(draining=draining)
    disk.sweep()
    assert CargoPart.objects.exists() == stays
