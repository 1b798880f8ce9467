"""A command-line agent's process has folders of its own, and a new sandbox for each turn."""

import json
import math
import os
import shlex
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from llm.apis import Item
from sandbox.environments import MOUNT_POINT
from sandbox.files import FOLDER, File, opened, place, remove
from sandbox.protocol import Outcome
from teams.runtime.harnesses.cli import inside
from teams.runtime.harnesses.cli.program import KIT, LOG, OPENING, PORT, RESUMING, STATE
from teams.runtime.judge import local_judge
from teams.runtime.workspaces.workspace import Workspace

# For the program itself, on top of the agent's limits.
OWN_MEMORY = 2**29
OWN_PROCESSES = 128
OWN_DISK = 2**30
MAX_LOG_READ = 16_000_000  # bytes for each step
INSIDE = f"{MOUNT_POINT}/bin/python -I -S {KIT}/inside.py"


class Process:
    """A process keeps its folders beside the workspace, and they are deleted with it."""

    def __init__(
        self, workspace: Workspace, script: str, files: Mapping[str, str], tools: list[Item]
    ) -> None:
        self._workspace = workspace
        self._script = script
        self._home = workspace.folder.parent
        self._state = self._home / "state"
        self._log_read = 0  # bytes
        self.kit = self._home / f"kit.{workspace.thread.lease.epoch}"
        workspace.thread.lease.fence()
        local_judge().sandbox.evict(self._home)  # an earlier holder may only be frozen
        for earlier in self._home.glob("kit.*"):
            remove(earlier)
        by_name = {tool["name"]: tool for tool in tools}
        texts = {"inside.py": Path(inside.__file__).read_text(), "tools.json": json.dumps(by_name)}
        self._write({**files, **texts})
        for name in by_name:
            command = f'#!/bin/bash\nexec {INSIDE} call {name} "$@"\n'
            place(self.kit, {f"bin/{name}": File(command.encode(), executable=True)})

    def forget(self) -> None:
        """Make the next turn begin a new conversation."""
        self._workspace.thread.lease.fence()
        remove(self._state)

    def read_log(self) -> str:
        """Return what this turn has added to its log since the last look. No link is followed."""
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with (
            suppress(OSError),  # the agent can delete the log, or put anything in its place
            opened(self._state, FOLDER) as state,
            opened(Path(LOG).name, flags, state) as log,
        ):
            start, self._log_read = self._log_read, os.fstat(log).st_size
            length = min(max(self._log_read - start, 0), MAX_LOG_READ)
            return os.pread(log, length, start).decode(errors="replace")
        return ""

    @contextmanager
    def turn(self, opening: str, resuming: str, *, spare_disk: bool) -> Iterator[Future[Outcome]]:
        """Start the program. Leaving the block ends it, and all that it started.

        `spare_disk` doubles the disk limit. The program can't start in a full folder, and so could
        never clear it.
        """
        workspace, limits = self._workspace, self._workspace.limits
        workspace.thread.lease.fence()
        self._log_read = 0
        self._write({Path(OPENING).name: opening, Path(RESUMING).name: resuming})
        script = f"PATH={KIT}/bin:$PATH exec {INSIDE} serve {PORT} {shlex.quote(self._script)}"
        plain = workspace.command(script, timeout=math.inf)
        command = replace(
            plain,
            workspace=self._home,
            folders={"/workspace": workspace.folder.name, STATE: self._state.name},
            mounts={**plain.mounts, KIT: self.kit},
            limits=replace(
                limits,
                memory=limits.memory + OWN_MEMORY,
                processes=limits.processes + OWN_PROCESSES,
                disk=(limits.disk + OWN_DISK) * (2 if spare_disk else 1),
            ),
        )
        cancel = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            try:
                yield pool.submit(local_judge().sandbox.run, command, cancel)
            finally:
                cancel.set()

    def _write(self, texts: Mapping[str, str]) -> None:
        place(self.kit, {path: File(text.encode(errors="replace")) for path, text in texts.items()})
