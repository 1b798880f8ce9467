"""These functions tell this machine from the others of a deployment."""

import hashlib
import uuid
from functools import cache
from pathlib import Path

from django.conf import settings

from sandbox.cache import build_once


@cache
def home() -> str:
    """Return the name of the data folder that holds workspaces.

    It outlasts a container's host name.
    """

    def christen(folder: Path) -> None:
        (folder / "name").write_text(uuid.uuid4().hex)

    return (build_once(settings.PAT_DATA_DIR / "home", christen) / "name").read_text()


def workspaces_root() -> Path:
    return Path(settings.PAT_DATA_DIR) / "workspaces"


def home_of(agent_id: int) -> Path:
    """Return the folder of the agent's workspace, and of what its harness keeps beside that."""
    return workspaces_root() / str(agent_id)


def key_mark() -> str:
    return hashlib.sha256(f"key mark {settings.SECRET_KEY}".encode()).hexdigest()[:16]
