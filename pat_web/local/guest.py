"""This module gives a command a database, or workers, for as long as it needs them.

The command joins the data folder's host as a guest, and starts a headless host if there is none.
Each guest holds a shared lock. A headless host runs until the last is released, so commands may
overlap in any order, and one that is killed leaves nothing behind.
"""

import fcntl
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

import psutil

from pat_web import config as configuration
from pat_web.config import Config, SettingError, SetupError
from pat_web.local import folder, host, postgres, redis, servers
from pat_web.local.folder import Record, Service
from pat_web.terminal import say
from sandbox.resources import try_lock

_visits: list[Service] = []  # that this process is in the midst of


@dataclass(frozen=True)
class Deployment:
    url: str | None
    # A private deployment is not `pat up`, and so ends with the last command that uses it.
    private: bool


def has_database() -> bool:
    """Tell whether a block of `database` or `deployment` is open. Leaving another would end it."""
    return bool(_visits)


@contextmanager
def database() -> Iterator[None]:
    """Inside the block Django is set up, its tables are current, and Redis answers."""
    config = configuration.load()
    if config.external_database_url and config.external_redis_url:
        servers.check_external(config)
        servers.set_up_django()
        servers.migrate(config)
        _visits.append(Service.DATABASE)
        try:
            yield
        finally:
            _visits.pop()
            servers.disconnect()
    else:
        with _visit(config, Service.DATABASE):
            yield


@contextmanager
def deployment() -> Iterator[Deployment]:
    """Do as `database` does, and also make sure that workers and the reconciler are running."""
    with _visit(configuration.load(), Service.WORKERS) as record:
        if not record.service.lasting:
            host.announce_unfinished()
        yield Deployment(record.url, private=not record.service.lasting)


@contextmanager
def _visit(config: Config, needed: Service) -> Iterator[Record]:
    servers.check_external(config)
    servers.set_up_django()
    with folder.open_lock(config, "guests") as seat:
        _visits.append(needed)
        try:
            yield _join(config, needed, seat)
        finally:
            _visits.pop()
            servers.disconnect()
            _leave(config, seat)


def _join(config: Config, needed: Service, seat: IO[str]) -> Record:
    started: subprocess.Popen[bytes] | None = None
    while True:
        fcntl.flock(seat, fcntl.LOCK_SH)  # waits while a headless host is stopping
        record = folder.current(config)
        if record is None:
            folder.require_no_host_elsewhere(config)
            if started and started.poll() not in (None, 0, os.EX_TEMPFAIL):
                log = (config.data_dir / "logs" / "headless.log").read_text(errors="replace")
                raise SetupError(log[-4000:].strip() or "The private server was killed.")
            if started is None or started.poll() is not None:
                started = _start_host(config, needed)
        elif record.addresses != folder.addresses(config):
            raise SettingError(
                f"pat is running in {config.data_dir} (pid {record.pid}) with another "
                "DATABASE_URL or REDIS_URL. Give this command the same ones."
            )
        elif record.service == Service.DATABASE and needed != Service.DATABASE:
            fcntl.flock(seat, fcntl.LOCK_UN)  # it has no workers: let it end with its own guests
        elif record.ready:
            return record
        time.sleep(0.05)


def _start_host(config: Config, service: Service) -> subprocess.Popen[bytes]:
    # The host may outlive this command, so it gets no share of our terminal or pipes.
    # Downloads therefore happen here, where their progress can be seen.
    config.make_cache_dir()
    if not config.external_database_url:
        postgres.find_programs(config, say)
    if not config.external_redis_url:
        redis.find_program(config, say)
    if service == Service.WORKERS:
        say("No `pat up` is running, so this command starts its own workers")
        host.prepare_sandbox(config)
    logs = config.data_dir / "logs"
    logs.mkdir(mode=0o700, exist_ok=True)
    with (logs / "headless.log").open("w") as log:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "pat_web.local.headless", service],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def _leave(config: Config, seat: IO[str]) -> None:
    """Leave the host. A headless host's last guest stops it, so nothing outlives the command."""
    if not try_lock(seat):
        return
    record = folder.current(config)
    if record is None or record.service.lasting:
        return
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(record.pid)
        process.send_signal(signal.SIGINT)  # a person is waiting, so its grace is the short one
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.02)
