"""This module gets Postgres and Redis answering, and Django ready to use them."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import django
import psycopg
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from pat_web.config import Config, SettingError, SetupError
from pat_web.local import installation, postgres, redis, sharing
from pat_web.local.supervisor import Program, Supervisor, tethered
from pat_web.postgres import database_settings
from pat_web.startup import importing
from pat_web.terminal import say

MIGRATION_LOCK = int.from_bytes(b"pat-migr")


@contextmanager
def running(config: Config, held_fds: tuple[int, ...] = ()) -> Iterator[Supervisor]:
    """Both servers answer inside the block. The caller holds the data folder."""
    check_external(config)
    config.make_cache_dir()
    config.socket_dir.mkdir(mode=0o700, exist_ok=True)
    config.socket_dir.chmod(0o700)
    try:
        with Supervisor(config.data_dir / "logs", held_fds) as supervisor:
            if not config.external_database_url:
                supervisor.start(postgres.prepare(config, say))
            if not config.external_redis_url:
                supervisor.start(redis.prepare(config, say))
            supervisor.wait_until(
                lambda: not postgres.connection_error(config.database_url), "Postgres"
            )
            supervisor.wait_until(lambda: not redis.connection_error(config.redis_url), "Redis")
            if not config.external_database_url and (shared := sharing.listening(config)):
                postgres.set_password(config, shared)
            yield supervisor
    finally:
        shutil.rmtree(config.socket_dir, ignore_errors=True)


def check_external(config: Config) -> None:
    """Raise SettingError if a server that the user named does not answer."""
    database_settings(config.database_url)  # refuses a malformed address without repeating it
    for name, url, connection_error in (
        ("DATABASE_URL", config.external_database_url, postgres.connection_error),
        ("REDIS_URL", config.external_redis_url, redis.connection_error),
    ):
        if url and (reason := connection_error(url)):
            raise SettingError(
                f"Can't use the server in {name}: {reason.rstrip('.')}. "
                f"Start it, correct {name}, or unset it to use a private server."
            )


def set_up_django() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "pat_web.settings"
    with importing():
        django.setup()


def migrate(config: Config) -> None:
    """Check whose database it is, and apply what is missing. Machines that share it take turns."""
    with psycopg.connect(config.database_url, autocommit=True) as turn:
        turn.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        try:
            installation.claim(config)
            executor = MigrationExecutor(connection)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                say("Updating the database's tables")
                _apply_migrations()
        except DatabaseError as error:
            raise SetupError(f"Could not update the database's tables: {error}") from error
        finally:
            connection.close()


def _apply_migrations() -> None:
    """Migrate in another process, as this one would keep the 30 MB that it takes."""
    command = [sys.executable, "-P", "-m", "pat_web.local.migrating"]
    done = subprocess.run(
        tethered(Program("migrate", command, alarming=re.compile(""))),
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        errors="replace",
        start_new_session=True,  # Ctrl-C reaches this process, which ends the other
    )
    if done.returncode != 0:
        cause = done.stderr.strip() or f"it ended with status {done.returncode}"
        raise SetupError(f"Could not update the database's tables: {cause}")


def disconnect() -> None:
    """Close Django's pool, which would otherwise keep calling a server that has stopped."""
    connection.close()
    connection.close_pool()  # type: ignore[attr-defined]
