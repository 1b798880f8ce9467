"""A seal tells the files of an earlier report from the user's own.

The last line of the report's page is a comment with a digest of each file, taken together with the
runs that it is about. The proof thus moves with the folder, and needs no file of its own.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

PAGE = "report.html"

_OPENING = b"<!-- pat report: "
_SEAL = re.compile(rb"([0-9a-f ]+) -->\n")


def sealed(files: Mapping[str, bytes], runs: list[str]) -> dict[str, bytes]:
    """Return the files with the seal added to the page. `runs` identifies the report's runs."""
    digests = b" ".join(_digest(name, content, runs) for name, content in files.items())
    return {**files, PAGE: files[PAGE] + _OPENING + digests + b" -->\n"}


def unedited(folder: Path, names: Iterable[str], runs: list[str]) -> set[str]:
    """Return the names of the files that are exactly as a report of these runs left them."""
    page, _, ending = _content(folder / PAGE).rpartition(_OPENING)
    seal = _SEAL.fullmatch(ending)
    if not seal:
        return set()
    return {
        name
        for name in names
        if _digest(name, page if name == PAGE else _content(folder / name), runs) in seal[1].split()
    }


def _digest(name: str, content: bytes, runs: list[str]) -> bytes:
    return hashlib.sha256(json.dumps([name, runs]).encode() + content).hexdigest().encode()


def _content(path: Path) -> bytes:
    """Read a file. Anything but a plain, readable file counts as empty."""
    try:
        return path.read_bytes() if path.is_file() and not path.is_symlink() else b""
    except OSError:
        return b""
