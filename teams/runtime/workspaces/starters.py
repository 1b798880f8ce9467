"""A snapshot holds only what differs from the problem's starter, and this module finds that."""

import threading
import uuid
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from django.conf import settings
from django.db import connection

from sandbox.files import explained, remove
from sandbox.packages import Packages
from sandbox.trees import Entry, Tree, survey, unless_replaced
from teams.models import Experiment
from teams.queries.problems import unpacked
from teams.runtime.judge import local_judge
from verifiers.problem import Problem, load_stored

_laying_out = threading.Lock()


@dataclass(frozen=True, slots=True)
class _Original:
    mode: int
    size: int
    digest: str


class Starter:
    """Snapshots rest on the starter as it was at launch, though a rescoring may bring another."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._untouched: dict[str, Entry] = {}  # so that each file is read only once

    def lay_out(self, folder: Path) -> None:
        local_judge().lay_out(self._problem(), folder, {})

    def changed(self, folder: Path, entries: Sequence[Entry]) -> list[Entry]:
        """Return those of the folder's entries that the starter lacks, or has in another form."""
        originals, untouched = self._originals(), self._untouched
        with explained("read", "."), closing(Tree(folder)) as tree:
            for entry in entries:
                original = originals.get(entry.path)
                if original and (original.mode, original.size) == (entry.mode, entry.size):
                    with unless_replaced():
                        known = untouched.get(entry.path) == entry
                        if known or tree.digest(entry) == original.digest:
                            untouched[entry.path] = entry
        return [entry for entry in entries if untouched.get(entry.path) != entry]

    def deleted(self, entries: Sequence[Entry]) -> list[str]:
        return sorted(self._originals().keys() - {entry.path for entry in entries})

    def _originals(self) -> Mapping[str, _Original]:
        problem = self._problem()
        with _laying_out:
            return _originals(problem.folder, problem.slug, problem.packages)

    def _problem(self) -> Problem:
        problem = unpacked(self._experiment.launched_problem, self._experiment.launched_packages)
        connection.close()
        return problem


@lru_cache(maxsize=16)
def _originals(stored: Path, slug: str, packages: Packages | None) -> Mapping[str, _Original]:
    scratch = settings.PAT_CACHE_DIR / "evaluations" / uuid.uuid4().hex
    try:
        local_judge().lay_out(load_stored(stored, slug).pinned_to(packages), scratch, {})
        with explained("read", "."), closing(Tree(scratch)) as tree:
            return {
                entry.path: _Original(entry.mode, entry.size, tree.digest(entry))
                for entry in survey(scratch)
            }
    finally:
        remove(scratch)
