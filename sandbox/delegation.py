"""This module finds the cgroup that was delegated to pat, and readies it to hold others.

That can only be the cgroup that pat was started in. Being able to write there is no sign: root can
write in every cgroup, and a user in all those that their own systemd manages.
"""

import errno
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from sandbox import kernel_files
from sandbox.protocol import SandboxError

SETTING = "PAT_CGROUPS"
CONTROLLERS = ("memory", "pids")
# In cgroup v2, a cgroup that limits its children can hold no process. Those of pat move here.
LEAF = "pat-itself"
_MARK = "user.delegate"  # systemd's, from version 251
_ATTEMPTS = 20


class NotDelegated(Exception):
    """pat has no cgroup to use. The text says why."""


@dataclass(frozen=True)
class Delegation:
    version: int
    memory: Path
    pids: Path
    """In cgroup v2, both controllers have the same folder."""


def wanted() -> bool | None:
    """Return whether the user says that pat's cgroup is its own, or None if pat must find out."""
    value = os.environ.get(SETTING, "").strip().lower() or "auto"
    if value not in ("auto", "true", "false"):
        raise SandboxError(f"{SETTING} is {value!r}. Use auto, true or false.")
    return None if value == "auto" else value == "true"


def take(root: Path = Path("/")) -> Delegation:
    """Return the delegated cgroup, ready for children, or raise NotDelegated.

    Any number of processes may share it, and call this at once.
    """
    vouched = wanted()
    if vouched is False:
        raise NotDelegated(f"{SETTING} is false")
    try:
        own = _own_cgroups(root)
        if all(controller in own for controller in CONTROLLERS):
            if not vouched:
                raise NotDelegated("this machine has cgroup v1, which does not show delegation")
            _require_nesting(own["memory"])
            return Delegation(1, own["memory"], own["pids"])
        if "" not in own:
            raise NotDelegated("this machine lacks the memory or the pids controller")
        folder = own[""].parent if own[""].name == LEAF else own[""]
        if not vouched:
            _require_marked(folder)
            _require_no_strangers(folder)
        _make_room(folder)
    except OSError as error:
        raise NotDelegated(f"pat can't use its cgroup ({error})") from error
    return Delegation(2, folder, folder)


def enable_controllers(folder: Path) -> None:
    """Let a v2 cgroup's children have limits."""
    enabled = " ".join(f"+{controller}" for controller in CONTROLLERS)
    kernel_files.write(f"{folder}/cgroup.subtree_control", enabled)


def _own_cgroups(root: Path) -> dict[str, Path]:
    """Return this process's folder for each v1 controller, and under "" the one for v2."""
    lines = (line.split(":", 2) for line in (root / "proc/self/cgroup").read_text().splitlines())
    return {
        controller: root / "sys/fs/cgroup" / controller / path.lstrip("/")
        for _, controller, path in lines
        if ".." not in path.split("/")  # It is outside this process's cgroup namespace.
    }


def _require_nesting(folder: Path) -> None:
    """Refuse a v1 cgroup whose children would escape its limit, which may be that of a job."""
    if (folder / "memory.use_hierarchy").read_text().strip() != "1":
        raise NotDelegated(f"the memory limit of {folder} would not hold for cgroups beneath it")


def _require_marked(folder: Path) -> None:
    with suppress(OSError):
        if os.getxattr(folder, _MARK) == b"1":
            return
    raise NotDelegated(f"{folder} is not marked as delegated")


def _require_no_strangers(folder: Path) -> None:
    """Refuse a cgroup that was delegated to another program, in which pat merely runs."""
    unmoved = _members(folder)
    members = unmoved | _members(folder / LEAF)
    eldest = 0
    for pid in members:
        with suppress(psutil.NoSuchProcess):
            eldest += psutil.Process(pid).ppid() not in members
    if unmoved and eldest > 1:
        raise NotDelegated(f"{folder} also holds processes that were not started with pat")


def _make_room(folder: Path) -> None:
    if not (folder / "cgroup.type").exists():
        raise NotDelegated("pat is in the machine's root cgroup, or in none of cgroup v2")
    given = (folder / "cgroup.controllers").read_text().split()
    if missing := [controller for controller in CONTROLLERS if controller not in given]:
        raise NotDelegated(f"{folder} was not given the {missing[0]} controller")
    if os.getpid() not in _members(folder) | _members(folder / LEAF):
        raise NotDelegated(f"{folder} is not the cgroup that pat is in")
    (folder / LEAF).mkdir(exist_ok=True)
    for _ in range(_ATTEMPTS):  # A process may fork before it is moved.
        for pid in _members(folder):
            with suppress(ProcessLookupError):
                kernel_files.write(f"{folder}/{LEAF}/cgroup.procs", pid)
        try:
            return enable_controllers(folder)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
    raise NotDelegated(f"{folder} holds processes that pat can't move")


def _members(folder: Path) -> set[int]:
    with suppress(FileNotFoundError):
        return set(map(int, (folder / "cgroup.procs").read_text().split()))
    return set()
