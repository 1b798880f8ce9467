"""This module finds the private Postgres's programs, sets it up, and writes its command line."""

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import psycopg
from psycopg.sql import SQL

from pat_web.config import Config, SetupError
from pat_web.local import sharing
from pat_web.local.supervisor import Program, tethered
from pat_web.shared_servers import SharedServers
from sandbox import conda

OLDEST_MAJOR = 14  # Django's minimum
DOWNLOADED_MAJOR = 18
ALARMING = re.compile(r"\b(PANIC|WARNING|FATAL):  (?!the database system|terminating connection)")
SHARED_CONNECTIONS = 1_000
SHARED_RULES = "local all all trust\nhost pat pat all scram-sha-256\n"


def cluster_dir(config: Config) -> Path:
    return config.data_dir / "postgres"


def recorded_major(config: Config) -> int | None:
    """Return the version that made the data, which is the only one that can read it."""
    record = cluster_dir(config) / "PG_VERSION"
    return int(record.read_text()) if record.exists() else None


def find_programs(config: Config, progress: Callable[[str], None]) -> Path:
    """Return the programs' folder of a Postgres that fits the data, from here or conda-forge."""
    recorded = recorded_major(config)
    for folder, major in _installed():
        if major == recorded or (recorded is None and major >= OLDEST_MAJOR):
            return folder
    spec = f"postgresql={recorded or DOWNLOADED_MAJOR}"
    return conda.install([spec], config.cache_dir, progress) / "bin"


def program(config: Config, programs: Path) -> Program:
    cluster = cluster_dir(config)
    settings = {
        "listen_addresses": "",
        "port": "5432",
        "unix_socket_directories": config.socket_dir,
        "unix_socket_permissions": "0700",
    }
    return Program(
        "postgres",
        [programs / "postgres", "-D", cluster, *(f"--{k}={v}" for k, v in settings.items())],
        alarming=ALARMING,
        stop_signal=signal.SIGINT,  # "fast": does not wait for clients to leave
        orphan_signal=signal.SIGINT,
        stop_seconds=60,
        refuses_root=True,
        environment={"LC_ALL": "C"},
    )


def prepare(config: Config, progress: Callable[[str], None]) -> Program:
    """Make the cluster if it is missing. The caller holds the data folder."""
    programs = find_programs(config, progress)
    server = program(config, programs)
    cluster = cluster_dir(config)
    if recorded_major(config) is None:
        progress("Creating the database")
        _create_cluster(server, programs, cluster)
    cluster.chmod(0o700)  # a restored copy may be wider, which Postgres refuses
    # After a reboot these may name the pid of some other process, which Postgres would yield to.
    (cluster / "postmaster.pid").unlink(missing_ok=True)
    for leftover in config.socket_dir.glob(".s.PGSQL.*"):
        leftover.unlink()
    shared = sharing.listening(config)
    return _on_the_network(config, server, shared) if shared else server


def set_password(config: Config, shared: SharedServers) -> None:
    """Let other machines in. Until it has a password, Postgres refuses them all."""
    with psycopg.connect(config.database_url, autocommit=True) as connection:
        password = shared.postgres_password.encode()
        hashed = connection.pgconn.encrypt_password(password, b"pat", b"scram-sha-256")
        connection.execute(SQL("ALTER ROLE pat PASSWORD {}").format(hashed.decode()))


def connection_error(url: str) -> str | None:
    """Return why the server does not answer, or None when it does."""
    try:
        psycopg.connect(url, connect_timeout=5).close()
    except psycopg.Error as error:
        return str(error).splitlines()[0]
    return None


def _on_the_network(config: Config, server: Program, shared: SharedServers) -> Program:
    rules = config.socket_dir / "pg_hba.conf"  # in place of the cluster's, which trusts loopback
    rules.write_text(SHARED_RULES)
    # Postgres names its socket after its port, and commands look for the usual name.
    (config.socket_dir / ".s.PGSQL.5432").symlink_to(f".s.PGSQL.{shared.postgres_port}")
    overruling = {
        "listen_addresses": shared.address,
        "port": shared.postgres_port,
        "hba_file": rules,
        "max_connections": SHARED_CONNECTIONS,
    }
    options = (f"--{name}={value}" for name, value in overruling.items())
    return replace(server, command=[*server.command, *options])


def _installed() -> Iterator[tuple[Path, int]]:
    on_path = shutil.which("postgres")
    # Debian and Red Hat keep the server's programs outside PATH.
    packaged = [*Path("/usr/lib/postgresql").glob("*/bin"), *Path("/usr").glob("pgsql-*/bin")]
    first = [Path(on_path).resolve().parent] if on_path else []
    for folder in first + sorted(packaged, reverse=True):
        if all(os.access(folder / name, os.X_OK) for name in ("postgres", "initdb")):
            answer = subprocess.run([folder / "postgres", "-V"], capture_output=True, text=True)
            if version := re.search(r"\(PostgreSQL\) (\d+)", answer.stdout):
                yield folder, int(version[1])


def _create_cluster(server: Program, programs: Path, cluster: Path) -> None:
    if cluster.exists() and any(cluster.iterdir()):
        raise SetupError(f"{cluster} has files but no PG_VERSION. Restore it, or move it away.")
    # The cluster is made aside and renamed, so that an interrupted start leaves no half of one.
    draft = cluster.with_name("postgres.new")
    shutil.rmtree(draft, ignore_errors=True)
    options = ["--username=pat", "--auth=trust", "--encoding=UTF8", f"--locale={_locale()}"]
    steps: list[tuple[list[str | Path], str]] = [
        ([programs / "initdb", "-D", draft, *options], ""),
        ([programs / "postgres", "--single", "-D", draft, "postgres"], "CREATE DATABASE pat\n"),
    ]
    for command, sql in steps:
        done = subprocess.run(
            tethered(replace(server, command=command)),
            input=sql,
            capture_output=True,
            errors="replace",
            cwd=cluster.parent,
            env={**os.environ, **server.environment},
        )
        if done.returncode != 0:
            raise SetupError(f"Could not create the database in {cluster}: {done.stderr.strip()}")
    draft.rename(cluster)


def _locale() -> str:
    """Return C.UTF-8 if it exists: under plain C, searches ignore case only in ASCII letters."""
    if not shutil.which("locale"):
        return "C"
    known = subprocess.run(["locale", "-a"], capture_output=True, errors="replace").stdout.split()
    return next((name for name in known if name.lower() in ("c.utf8", "c.utf-8")), "C")
