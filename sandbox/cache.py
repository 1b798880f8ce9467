"""The cache holds folders that are built once and then shared by every thread and process."""

import fcntl
import hashlib
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sandbox.protocol import SandboxError

COMPLETE = ".complete"


def fingerprint(*recipe: object) -> str:
    """Return a short folder name that changes whenever the recipe does."""
    return hashlib.sha256(json.dumps(recipe).encode()).hexdigest()[:12]


def build_once(folder: Path, build: Callable[[Path], None]) -> Path:
    """Have `build` fill the folder unless it already has. A half-built one is started afresh."""
    folder = folder.absolute()
    complete = folder / COMPLETE
    with writing(folder):
        if complete.exists():
            return folder
        folder.parent.mkdir(parents=True, exist_ok=True)
        # flock belongs to the open file, so it keeps out other threads as well as processes.
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                if folder.exists():
                    shutil.rmtree(folder)
                folder.mkdir()
                try:
                    build(folder)
                except Exception:
                    shutil.rmtree(folder, ignore_errors=True)
                    raise
                complete.touch()
    return folder


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Turn a failure to write this folder of the cache into a SandboxError with the remedy."""
    try:
        yield
    except OSError as error:
        raise SandboxError(
            f"Could not write {folder}: {error}. Set PAT_CACHE_DIR to a writable folder with room."
        ) from error
