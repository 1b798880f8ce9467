"""Prepared and imported problems in the cache. They hold hidden files, so they can be dropped."""

import fcntl
import hashlib
import os
import weakref
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sandbox.cache import COMPLETE, build_once
from sandbox.files import Files, pack, remove
from sandbox.protocol import SandboxError
from sandbox.resources import try_lock
from verifiers.folders import read_tree
from verifiers.inputs import InputError
from verifiers.problem import CONFIG_FILE, Problem, load_stored
from verifiers.sources import SOURCES_FILE

PREPARED, IMPORTED = "problems", "imported"
MARK = ".prepared"


class InUse:
    """No process drops the copy while this object lives."""

    def __init__(self, home: Path) -> None:
        try:
            home.parent.mkdir(parents=True, exist_ok=True)
            lock = os.open(_lock_of(home), os.O_CREAT | os.O_RDWR, 0o600)
        except OSError as error:
            remedy = "Set PAT_CACHE_DIR to a writable folder with room."
            raise SandboxError(f"Could not write {home}: {error}. {remedy}") from error
        weakref.finalize(self, os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_SH)


def cached(parent: Path, files: Files, build: Callable[[Path], None], slug: str) -> Problem:
    """The copy that `build` makes of those files, in the folder that it is given, once."""
    home = parent / hashlib.sha256(pack(files)).hexdigest()[:24]
    in_use = InUse(home)
    folder = build_once(home, lambda at: build(at / "problem")) / "problem"
    return replace(load_stored(folder, slug), in_use=in_use)


def drop_copies(deleted: Problem, cache_dir: Path, still_stored: Collection[str]) -> None:
    """Drop each copy that has one of that problem's hidden files, as its earlier drafts do too.

    A copy stays if it is in use, or if its digest is among `still_stored`. Preparing that one
    again might give other data, on which new runs could not be compared with the stored ones.
    """
    hidden = {
        path: file.content
        for path, file in deleted.snapshot().items()
        if not deleted.is_public(path) and path not in (CONFIG_FILE, SOURCES_FILE, MARK)
    }
    for folder in [
        *cache_dir.glob(f"{PREPARED}/*/problem"),
        *cache_dir.glob(f"{IMPORTED}/*/problem"),
    ]:
        if not any(_holds(folder / path, content) for path, content in hidden.items()):
            continue
        with _lock_of(folder.parent).open("a") as lock:
            if try_lock(lock) and _digest(folder) not in still_stored:
                (folder.parent / COMPLETE).unlink(missing_ok=True)  # in case this is cut short
                remove(folder.parent)


def _holds(file: Path, content: bytes) -> bool:
    with suppress(OSError):
        return file.stat().st_size == len(content) and file.read_bytes() == content
    return False


def _digest(folder: Path) -> str:
    with suppress(InputError):
        return hashlib.sha256(pack(read_tree(folder))).hexdigest()
    return ""


def _lock_of(home: Path) -> Path:
    return home.with_suffix(".in-use")
