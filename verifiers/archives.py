"""This module unpacks a problem or a solution that comes as a zip."""

import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from inputs.faults import Fault, InputError, shown
from sandbox.files import File, Files, FilesError, place
from verifiers.folders import IGNORED, MAX_FILES, MAX_FOLDER_BYTES
from verifiers.problem import slug_of
from verifiers.secret_files import secret_part

MAX_ZIP_BYTES = MAX_FOLDER_BYTES
MOST_TOP_FOLDERS = 32
LIMIT = f"{MAX_FOLDER_BYTES // 10**6} MB"

_UNREADABLE = (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError)


@contextmanager
def unzipped(source: IO[bytes], name: str) -> Iterator[Path]:
    """Yield a temporary folder with the zip's files, named after its top folder or the zip.

    It raises InputError, with messages that name the zip rather than the temporary folder.
    """
    whole = files_in(source, name)
    top, files = [(PurePosixPath(name).stem, whole), *top_folders(whole)][-1]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve() / slug_of(top)
        try:
            place(folder, files)
            yield folder
        except FilesError as error:
            raise InputError(f"{name} can't be unpacked. {error}") from None
        except InputError as error:
            told = (Fault(f.field, f.message.replace(str(folder), name)) for f in error.faults)
            raise InputError(told) from None


def top_folders(files: Files) -> Iterator[tuple[str, Files]]:
    """Yield the name and the files of each folder that holds everything, from the outside in."""
    for _ in range(MOST_TOP_FOLDERS):
        if len(tops := _tops(files)) != 1 or tops & files.keys():
            return
        top = tops.pop()
        inside = f"{top}/"
        files = {p.removeprefix(inside): file for p, file in files.items() if p.startswith(inside)}
        yield top, files


def _tops(files: Files) -> set[str]:
    """Return the names at the zip's top, ignoring secrets that lie beside the problem's folder."""
    tops = {path.partition("/")[0] for path in files}
    return {top for top in tops if not secret_part(top)} or tops


def files_in(source: IO[bytes], name: str) -> Files:
    """Read a zip's files, less what tools leave behind, or raise InputError."""
    too_large = InputError(f"{name} is too large: the limit is {LIMIT} and {MAX_FILES:,} files.")
    if source.seek(0, 2) > MAX_ZIP_BYTES:
        raise too_large
    try:
        with zipfile.ZipFile(source) as archive:
            members = {path: each for each in archive.infolist() if (path := _path(each, name))}
            # zipfile never gives more of a member than the size that it declares.
            size = sum(member.file_size for member in members.values())
            if size > MAX_FOLDER_BYTES or len(members) > MAX_FILES:
                raise too_large
            return {
                path: File(archive.read(member), bool(member.external_attr >> 16 & stat.S_IXUSR))
                for path, member in members.items()
            }
    except InputError:
        raise
    except _UNREADABLE as error:
        raise InputError(f"{name} is not a zip that can be read: {error}.") from None


def _path(member: zipfile.ZipInfo, name: str) -> str | None:
    """Return a member's checked path, or None for a folder and for what tools leave behind."""
    written = member.filename.replace("\\", "/")
    path = PurePosixPath(written)
    if path.is_absolute() or ".." in path.parts or written[1:3] == ":/":
        raise InputError(f"{name} has a path that reaches outside it: {shown(member.filename)}.")
    if written.endswith("/") or IGNORED & set(path.parts) or path.name.startswith("._"):
        return None
    if ".env" in path.parts[:-1]:
        return None  # a folder of that name is a Python environment, and may be over the limits
    if stat.S_ISLNK(member.external_attr >> 16):
        if secret_part(path.as_posix()):
            return None
        raise InputError(f"{name} holds a link, {shown(written)}. Put a plain copy in its place.")
    return path.as_posix()
