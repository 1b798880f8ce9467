"""This module reads a `.env` file, for the `pat` command and the Python client alike."""

import io
import json
import os
from pathlib import Path

import dotenv

MAX_BYTES = 1_000_000


class Unreadable(Exception):
    """The `.env` file can't be read. The message names the file and the remedy."""


def variables(path: Path) -> dict[str, str | None]:
    """Return what the file sets, which is nothing if it is absent, or raise Unreadable."""
    try:
        if not path.is_file():
            return {}
        if path.stat().st_size > MAX_BYTES:
            raise Unreadable(f"{path.absolute()} is over 1 MB. It should hold only settings.")
        raw = path.read_bytes()
        # A value may be a path, so bytes that are not text must reach the system unchanged.
        text = raw.decode(json.detect_encoding(raw), errors="surrogateescape")
        if "\0" in text:
            raise ValueError("a variable can't hold a null character")
    except PermissionError as error:
        if os.access(".", os.X_OK):  # `sudo -u` often leaves us in a folder that we can't enter
            raise Unreadable(f"Can't read {path.absolute()}: check who owns it.") from error
        return {}
    except ValueError as error:
        raise Unreadable(f"{path.absolute()} is not text. Save it as UTF-8.") from error
    return dotenv.dotenv_values(stream=io.StringIO(text, newline=None))
