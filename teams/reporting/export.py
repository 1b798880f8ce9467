"""An export is an experiment's record as a zip, which is made while it is being read.

It is fit to publish unless it is `private`, which adds what only administrators may see.
"""

import io
import json
import stat
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.utils import timezone

from inputs.faults import InputError
from sandbox.files import Files
from teams import VERSION
from teams.models import Blob, Experiment, ProblemVersion
from teams.queries.leaderboard import leaderboard
from teams.queries.problems import unpacked
from teams.reporting import sources, stored
from teams.reporting.export_format import FORMAT, FORMAT_VERSION
from teams.reporting.export_tables import TABLES, Table, rows
from teams.reporting.methods import methods
from teams.reporting.options import Options
from teams.reporting.public_problem import public_part
from teams.reporting.redaction import published_spec
from teams.reporting.scores_csv import scores_csv

CHUNK_BYTES = 256 * 1024
BLOBS_AT_ONCE = 8  # each may be as large as a problem lets a submission be

Member = tuple[str, Iterable[bytes], bool]  # path, content, executable


def file_name(experiment: Experiment, *, private: bool) -> str:
    return f"experiment-{experiment.pk}{'-private' if private else ''}.zip"


def chunks(experiment: Experiment, *, private: bool = False) -> Iterator[bytes]:
    """Yield the zip in chunks. The database connection may be closed between any two of them."""
    made = _Outlet()
    now = timezone.now().timetuple()[:6]
    with zipfile.ZipFile(made, "w") as archive:
        for path, content, executable in _members(experiment, private=private):
            entry = zipfile.ZipInfo(path, now)
            entry.compress_type = zipfile.ZIP_DEFLATED
            entry.external_attr = (stat.S_IFREG | (0o755 if executable else 0o644)) << 16
            with archive.open(entry, "w", force_zip64=path.endswith(".jsonl")) as member:
                for piece in content:
                    member.write(piece)
                    if len(made.waiting) >= CHUNK_BYTES:
                        yield made.take()
    yield made.take()


class _Outlet(io.RawIOBase):
    """This file can't seek, so zipfile writes each size after its member and never goes back."""

    def __init__(self) -> None:
        self.waiting = bytearray()

    def write(self, data: Any) -> int:
        self.waiting += data
        return len(data)

    def take(self) -> bytes:
        taken, self.waiting = bytes(self.waiting), bytearray()
        return taken


def _members(experiment: Experiment, *, private: bool) -> Iterator[Member]:
    counts = dict.fromkeys((table.name for table in TABLES), 0)
    provisional = leaderboard(experiment).provisional  # first, as it may end while it is read
    prompts: set[str] = set()
    posted: set[str] = set()
    solutions = {experiment.start_id} if experiment.start_id else set()

    def lines(table: Table) -> Iterator[bytes]:
        for row in rows(table, experiment, private=private):
            counts[table.name] += 1
            if table.name == "agents" and row["prompt"]:
                prompts.add(row["prompt"])
            elif table.name == "submissions":
                solutions.add(row["digest"])
            elif table.name == "posts" and row["files_digest"]:
                posted.add(row["files_digest"])
            yield _json(row)

    def problem(version: ProblemVersion) -> Files:
        return version.blob.files() if private else public_part(unpacked(version))

    spec = published_spec(experiment.spec, experiment.problem.slug, private=private)
    yield "spec.json", [_json(spec, indent=2)], False
    for table in TABLES:
        yield f"{table.name}.jsonl", lines(table), False
    yield from _folder("problem", problem(experiment.problem))
    if experiment.launched_problem_id != experiment.problem_id:
        yield from _folder("launched_problem", problem(experiment.launched_problem))
    for blob in _blobs(prompts):
        yield f"prompts/{blob.digest}.md", [bytes(blob.data)], False
    for blob in _blobs(solutions):
        yield from _folder(f"solutions/{blob.digest}", blob.files())
    for blob in _blobs(posted):
        yield from _folder(f"post_files/{blob.digest}", blob.files())
    for submission_id, found in sources.of_winners(experiment):
        yield from _folder(f"sources/{submission_id}", found.files())
    yield from _paper(experiment)
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "pat_version": VERSION,
        "experiment": experiment.pk,
        "exported_at": timezone.now(),
        "provisional": provisional,
        "private": private,
        "rows": counts,
    }
    yield "manifest.json", [_json(manifest, indent=2)], False


def _paper(experiment: Experiment) -> Iterator[Member]:
    """Yield the report's scores.csv and methods.md. `pat report` can make them from the rest."""
    runs = stored.pooled([experiment], Options(), every_step=True)
    yield "scores.csv", [scores_csv(runs).encode()], False
    with suppress(InputError):  # scores too large for the statistics must not cost the export
        yield "methods.md", [methods(runs).encode()], False


def _blobs(digests: set[str]) -> Iterator[Blob]:
    ordered = sorted(digests)
    for start in range(0, len(ordered), BLOBS_AT_ONCE):
        yield from Blob.objects.filter(pk__in=ordered[start : start + BLOBS_AT_ONCE]).order_by("pk")


def _folder(name: str, files: Files) -> Iterator[Member]:
    for path, file in files.items():
        yield f"{name}/{path}", [file.content], file.executable


def _json(value: object, indent: int | None = None) -> bytes:
    """Write the value in ASCII, as some readers also split lines at Unicode's line separators."""
    return json.dumps(value, indent=indent, default=_plain).encode() + b"\n"


def _plain(value: object) -> float | str:
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, datetime):
        return value.isoformat()
    raise TypeError(f"An export has no form for a {type(value).__name__}.")
