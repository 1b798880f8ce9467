"""This module defines what every sandbox backend takes, returns and promises."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from sandbox.allowances import Share
from sandbox.image_folders import ImageFolder

ProgressCallback = Callable[[str], None]

GPU, CORE = "gpu", "core"  # the resources that a backend gives a meaning


def silent(message: str) -> None:
    """Ignore a progress message."""


class SandboxError(Exception):
    """The sandbox could not run the command. A command's own failure is an `Outcome`."""


@dataclass(frozen=True)
class Limits:
    """These limits apply to all of a command's processes together. Sizes are in bytes."""

    memory: int = 2 * 2**30
    processes: int = 256
    """Threads count as processes."""
    disk: int = 2**30
    """This limits the writable folder. If that is already larger, a command may still delete."""
    cpus: int | None = None
    output: int = 16 * 2**10
    """This much of each stream is kept."""


@dataclass(frozen=True)
class Command:
    """A command is a bash script, with everything that it can see.

    `workspace` is the one writable host folder, and appears at `writable_at`. To write in several
    places, name sub-folders of it in `folders` instead: with `folders={"/workspace": "work",
    "/output": "out"}` those two are made if missing and mounted, `workspace` itself is not, and
    they share the disk limit.

    `mounts` are read-only (sandbox path to host path), and may not lie inside a writable folder.
    `environment` comes from `sandbox.environments.prepare`. A `background` command gets a little
    less CPU than others. `held` gives the unit of each resource that the caller has leased for it:
    it runs on its core and sees its GPU. With no core, it keeps off `reserved_cores`.
    `more_programs` are folders in the sandbox that come last on its PATH.

    `home` is a second writable host folder, which becomes HOME and shares the disk limit. With a
    `share`, the command keeps to its limits together with the others of that allowance.
    `on_output` is given all of the output as it comes. While `is_paused` returns True, the
    command's processes are frozen and its time stands. `left_over_remark` ends the output if
    processes were still running when the script exited. `more_time` gives the seconds that are
    added to `timeout`, and is asked again and again.

    Each of `ports`, which must be 1024 or more, is open on 127.0.0.1 in the sandbox, and leads to
    that Unix socket of the host. The socket itself is not mounted.

    Two more need an image. A command that runs `as_root` gets no folder of the host to write in. It
    starts in /, has the image's own variables, and may change any file in a container that ends
    with it. With `opens_root_home`, an ordinary command may read /root, and its `home` links to
    what is there.
    """

    script: str
    workspace: Path
    environment: Path
    timeout: float
    limits: Limits = Limits()
    mounts: Mapping[str, Path] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    workdir: str = "/workspace"
    writable_at: str = "/workspace"
    separate_stderr: bool = False
    background: bool = False
    folders: Mapping[str, str] = field(default_factory=dict)
    held: Mapping[str, str] = field(default_factory=dict)
    reserved_cores: frozenset[int] = frozenset()
    more_programs: tuple[str, ...] = ()
    home: Path | None = None
    share: Share | None = None
    on_output: Callable[[bytes], None] | None = None
    is_paused: Callable[[], bool] | None = None
    more_time: Callable[[], float] = lambda: 0
    left_over_remark: str = ""
    ports: Mapping[int, Path] = field(default_factory=dict)
    as_root: bool = False
    opens_root_home: bool = False

    @property
    def pinned(self) -> bool:
        return bool(self.limits.cpus or self.reserved_cores or CORE in self.held)


class Ending(StrEnum):
    """A command ends because it exited, broke the limit named here, or was cancelled."""

    EXITED = "exited"
    TIMEOUT = "timeout"
    MEMORY = "memory"
    PROCESSES = "processes"
    DISK = "disk"
    OUTPUT = "output"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Outcome:
    """An outcome says how a command went.

    `exit_code` is None unless the ending is `EXITED`. `errors` is empty unless the command asked
    for `separate_stderr`. Each text has at most `limits.output` characters, and no NUL or
    surrogate.
    """

    ending: Ending
    exit_code: int | None
    output: str
    errors: str
    seconds: float


class Sandbox(Protocol):
    def run(self, command: Command, cancel: threading.Event | None = None) -> Outcome:
        """Run a command to its end, after which none of its processes is left.

        Any number of threads may call this at once. A failed sandbox raises SandboxError.
        """

    def evict(self, workspace: Path) -> None:
        """End every command in this workspace, whichever worker started it, and wait for that."""

    def image_of(self, environment: Path) -> str:
        """Return the image that commands get, as `Packages.image` has it, or raise SandboxError."""

    def folder_of(self, environment: Path, path: str, max_bytes: int) -> ImageFolder:
        """Return what the environment's image has in that folder, or raise SandboxError."""

    def enforcement(self) -> Mapping[str, str]:
        """Return what enforces each limit on this machine: "kernel", "cgroup" or "watchdog"."""
