"""Locks say who holds a data folder, and `server.json` records what runs in it.

The locks are the kernel's, so none is ever left stale by a crash.
"""

import fcntl
import hashlib
import json
import os
import secrets
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import IO

import psutil

from pat_web.config import Config, SettingError
from sandbox.resources import try_lock

PATIENCE = 60
LOCAL_TOKEN = "local_token.json"


class Service(StrEnum):
    """A service says which processes a host runs. Its value is stored in `server.json`."""

    DATABASE = "database"  # Postgres and Redis
    WORKERS = "workers"  # those, the workers and the reconciler
    SITE = "site"  # those and the web server: `pat up`
    JOINED = "member"  # workers for servers that are elsewhere: `pat worker`

    @property
    def lasting(self) -> bool:
        """Return whether a person started the host, so that it goes on when its guests leave."""
        return self in (Service.SITE, Service.JOINED)


@dataclass(frozen=True)
class Record:
    pid: int
    service: Service
    addresses: str
    url: str | None = None
    ready: bool = False
    children: dict[str, int] = field(default_factory=dict)
    machine: str = field(default_factory=socket.gethostname)


class FolderInUse(SettingError):
    pass


def addresses(config: Config) -> str:
    """Hash the servers' addresses, so that processes can compare them with no password stored."""
    return hashlib.sha256(f"{config.database_url} {config.redis_url}".encode()).hexdigest()


def open_lock(config: Config, name: str) -> IO[str]:
    config.make_data_dir()
    locks = config.data_dir / "locks"
    locks.mkdir(exist_ok=True)
    return (locks / name).open("a+")


def current(config: Config) -> Record | None:
    """Return the record of the folder's living host, if it has one on this machine."""
    record = _held_by(config)
    return record if record and psutil.pid_exists(record.pid) else None


def require_no_host_elsewhere(config: Config) -> None:
    """Raise FolderInUse if another machine holds the folder, as another login node may."""
    record = _held_by(config)
    if record and record.machine != socket.gethostname() and not psutil.pid_exists(record.pid):
        raise FolderInUse(
            f"The data folder {config.data_dir} is in use by pat on {record.machine}. "
            "Run this command there, or set PAT_DATA_DIR to another folder."
        )


def _held_by(config: Config) -> Record | None:
    with open_lock(config, "host") as lock:
        if try_lock(lock, fcntl.LOCK_SH):
            return None
    try:
        fields = json.loads(_record_path(config).read_text())
        return Record(**fields | {"service": Service(fields["service"])})
    except (FileNotFoundError, ValueError):
        return None


def write(config: Config, record: Record) -> None:
    draft = _record_path(config).with_suffix(".new")
    draft.write_text(json.dumps(asdict(record), indent=2))
    draft.replace(_record_path(config))


@contextmanager
def hold(config: Config, service: Service) -> Iterator[int]:
    """Become the folder's host, or raise FolderInUse. Yield a lock for children to inherit."""
    with open_lock(config, "host") as host, open_lock(config, "children") as children:
        deadline = time.monotonic() + PATIENCE
        while not try_lock(host):
            require_no_host_elsewhere(config)
            other = current(config)
            # A host that runs only the database serves a short command, and will soon be gone.
            lasting = other and (other.service != Service.DATABASE or service != Service.SITE)
            if lasting or time.monotonic() > deadline:
                raise FolderInUse(_in_use(config, other))
            time.sleep(0.05)
        try:
            write(config, Record(os.getpid(), service, addresses(config)))
            while not try_lock(children):  # those of a host that was killed are still ending
                if time.monotonic() > deadline:
                    raise FolderInUse(
                        f"Processes of an earlier start still use {config.data_dir}. "
                        f"`fuser -v {children.name}` lists them: end them, and try again."
                    )
                time.sleep(0.05)
            yield children.fileno()
        finally:
            _record_path(config).unlink(missing_ok=True)


@contextmanager
def local_token(config: Config, url: str) -> Iterator[None]:
    """Let the Python client act as the local owner, as `pat` does, while this process has `url`.

    The client believes the file only while it is locked, so one that a crash has left can't lead
    it to a port that someone else has taken since.
    """
    token = f"pat_local_{secrets.token_urlsafe(32)}"
    path = config.data_dir / LOCAL_TOKEN
    with tempfile.NamedTemporaryFile("w", dir=config.data_dir, delete=False) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        where = {"url": url, "public_url": config.public_url, "machine": socket.gethostname()}
        json.dump(where | {"token": token}, file)
        file.flush()
        Path(file.name).replace(path)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def _in_use(config: Config, other: Record | None) -> str:
    who = "another process"
    if other:
        command = {Service.SITE: "pat up", Service.JOINED: "pat worker"}.get(
            other.service, "a pat command"
        )
        who = f"{command} (pid {other.pid}{f', {other.url}' if other.url else ''})"
    return (
        f"The data folder {config.data_dir} is in use by {who}. "
        "Stop that first, or set PAT_DATA_DIR to another folder."
    )


def _record_path(config: Config) -> Path:
    return config.data_dir / "server.json"
