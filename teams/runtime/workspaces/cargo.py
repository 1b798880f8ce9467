"""This module streams a whole workspace into Postgres and out again, one part at a time."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.db import connection

from sandbox import tarballs
from sandbox.trees import survey
from teams.actions.workspaces import cargo
from teams.models import Cargo
from teams.runtime.workspaces import salvage
from teams.runtime.workspaces.solution_paths import solution_paths
from verifiers.problem import Problem

PART_BYTES = 2**20


def load(into: Cargo, problem: Problem, folder: Path, on_part: Callable[[], None]) -> None:
    """Store the folder, up to the problem's disk limit. It raises FilesError or LeaseLost."""
    connection.close()
    kept = entries = survey(folder)
    limits = problem.config.limits
    if salvage.cost(entries) > limits.disk:
        solution = solution_paths(problem, folder, entries)
        own = [entry for entry in entries if entry.path in solution]
        first = min(salvage.cost(own), limits.submission_size, limits.disk)
        kept = salvage.choose(entries, limits.disk - first, solution, first)
    parts = _Writer(into, on_part)
    tarballs.write(parts, folder, kept)
    parts.store_part()
    cargo.complete(into, salvage.left_out(entries, kept))


def unload(loaded: Cargo, folder: Path, on_part: Callable[[], None]) -> None:
    """Unpack the cargo into the folder, or raise FilesError. `on_part` may raise to stop it."""
    tarballs.extract(io.BufferedReader(_Reader(loaded, on_part)), folder)


class _Writer(io.RawIOBase):
    def __init__(self, into: Cargo, on_part: Callable[[], None]) -> None:
        self._cargo = into
        self._on_part = on_part
        self._waiting = bytearray()
        self._number = 0
        self._failure: Exception | None = None

    def write(self, data: Any) -> int:
        if self._failure:  # an archive writes its ending even as it is abandoned
            raise self._failure
        self._waiting += data
        while len(self._waiting) >= PART_BYTES:
            self.store_part()
        return len(data)

    def store_part(self) -> None:
        """Store the next part, however short."""
        try:
            cargo.add_part(self._cargo, self._number, bytes(self._waiting[:PART_BYTES]))
        except Exception as error:
            self._failure = error
            raise
        connection.close()  # back to the pool
        del self._waiting[:PART_BYTES]
        self._number += 1
        self._on_part()


class _Reader(io.RawIOBase):
    def __init__(self, loaded: Cargo, on_part: Callable[[], None]) -> None:
        self._parts = loaded.parts.values_list("data", flat=True)
        self._on_part = on_part
        self._part = io.BytesIO()
        self._number = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._part.readinto(buffer):
            return count
        self._on_part()
        data = self._parts.filter(number=self._number).first()
        connection.close()  # back to the pool
        if data is None:
            return 0
        self._part, self._number = io.BytesIO(data), self._number + 1
        return self._part.readinto(buffer)
