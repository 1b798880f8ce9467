"""These functions unpack an export's problem, and tell whether another is the same version."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from inputs.faults import InputError, some_of
from sandbox.files import Files, FilesError, place
from teams.reporting.export_reader import Export
from teams.reporting.verification.record import ProblemRow, as_stored
from verifiers.problem import Problem, load_stored, slug_of
from verifiers.sources import SOURCES_FILE, Sources

FOLDER = "problem"
MOST_NAMED = 5


@dataclass(frozen=True)
class Likeness:
    same: bool | None  # None if the export does not say enough
    sentence: str = ""


def holds_whole_problem(export: Export) -> bool:
    """An export holds it if it is private, or is from a release whose exports all were."""
    return bool(export.manifest.get("private", True))


def is_intact(export: Export, stored: ProblemRow) -> bool:
    """Tell whether the whole problem in an export has the digest that its run stored."""
    return as_stored(export.folder(FOLDER), stored.digest) is not None


@contextmanager
def unpacked(export: Export, stored: ProblemRow, cache_dir: Path) -> Iterator[Problem]:
    """Yield the export's whole problem, ready to be judged, or raise InputError.

    It was prepared before it was stored, and holds its repository's commit. It must not be prepared
    again, as that reads the paths that it names on this machine.
    """
    files = _files(export, stored)
    with tempfile.TemporaryDirectory(dir=cache_dir) as scratch:
        folder = Path(scratch).resolve() / FOLDER
        try:
            place(folder, files)
            problem = load_stored(folder, slug_of(stored.slug))
        except (FilesError, InputError) as error:
            cause = str(error).replace(str(folder), FOLDER)
            raise InputError(f"The problem in {export.name} can't be used. {cause}") from None
        sources = problem.sources
        if not re.fullmatch(r"[0-9a-f]*", sources.commit + sources.clean_commit):
            raise InputError(f"{export.name} is damaged: its problem names no valid commit.")
        if names := ", ".join(problem.config.data):
            raise InputError(
                f"The problem in {export.name} reads data that no export holds ({names}), and pat "
                "mounts no path that an export names. Give PROBLEM: the problem's folder or slug "
                "on this machine, with [data] paths that you have checked."
            )
        yield problem


def as_in_the_run(given: Problem, export: Export) -> Problem:
    """Return the prepared problem with the run's decisions about its output and its sample."""
    run = _recorded_sources(export)
    sample = given.sources.public_sample and run.public_sample
    sources = given.sources.replace(same_output=run.same_output, public_sample=sample)
    return replace(given, sources=sources)


def likeness(given: Problem, export: Export, stored: ProblemRow) -> Likeness:
    """Tell whether a prepared problem is the version that the run used, wherever its data lies."""
    ours, theirs = dict(given.snapshot()), dict(_files(export, stored))
    if as_stored(ours, stored.digest) is not None:
        return Likeness(same=True)
    ours.pop(SOURCES_FILE, None)
    theirs.pop(SOURCES_FILE, None)
    sources = _recorded_sources(export)

    whole = holds_whole_problem(export)
    shown = ours.keys() | theirs.keys()
    if not whole:
        shown = {path for path in shown if given.is_public(path)}
    changed = sorted(path for path in shown if _content(ours, path) != _content(theirs, path))
    changed += _changed_sources(given.sources, sources)
    if changed:
        return _unlike(given, some_of(changed, MOST_NAMED))
    # The stored digest also covers what was noted on the run's machine, such as the data's path.
    noted = sources if whole else sources.replace(data=given.sources.data)
    if as_stored({**ours, **noted.files()}, stored.digest) is not None:
        return Likeness(same=True)
    if sources.data and not whole:
        return Likeness(
            None,
            f"{given.slug} has the run's public files and data. Its hidden files may differ, or "
            "its data may only lie elsewhere: a plain export does not tell which.",
        )
    return _unlike(given, "its settings, its scorer or its hidden files")


def misstated_settings(problem: Problem, stored: ProblemRow) -> Iterator[str]:
    """Yield a sentence for each setting on which the export's table and the problem differ."""
    for name, stated, found in (
        ("direction", stored.direction, problem.config.direction),
        ("number of confirmations", stored.confirmations, problem.config.confirm.repeats),
    ):
        if stated != found:
            yield f"The problem's {name} is stored as {stated}, but is {found}."


def _recorded_sources(export: Export) -> Sources:
    path = f"{FOLDER}/{SOURCES_FILE}"
    try:
        return Sources.model_validate_json(export.text(path)) if export.has(path) else Sources()
    except ValueError:
        raise InputError(f"{export.name} is damaged: {SOURCES_FILE} can't be read.") from None


def _files(export: Export, stored: ProblemRow) -> Files:
    files = export.folder(FOLDER)
    return as_stored(files, stored.digest) or files


def _content(files: Files, path: str) -> bytes | None:
    return files[path].content if path in files else None


def _changed_sources(ours: Sources, theirs: Sources) -> Iterator[str]:
    if ours.commit != theirs.commit:
        yield "its repository's commit"
    for name in sorted(ours.data.keys() | theirs.data.keys()):
        one, other = ours.data.get(name), theirs.data.get(name)
        if not (one and other and one.digest == other.digest):
            yield f"the data “{name}”"


def _unlike(given: Problem, what: str) -> Likeness:
    return Likeness(
        False, f"This {given.slug} is not the version that the run used. It differs in {what}."
    )
