"""A problem's large data is mounted where it lies, and never copied."""

import hashlib
import os
import re
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from inputs.schemas import Strict
from sandbox.cache import build_once, fingerprint
from sandbox.files import matches
from verifiers.secret_files import is_secret, listed, secret_part

MAX_FILES = 2_000_000
MAX_COVERED = 100  # each is a mount
_HISTORY = re.compile(r"(.*?/)??\.(git|hg|svn)(?=/)")
_LEAST_TRUST = 1.0  # the fewest seconds for which a check of the files is trusted
_TRUST_PER_SECOND_SPENT = 50

_looks: dict[Path, tuple[float, str]] = {}  # by path: when its check expires, and its digest
_looking = threading.Lock()


class DataError(Exception):
    """Data is missing on this machine, or has changed."""


class Dataset(Strict):
    path: Path
    digest: str

    def verify(self, name: str, cache_dir: Path) -> None:
        """Raise DataError if the data is missing, or has changed since it was recorded."""
        with _looking:
            until, found = _looks.get(self.path, (0.0, ""))
            if time.monotonic() > until or found != self.digest:
                found, seconds = _examine(name, self.path, cache_dir)
                trust = max(_LEAST_TRUST, seconds * _TRUST_PER_SECOND_SPENT)
                _looks[self.path] = time.monotonic() + trust, found
        if found != self.digest:
            raise DataError(f"{_named(name, self.path)} has changed since the launch.")


def dataset(name: str, path: Path, cache_dir: Path) -> Dataset:
    """Record the data's path and digest, or raise DataError."""
    return Dataset(path=path, digest=_examine(name, path, cache_dir)[0])


def secrets_in(name: str, path: Path, not_secret: Sequence[str]) -> tuple[str, ...]:
    """Return the paths to hide when the data is mounted. Raise DataError if there are too many.

    Links are skipped: a link holds no secret, and one that leads out of the data is refused.
    """
    inside = {file.relative_to(path).as_posix(): file for file in _files(name, path)}
    found = listed(
        each
        for each, file in inside.items()
        if secret_part(each) and is_secret(f"data/{name}/{each}", not_secret)
        if not file.is_symlink()
    )
    # A history holds every secret that was ever committed, and its settings may hold a token.
    histories = {match[0] for each in inside if (match := _HISTORY.match(each))}
    found += tuple(h for h in sorted(histories) if not matches(f"data/{name}/{h}", not_secret))
    if len(found) > MAX_COVERED:
        raise DataError(
            f"{_named(name, path)} has {len(found):,} files with the names of secrets, such as "
            f'{found[0]}. Move them out, or add "data/{name}" to not_secret in problem.toml.'
        )
    return found


def blank_like(path: Path, cache_dir: Path) -> Path:
    """Return an empty file or folder to mount over the one at `path`."""

    def make(home: Path) -> None:
        (home / "file").touch()
        (home / "folder").mkdir()

    return build_once(cache_dir / "blank", make) / ("folder" if path.is_dir() else "file")


def _examine(name: str, path: Path, cache_dir: Path) -> tuple[str, float]:
    """Return a hash of the content, and the seconds that it took to list the files.

    The content is read again only when the files' sizes or times have changed.
    """

    def read_all(folder: Path) -> None:
        whole = hashlib.sha256()
        for file in files:
            whole.update(bytes(file.relative_to(path)) + b"\0")
            if file.is_symlink():
                if file.readlink().is_absolute() or not file.resolve().is_relative_to(path):
                    outside = f"has a link that leads out of it, {file}. Mount a folder above both."
                    raise DataError(f"{_named(name, path)} {outside}")
                whole.update(bytes(file.readlink()))
            elif file.is_file():
                with file.open("rb") as content:
                    whole.update(hashlib.file_digest(content, "sha256").digest())
        (folder / "digest").write_text(whole.hexdigest())

    began = time.monotonic()
    try:
        files = sorted(_files(name, path))
        stamps = [(str(f), s.st_size, s.st_ctime_ns, s.st_ino) for f in files for s in [f.lstat()]]
    except OSError as error:
        raise DataError(f"{_named(name, path)} can't be read: {error.strerror}.") from None
    seconds = time.monotonic() - began
    known = build_once(cache_dir / "data" / fingerprint(str(path), stamps), read_all)
    return (known / "digest").read_text(), seconds


def _files(name: str, path: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    if path.is_file():
        yield path
        return
    count = 0
    for folder, _, names in os.walk(path, onerror=refuse):
        if (count := count + len(names)) > MAX_FILES:
            raise DataError(f"{_named(name, path)} has over {MAX_FILES:,} files. Pack them.")
        yield from (Path(folder, each) for each in names)


def _named(name: str, path: Path) -> str:
    return f"The data “{name}”, {path} on {socket.gethostname()},"
