"""This machine's judge, and its cache of stored problems."""

import json
import tempfile
import threading
import uuid
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from django.conf import settings

from inputs.faults import Fault, InputError
from sandbox import open_sandbox
from sandbox.files import place, remove
from sandbox.packages import Packages
from sandbox.protocol import ProgressCallback, silent
from teams.models import Blob, Experiment, ProblemVersion
from verifiers import preparing, timed
from verifiers.catalog import Catalog
from verifiers.copies import drop_copies, hidden_files
from verifiers.judge import Judge
from verifiers.problem import Problem, load_stored

_opening = threading.Lock()
_unpacking = threading.Lock()


def catalog() -> Catalog:
    return Catalog(settings.PAT_ADDED_PROBLEMS, settings.PAT_CACHE_DIR)


def local_judge() -> Judge:
    """Raises SandboxError, with the remedy, where no sandbox can run."""
    with _opening:
        return _judge()


def ready(problem: Problem, progress: ProgressCallback = silent) -> tuple[Problem, float]:
    """Prepared, on the packages that it has here, and with its floor.

    The starter is scored and the packages are read, unless scoring takes a resource which only
    other machines have. Raises InputError or SandboxError.
    """
    judge = local_judge()
    if not judge.resources.lacking(problem.config.resources):
        problem = judge.prepared(problem, progress)
        floor = judge.floor(problem)
        return problem.on(problem.installed(judge.sandbox, judge.cache_dir)), floor
    if problem.config.floor == "starter":
        elsewhere = "is scored on another machine, so give its floor as a number"
        raise InputError([Fault("problem", elsewhere)])
    timed.require_stated_check(problem)
    prepared = preparing.prepared(problem, judge.sandbox, judge.cache_dir, progress)
    return prepared, problem.config.floor


def problem_of(experiment: Experiment) -> Problem:
    """The run's problem, on the run's packages. Its sandboxes must be started from this."""
    return unpacked(experiment.problem, experiment.packages)


def unpacked(version: ProblemVersion, packages: Mapping[str, Any] | None = None) -> Problem:
    """The problem as it was stored, in a folder that must not be written to."""
    pinned = None if packages is None else Packages.model_validate(packages)
    folder = unpacked_root() / version.blob_id
    with _unpacking:
        if not folder.exists():
            _unpack(version.blob_id, folder)
        return _loaded(folder, version.slug, pinned)


def unpacked_root() -> Path:
    return Path(settings.PAT_DATA_DIR, "problems")


def drop_deleted_problems() -> None:
    """Remove this machine's copies of the problems whose last run was deleted.

    A list of hashes takes the place of each, until no process is using a copy in the cache.
    """
    folders = list(unpacked_root().glob("[0-9a-f]" * 64))  # first, or a new one would seem deleted
    stored = set(ProblemVersion.objects.values_list("blob", flat=True))
    for folder in folders:
        if folder.name not in stored:
            with suppress(InputError):  # another sweep has begun to remove it
                hidden = json.dumps(hidden_files(load_stored(folder)))
                folder.with_suffix(f".{uuid.uuid4().hex}.deleted").write_text(hidden)
            remove(folder)
    for note in unpacked_root().glob("*.deleted"):
        with suppress(FileNotFoundError, ValueError):  # another sweep is at it
            if drop_copies(json.loads(note.read_text()), settings.PAT_CACHE_DIR, stored):
                note.unlink()


@cache
def _judge() -> Judge:
    cache_dir = settings.PAT_CACHE_DIR
    return Judge(open_sandbox(settings.PAT_SANDBOX, cache_dir), cache_dir, settings.PAT_RESOURCES)


def _unpack(digest: str, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=folder.parent))
    draft.chmod(0o755)  # a sandbox may be another user
    place(draft, Blob.objects.get(pk=digest).files())
    try:
        draft.rename(folder)
    except OSError:  # another process was first
        remove(draft)


@lru_cache(maxsize=64)
def _loaded(folder: Path, slug: str, packages: Packages | None) -> Problem:
    return load_stored(folder, slug).on(packages)
