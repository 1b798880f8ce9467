"""These run in real cgroups, beneath the one that the tests were started in."""

import os
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from pat_web import config
from pat_web.local import checks
from sandbox import delegation, open_sandbox
from sandbox.protocol import Command, Ending, Limits
from tests.sandbox import test_conformance as conformance
from tests.sandbox.test_conformance import MB, PROJECT, python, running
from tests.support.waiting import wait_for

workspace, run, nap = conformance.workspace, conformance.run, conformance.nap


@pytest.fixture(scope="module")
def delegated():
    """Root vouches for cgroup v1, where no process has to be moved. Others need delegation."""
    with pytest.MonkeyPatch.context() as patch:
        if os.geteuid() == 0 and ":memory:" in Path("/proc/self/cgroup").read_text():
            patch.setenv("PAT_CGROUPS", "true")
        try:
            found = delegation.take()
        except delegation.NotDelegated as reason:
            pytest.skip(f"Run under `systemd-run --user --scope -p Delegate=yes`: {reason}.")
        if not os.access(found.memory, os.W_OK):
            pytest.skip("This container's cgroups are read-only.")
        yield found


@pytest.fixture(scope="module")
def sandbox(delegated, cache_dir):
    return open_sandbox("bubblewrap", cache_dir)


@pytest.fixture
def cgroup_of(run, delegated):
    """Run a script, and return its cgroup's folders."""
    return lambda script, **options: folders(delegated, run(f"{WHERE}; {script}", **options).output)


WHERE = "cat /proc/self/cgroup"


def folders(delegated, listing):
    """Return the command's folders that the text of a /proc/PID/cgroup names."""
    found = set()
    for _, controller, path in (line.split(":") for line in listing.split() if "/command-" in line):
        parent = delegated.pids if controller == "pids" else delegated.memory
        found.add(parent.joinpath(*Path(path).parts[-2:]))
    assert found
    return found


class TestMemoryAndProcesses(conformance.TestMemoryAndProcesses):
    pass


class TestSharing(conformance.TestSharing):
    pass


def test_the_sandbox_says_that_a_cgroup_holds_memory_and_processes(sandbox):
    held = {limit for limit, holder in sandbox.enforcement().items() if holder == "cgroup"}
    assert held == {"memory", "processes"}


def test_a_command_never_gets_memory_over_its_limit_even_if_it_hides_the_failure(run):
    hog = python(f"held = b'x' * {40 * MB}; print('got', 'it')")
    outcome = run(f"{hog} 2>/dev/null; true", limits=Limits(memory=32 * MB))
    assert outcome.ending is Ending.MEMORY
    assert "got it" not in outcome.output


def test_a_command_never_gets_a_process_over_its_limit_even_if_it_hides_the_failure(run):
    source = "import os\ntry: os.fork()\nexcept OSError: print('refused')"
    outcome = run(f"exec {python(source)}", limits=Limits(processes=1))
    assert (outcome.ending, outcome.output) == (Ending.PROCESSES, "refused\n")


def test_the_watchdog_still_limits_the_disk(run):
    script = "for n in {1..5}; do head -c 1M /dev/zero > $n; done; sleep 90"
    assert run(script, limits=Limits(disk=4 * MB)).ending is Ending.DISK


@pytest.mark.parametrize(
    ("names", "limit", "source", "status"),
    [
        (["memory.max", "memory.limit_in_bytes"], 32 * MB, f"b'x' * {80 * MB}", 137),
        (["pids.max"], 2, "import os; os.fork()", 1),
    ],
    ids=["memory", "processes"],
)
def test_a_limit_around_the_worker_still_holds_and_the_command_is_not_blamed(
    delegated, cache_dir, environment, workspace, names, limit, source, status
):
    sandbox = open_sandbox("bubblewrap", cache_dir)
    used = folders(delegated, sandbox.run(Command(WHERE, workspace, environment, 60)).output)
    [file] = [file for each in used for name in names for file in each.parent.glob(name)]
    file.write_text(str(limit))
    outcome = sandbox.run(Command(f"exec {python(source)}", workspace, environment, 60))
    assert (outcome.ending, outcome.exit_code) == (Ending.EXITED, status)


def test_a_command_cannot_see_the_files_of_its_limits(run):
    assert run("grep -c cgroup /proc/self/mounts").output == "0\n"


def test_a_cancelled_command_leaves_no_process_in_its_cgroup(run, delegated, workspace, nap):
    cancel = threading.Event()
    script = f"{WHERE} > where; {nap} & echo begun; wait"
    assert run(script, cancel=cancel, on_output=lambda _: cancel.set()).ending is Ending.CANCELLED
    for folder in filter(Path.exists, folders(delegated, (workspace / "where").read_text())):
        assert not (folder / "cgroup.procs").read_text()


def test_doctor_says_what_holds_memory_and_why(delegated, cache_dir, monkeypatch):
    settings = replace(config.load(), cache_dir=cache_dir)
    assert "cgroup limits memory, processes" in checks._sandbox(settings)
    monkeypatch.setenv("PAT_CGROUPS", "false")
    found = checks._sandbox(settings)
    assert "watchdog limits time, memory" in found
    assert "no cgroups, as PAT_CGROUPS is false" in found


def test_a_cgroup_serves_the_next_command_with_the_same_limits(cgroup_of):
    limits = Limits(processes=77)
    # The kernel charges memory in batches, so now and then a used cgroup looks too full.
    wait_for(lambda: cgroup_of(":", limits=limits) == cgroup_of(":", limits=limits), timeout=20)
    assert cgroup_of(":", limits=limits) != cgroup_of(":")


@pytest.mark.parametrize(
    "script", ["head -c 9M /dev/zero > cached", python(f"b'x' * {40 * MB}")], ids=["full", "broken"]
)
def test_a_cgroup_that_is_not_as_new_is_removed(cgroup_of, script):
    assert not any(map(Path.exists, cgroup_of(script, limits=Limits(memory=32 * MB))))


def test_no_command_inherits_a_count_of_the_times_that_the_limit_was_reached(cgroup_of):
    used = cgroup_of("head -c 40M /dev/zero > cached; rm cached", limits=Limits(memory=24 * MB))
    assert not [count for folder in used for count in folder.glob("memory.failcnt")]


def test_a_sandbox_takes_its_cgroups_with_it(delegated, cache_dir, environment, workspace):
    command = Command(WHERE, workspace, environment, 60)
    used = folders(delegated, open_sandbox("bubblewrap", cache_dir).run(command).output)
    assert not any(folder.parent.exists() for folder in used)


def test_a_killed_workers_cgroups_go_when_another_takes_over(
    sandbox, delegated, cache_dir, environment, workspace, nap
):
    source = (
        "import sys; from pathlib import Path\n"
        "from sandbox import open_sandbox; from sandbox.protocol import Command\n"
        "cache, *paths = map(Path, sys.argv[1:])\n"
        f"open_sandbox('bubblewrap', cache).run(Command('{WHERE} > where; {nap}', *paths, 90))"
    )
    arguments = [sys.executable, "-c", source, cache_dir, workspace, environment]
    with subprocess.Popen(arguments, cwd=PROJECT) as worker:
        try:
            wait_for(lambda: running(nap))
            used = folders(delegated, (workspace / "where").read_text())
            sandbox.evict(workspace.parent)
            assert all(map(Path.exists, used))
        finally:
            worker.kill()
    sandbox.evict(workspace)
    assert not any(folder.parent.exists() for folder in used)
