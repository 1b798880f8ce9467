"""This module reads an export, which may come from anyone.

It needs no Django, and unpacks nothing.
"""

import json
import stat
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from inputs.faults import InputError, shown
from sandbox.files import File, Files
from teams.reporting.export_format import FORMAT, FORMAT_VERSION

MAX_TEXT_BYTES = 100 * 10**6  # of a file that is read as text, and of one row
MAX_FOLDER_BYTES = 500 * 10**6
MAX_TABLE_BYTES = 100 * 10**9

MANIFEST = "manifest.json"
_ROOT_NAMES = {MANIFEST, "spec.json", "experiment.jsonl", "teams.jsonl"}
_ZIP_MAGIC, _FIRST_NAME_AT = b"PK\x03\x04", 30
_ENCRYPTED = 0x1
_FROM_WINDOWS = 0
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    NotImplementedError,
    UnicodeError,
)


@dataclass(frozen=True)
class Export:
    """This is an open export. A read that fails raises an InputError that names the zip."""

    name: str
    _archive: zipfile.ZipFile
    _members: Mapping[str, zipfile.ZipInfo]

    @cached_property
    def manifest(self) -> dict[str, Any]:
        if MANIFEST not in self._members:
            raise InputError(f"{self.name} is not an export of pat: it has no {MANIFEST}.")
        return self._object(self.text(MANIFEST), MANIFEST)

    def rows(self, table: str) -> Iterator[dict[str, Any]]:
        """Yield the rows of TABLE.jsonl. Missing rows are noticed only after the last one."""
        path, count = f"{table}.jsonl", 0
        with self._opened(path, MAX_TABLE_BYTES) as lines:
            while line := lines.readline(MAX_TEXT_BYTES + 1):
                count += 1
                where = f"line {count} of {path}"
                self._require_within(len(line), MAX_TEXT_BYTES, where)
                yield self._object(line, where)
        if count < (stated := self.manifest["rows"].get(table, 0)):
            raise InputError(
                f"{self.name} is incomplete: {path} has {count:,} of the {stated:,} rows that "
                f"its {MANIFEST} lists."
            )

    def folder(self, prefix: str) -> Files:
        """Return the files under that folder, by their paths in it. A missing folder has none."""
        start = f"{prefix.rstrip('/')}/"
        paths = sorted(path for path in self._members if path.startswith(start))
        size = sum(self._members[path].file_size for path in paths)
        self._require_within(size, MAX_FOLDER_BYTES, shown(start))
        return {path.removeprefix(start): self._file(path, MAX_FOLDER_BYTES) for path in paths}

    def has(self, path: str) -> bool:
        return path in self._members

    def text(self, path: str) -> str:
        return self._file(path, MAX_TEXT_BYTES).content.decode("utf-8-sig", errors="replace")

    def _file(self, path: str, limit: int) -> File:
        with self._opened(path, limit) as stream:
            member = self._members[path]
            # With no size, zipfile inflates all that there is before it cuts to the declared one.
            content = stream.read(member.file_size + 1)
        return File(content, bool(member.external_attr >> 16 & stat.S_IXUSR))

    @contextmanager
    def _opened(self, path: str, limit: int) -> Iterator[IO[bytes]]:
        if (member := self._members.get(path)) is None:
            raise InputError(f"{self.name} is incomplete: it has no {shown(path)}.")
        self._require_within(member.file_size, limit, shown(path))
        try:
            with self._archive.open(member) as stream:
                yield stream
        except _DAMAGE as error:
            cause = str(error) or "it ends too soon"
            raise InputError(f"{self.name} is damaged, at {shown(path)}: {cause}.") from None

    def _require_within(self, size: int, limit: int, what: str) -> None:
        if size > limit:
            raise InputError(f"In {self.name}, {what} is over the limit of {limit // 10**6:,} MB.")

    def _object(self, text: str | bytes, where: str) -> dict[str, Any]:
        try:
            value = json.loads(text, parse_constant=int)  # which refuses NaN and Infinity
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            raise InputError(f"{self.name} is damaged: {where} is not a JSON object.")
        return value


def is_export(path: Path) -> bool:
    """Tell whether the file is meant as an export, however damaged it is."""
    try:
        with _zip(path) as archive:
            paths = {name for name, _ in _listed(archive)}
            return len(paths & _ROOT_NAMES) > 1 and "problem.toml" not in paths
    except InputError:
        return _start_of(path)[_FIRST_NAME_AT:].startswith(b"spec.json")


@contextmanager
def open_export(path: Path) -> Iterator[Export]:
    """Open the export until the block ends, or raise an InputError that says what is wrong."""
    with _zip(path) as archive:
        export = Export(str(path), archive, _safe_members(archive, str(path)))
        _require_known_format(export)
        yield export


def _zip(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from None
    except (*_DAMAGE, ValueError):
        if _start_of(path).startswith(_ZIP_MAGIC):
            cause = "is cut off, or damaged at its end. Download or copy it again"
            raise InputError(f"{path} {cause}.") from None
        raise InputError(f"{path} is not a zip. Give the file that `pat export` wrote.") from None


def _start_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(100)
    except OSError:
        return b""


def _listed(archive: zipfile.ZipFile) -> list[tuple[str, zipfile.ZipInfo]]:
    """List each file with its path in the export, even if that was unpacked and zipped again."""
    listed = []
    for member in archive.infolist():
        path = member.filename
        if member.create_system == _FROM_WINDOWS:
            path = path.replace("\\", "/")
        if not path.endswith("/") and not path.startswith("__MACOSX/"):
            listed.append((path.removeprefix("./"), member))
    if any(path in _ROOT_NAMES for path, _ in listed):
        return listed
    listed = [(path, member) for path, member in listed if not _is_litter(path)]
    tops = {path.partition("/")[0] for path, _ in listed}
    if len(tops) != 1 or tops & {"", ".."}:
        return listed
    inside = f"{tops.pop()}/"
    return [(path.removeprefix(inside), member) for path, member in listed]


def _is_litter(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name in (".DS_Store", "Thumbs.db") or name.startswith("._")


def _safe_members(archive: zipfile.ZipFile, name: str) -> dict[str, zipfile.ZipInfo]:
    members = {}
    for path, member in _listed(archive):
        if {"", ".", ".."} & set(path.split("/")):
            raise InputError(f"{name} has a path that leaves its folder: {shown(member.filename)}.")
        if member.flag_bits & _ENCRYPTED:
            raise InputError(f"{name} is encrypted. Unpack it, and zip it again with no password.")
        # zipfile sets no bound on the memory that its other methods take.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{name} has an unusual compression. Zip it again with Deflate.")
        if stat.S_ISLNK(member.external_attr >> 16):
            raise InputError(f"{name} holds a link, {shown(path)}, which no export does.")
        if path in members:
            raise InputError(f"{name} is damaged: it holds {shown(path)} twice.")
        members[path] = member
    return members


def _require_known_format(export: Export) -> None:
    name, manifest = export.name, export.manifest
    if manifest.get("format") != FORMAT:
        raise InputError(f'{name} is not an export of pat: its {MANIFEST} does not say "{FORMAT}".')
    version, counts = manifest.get("format_version"), manifest.get("rows")
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{name} is damaged: its {MANIFEST} gives no format_version.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{name} has format {version}, and this pat reads up to format {FORMAT_VERSION}. "
            "Upgrade pat."
        )
    if not isinstance(counts, dict) or not all(isinstance(n, int) for n in counts.values()):
        raise InputError(f"{name} is damaged: its {MANIFEST} does not count the tables' rows.")
