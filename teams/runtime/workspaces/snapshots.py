"""A snapshot keeps a workspace's source in Postgres, in case its agent's machine is lost."""

import io
import logging
import threading
import time
from pathlib import Path

from django.db import connection

from sandbox import tarballs
from sandbox.files import FilesError, place, unpack
from sandbox.protocol import SandboxError
from sandbox.trees import survey
from teams.actions.lifecycle.leases import Lease
from teams.actions.workspaces import snapshots
from teams.models import Snapshot
from teams.runtime.judge import local_judge
from teams.runtime.workspaces import salvage
from teams.runtime.workspaces.solution_paths import solution_paths
from teams.runtime.workspaces.starters import Starter
from verifiers.folders import MAX_FILES
from verifiers.problem import Problem

logger = logging.getLogger(__name__)

MAX_BYTES = 20 * 10**6  # beside the solution
ALONE_SECONDS = 300.0
REST_PER_SECOND_SPENT = 50

among_others = threading.Event()
"""The heartbeat sets this while another machine could take over this one's agents."""


class Snapshots:
    def __init__(self, lease: Lease, problem: Problem) -> None:
        self._lease = lease
        self._problem = problem
        self.starter = Starter(lease.agent.team.experiment)
        self._taken_at = time.monotonic()
        self._rest = 0.0
        self.put_off = False  # a step has been taken since the last one
        self._stored: int | None = None  # the hash of the survey that the last one was taken of

    @property
    def due(self) -> bool:
        rest = self._rest if among_others.is_set() else max(self._rest, ALONE_SECONDS)
        return time.monotonic() - self._taken_at >= rest

    @property
    def old(self) -> bool:
        return time.monotonic() - self._taken_at >= ALONE_SECONDS

    def take(self, folder: Path) -> None:
        """Store a snapshot. If the folder can't be read just now, the last one stands."""
        began, self.put_off = time.monotonic(), False
        connection.close()
        try:
            self._take(folder)
        except (FilesError, SandboxError) as error:
            logger.info("No snapshot was taken: %s", error)
        self._taken_at = time.monotonic()
        self._rest = (self._taken_at - began) * REST_PER_SECOND_SPENT

    def restore(self, snapshot: Snapshot, folder: Path) -> str:
        """Fill a new folder from the snapshot, and return the words that name its source."""
        data = bytes(snapshot.data)
        connection.close()
        if data.startswith(tarballs.MAGIC):
            self.starter.lay_out(folder)
            tarballs.extract(io.BytesIO(data), folder)
        elif snapshot.whole:
            place(folder, unpack(data))
        else:
            local_judge().lay_out(self._problem, folder, unpack(data))
            return "the starter and your solution"
        return "a snapshot"

    def _take(self, folder: Path) -> None:
        entries = survey(folder)
        if (state := hash(tuple(entries))) == self._stored:
            return
        kept = changed = self.starter.changed(folder, entries)
        if salvage.cost(changed) > MAX_BYTES:
            solution = solution_paths(self._problem, folder, changed)
            size = self._problem.config.limits.submission_size + salvage.LEAST_COST * MAX_FILES
            kept = salvage.choose(changed, MAX_BYTES, solution, size)
        dropped = set(changed) - set(kept)
        # An indivisible folder that is left out comes back as the starter has it.
        reset = {salvage.indivisible_part(entry.path) for entry in dropped} - {None}
        deleted = self.starter.deleted(entries)
        deleted = [path for path in deleted if salvage.indivisible_part(path) not in reset]
        left_out = salvage.left_out(entries, [entry for entry in entries if entry not in dropped])
        archive = io.BytesIO()
        tarballs.write(archive, folder, kept, deleted)
        snapshots.store(self._lease, archive.getvalue(), left_out)
        self._stored = state
