"""This module takes pat's settings from a `.env` file, which may be meant for another program.

Libraries choose servers by variables such as PGHOSTADDR and CELERY_BROKER_URL. So only names that
begin with PAT_ reach the environment as they are.
"""

import io
import json
import os
from pathlib import Path

import dotenv

MAX_BYTES = 1_000_000
# Other programs use these names too, so in the file they need PAT_ in front.
COMMON_NAMES = ("DATABASE_URL", "REDIS_URL", "DOCKER_HOST", "FORWARDED_ALLOW_IPS")
# The file's other variables wait under this prefix, in case a model's `api_key_env` names one.
SET_ASIDE = "PAT_ENV_FILE_"


class Unreadable(Exception):
    """The `.env` file can't be read. The message names the file and the remedy."""


def apply(path: Path) -> None:
    """Add the file to the environment, which child processes inherit.

    A variable that is already set wins, except that a common name yields to its PAT_ form.
    """
    for name, value in _variables(path).items():
        if value is not None:
            os.environ.setdefault(name if name.startswith("PAT_") else SET_ASIDE + name, value)
    for name in COMMON_NAMES:
        if value := os.environ.get(f"PAT_{name}"):
            os.environ[name] = value


def passed_over() -> list[str]:
    """Return the common names that the file has without PAT_, and that nothing else sets."""
    return [
        name for name in COMMON_NAMES if SET_ASIDE + name in os.environ and name not in os.environ
    ]


def _variables(path: Path) -> dict[str, str | None]:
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
