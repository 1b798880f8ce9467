"""Some folders are dear to make for each command, so a worker keeps them for its next ones.

They lie in a folder that the worker has claimed. The claim is a lock, and ends with its holder, so
other workers can tell what a killed one left behind.
"""

import fcntl
import os
import re
import secrets
import threading
import weakref
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from sandbox.files import FOLDER, opened

MOST_SPARES = 64
_CLAIMED = re.compile(r"pat-[0-9a-f]{16}")

T = TypeVar("T")


class Claim:
    """A new folder in `parent`, which goes to `remove` when this object or its process ends."""

    def __init__(self, parent: Path, remove: Callable[[Path], None]) -> None:
        self._parent, self._remove = parent, remove
        self.sweep()
        self.folder, lock = _new_locked_folder(parent)
        weakref.finalize(self, _give_up, self.folder, lock, remove)

    def sweep(self) -> None:
        """Remove the folders beside this one whose holders have died."""
        for folder in self._parent.glob("pat-*"):
            if _CLAIMED.fullmatch(folder.name):
                with suppress(OSError), opened(folder, FOLDER) as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    self._remove(folder)


class Spares(Generic[T]):
    """These are things that no command is using. When there are too many, the oldest goes."""

    def __init__(self, discard: Callable[[T], None]) -> None:
        self._discard = discard
        self._kept: list[tuple[Hashable, T]] = []
        self._lock = threading.Lock()

    def take(self, kind: Hashable) -> T | None:
        with self._lock:
            for index in reversed(range(len(self._kept))):
                if self._kept[index][0] == kind:
                    return self._kept.pop(index)[1]
        return None

    def keep(self, kind: Hashable, spare: T) -> None:
        with self._lock:
            self._kept.append((kind, spare))
            if len(self._kept) <= MOST_SPARES:
                return
            _, oldest = self._kept.pop(0)
        self._discard(oldest)


def _new_locked_folder(parent: Path) -> tuple[Path, int]:
    while True:  # Another worker's sweep may take it before it is locked.
        folder = parent / f"pat-{secrets.token_hex(8)}"
        folder.mkdir(mode=0o700)
        with suppress(FileNotFoundError):
            lock = os.open(folder, FOLDER)
            fcntl.flock(lock, fcntl.LOCK_EX)
            if folder.exists():
                return folder, lock
            os.close(lock)


def _give_up(folder: Path, lock: int, remove: Callable[[Path], None]) -> None:
    with suppress(OSError):
        remove(folder)
    os.close(lock)
