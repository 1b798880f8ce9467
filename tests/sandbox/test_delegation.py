"""Folders stand in for cgroup v2 here, so that every refusal can be tried on any machine."""

import errno
import os
import subprocess
from pathlib import Path

import pytest

from sandbox import cgroups, delegation, kernel_files
from sandbox.delegation import LEAF, Delegation, NotDelegated
from sandbox.protocol import Ending, Limits, SandboxError


@pytest.fixture
def unit(tmp_path, monkeypatch):
    """A delegated cgroup that holds this process, and keeps the rule of no inner processes."""
    folder = tmp_path / "sys/fs/cgroup/pat.scope"
    folder.mkdir(parents=True)
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text("0::/pat.scope\n")
    texts = {"type": "domain", "controllers": "cpu memory pids", "procs": f"{os.getpid()}\n"}
    for name, text in texts.items():
        (folder / f"cgroup.{name}").write_text(text)
    (folder / "user.delegate").write_text("1")

    def write(path, value):
        inner = (folder / "cgroup.procs").read_text().split()
        if Path(path).name == "cgroup.procs":
            inner.remove(str(value))
            (folder / "cgroup.procs").write_text("\n".join(inner))
            (tmp_path / "proc/self/cgroup").write_text(f"0::/pat.scope/{LEAF}\n")
        elif inner:
            raise OSError(errno.EBUSY, "busy")
        with Path(path).open("a") as file:
            file.write(f"{value}\n")

    monkeypatch.delenv("PAT_CGROUPS", raising=False)
    monkeypatch.setattr(kernel_files, "write", write)
    monkeypatch.setattr(os, "getxattr", lambda path, name: (path / name).read_bytes())
    return folder


def test_pat_moves_its_processes_into_a_leaf_and_the_next_finds_it_so(unit, tmp_path):
    with subprocess.Popen("cat", stdin=subprocess.PIPE) as child:
        (unit / "cgroup.procs").write_text(f"{os.getpid()}\n{child.pid}\n")
        assert delegation.take(tmp_path) == delegation.take(tmp_path) == Delegation(2, unit, unit)
    moved = (unit / LEAF / "cgroup.procs").read_text().split()
    assert set(moved) == {str(os.getpid()), str(child.pid)}
    assert "+memory +pids" in (unit / "cgroup.subtree_control").read_text()
    assert not (unit / LEAF / LEAF).exists()


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("user.delegate", None, "not marked as delegated"),
        ("cgroup.controllers", "cpu pids", "not given the memory controller"),
        ("cgroup.type", None, "root cgroup"),
        ("cgroup.procs", "1", "not the cgroup that pat is in"),
        ("cgroup.procs", "{own} 1", "not started with pat"),
        ("../../../../proc/self/cgroup", "2:pids:/\n1:memory:/a\n0::/", "cgroup v1"),
        ("../../../../proc/self/cgroup", "0::/../pat.scope", "lacks"),
    ],
)
def test_a_cgroup_that_is_not_pats_is_left_alone(unit, tmp_path, monkeypatch, name, text, reason):
    monkeypatch.setattr("psutil.Process.ppid", lambda process: 0)
    if text is None:
        (unit / name).unlink()
    else:
        (unit / name).write_text(text.format(own=os.getpid()))
    before = set(tmp_path.rglob("*"))
    with pytest.raises(NotDelegated, match=reason):
        delegation.take(tmp_path)
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("nests", [True, False])
def test_cgroup_v1_is_used_only_if_its_limit_holds_for_its_children(
    unit, tmp_path, monkeypatch, nests
):
    monkeypatch.setenv("PAT_CGROUPS", "true")
    (tmp_path / "proc/self/cgroup").write_text("2:pids:/job\n1:memory:/job\n")
    memory, pids = (unit.parent / controller / "job" for controller in ("memory", "pids"))
    memory.mkdir(parents=True)
    (memory / "memory.use_hierarchy").write_text(f"{nests:d}\n")
    if nests:
        assert delegation.take(tmp_path) == Delegation(1, memory, pids)
    else:
        with pytest.raises(NotDelegated, match="would not hold"):
            delegation.take(tmp_path)


NEW_V2_CGROUP = {
    "cgroup.procs": "",
    "cgroup.subtree_control": "",
    "memory.current": "0\n",
    "memory.events": "low 0\nhigh 0\nmax 0\noom 0\noom_kill 0\noom_group_kill 0\n",
    "memory.max": "",
    "memory.swap.max": "",
    "pids.current": "0\n",
    "pids.events": "max 0\n",
    "pids.max": "",
}


@pytest.mark.parametrize(
    ("texts", "ending"),
    [
        ({"memory.events": "low 0\nhigh 0\nmax 90\noom 0\noom_kill 0\n"}, None),
        ({"memory.events": "low 0\nhigh 0\nmax 0\noom 0\noom_kill 1\n"}, None),
        ({"memory.events": "low 0\nhigh 0\nmax 90\noom 1\noom_kill 1\n"}, Ending.MEMORY),
        ({"pids.events": "max 1\n", "pids.peak": "8\n"}, Ending.PROCESSES),
        ({"pids.events": "max 1\n"}, Ending.PROCESSES),
        ({"pids.events": "max 1\n", "pids.peak": "3\n"}, None),
    ],
    ids=["cache", "full-machine", "memory", "processes", "no-peak", "full-unit"],
)
def test_a_v2_cgroup_gets_the_limits_and_names_the_one_that_was_broken(
    tmp_path, monkeypatch, texts, ending
):
    def make_cgroup(folder, mode=0o777):
        os.mkdir(folder, mode)  # noqa: PTH102
        for name, text in NEW_V2_CGROUP.items():
            (folder / name).write_text(text)

    monkeypatch.setattr(Path, "mkdir", make_cgroup)
    workers = cgroups.Cgroups(Delegation(2, tmp_path, tmp_path))
    with workers.lent_for(Limits(memory=5000, processes=7), 1) as cgroup:
        cgroup.admit(123)
        [folder] = [file.parent for file in tmp_path.glob("*/*/cgroup.procs") if file.read_text()]
        assert (folder.parent / "cgroup.subtree_control").read_text() == "+memory +pids"
        written = {"memory.max": "5000", "memory.swap.max": "0", "pids.max": "8"}
        assert {name: (folder / name).read_text() for name in written} == written
        for name, text in texts.items():
            (folder / name).write_text(text)
        assert cgroup.breach() is ending


def test_the_setting_overrules_the_mark(unit, tmp_path, monkeypatch):
    monkeypatch.setenv("PAT_CGROUPS", "false")
    with pytest.raises(NotDelegated, match="PAT_CGROUPS is false"):
        delegation.take(tmp_path)
    (unit / "user.delegate").unlink()
    monkeypatch.setenv("PAT_CGROUPS", "true")
    assert delegation.take(tmp_path).memory == unit


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        ("", NotDelegated, "can't make a cgroup"),
        ("true", SandboxError, "PAT_CGROUPS is true, but pat can't make a cgroup"),
        ("yes", SandboxError, "Use auto, true or false"),
    ],
)
def test_an_unusable_cgroup_is_an_error_only_if_the_user_vouched_for_it(
    tmp_path, monkeypatch, value, error, text
):
    monkeypatch.setenv("PAT_CGROUPS", value)
    monkeypatch.setattr(delegation, "take", lambda: Delegation(2, tmp_path, tmp_path))
    with pytest.raises(error, match=text):
        cgroups.open_cgroups()
    assert not any(tmp_path.iterdir())
