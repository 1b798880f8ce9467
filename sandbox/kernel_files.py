"""These use /proc and /sys for each command, at a fraction of the cost of pathlib's calls."""

import os
from pathlib import Path


def read(path: str) -> bytes:
    """Return what a short file holds."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, 4096)
    finally:
        os.close(descriptor)


def write(path: str, value: int | str) -> None:
    """Write to a file that exists."""
    descriptor = os.open(path, os.O_WRONLY)
    try:
        os.write(descriptor, str(value).encode())
    finally:
        os.close(descriptor)


def resolved(path: Path) -> str:
    """Return what `path.resolve()` does, with the kernel following all the links in one call."""
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return os.path.realpath(path)
    try:
        return os.readlink(f"/proc/self/fd/{descriptor}")  # noqa: PTH115
    finally:
        os.close(descriptor)
