"""The private Redis saves nothing, since Postgres is the only truth."""

import re
from collections.abc import Callable
from pathlib import Path

import redis

from pat_web import shared_servers
from pat_web.config import Config
from pat_web.local import sharing
from pat_web.local.supervisor import Program
from pat_web.private_files import write_private
from sandbox import conda

# Redis marks warnings with "#". Two don't apply: saving is off, and the socket is private.
ALARMING = re.compile(r" # (?!.*(overcommit|require authentication))")
# Before version 7, these let whoever has the password write files and run code as this user.
WITHDRAWN = "".join(f'rename-command {name} ""\n' for name in ("CONFIG", "DEBUG", "MODULE"))


def find_program(config: Config, progress: Callable[[str], None]) -> Path:
    return conda.find_program("redis-server", "redis-server", config.cache_dir, progress)


def prepare(config: Config, progress: Callable[[str], None]) -> Program:
    socket = config.socket_dir / "redis.sock"
    command: list[str | Path] = [find_program(config, progress)]
    if known := shared_servers.read(config.data_dir):
        secret = config.socket_dir / "redis.conf"  # as anyone can read a command line
        write_private(secret, f"requirepass {known.redis_password}\n{WITHDRAWN}")
        command.append(secret)
    if shared := sharing.listening(config):
        command += ["--bind", shared.address, "--port", str(shared.redis_port)]
    else:
        command += ["--port", "0"]
    command += ["--unixsocket", socket, "--unixsocketperm", "700"]
    command += ["--save", "", "--appendonly", "no"]
    return Program("redis", command, alarming=ALARMING)


def connection_error(url: str) -> str | None:
    """Return why the server does not answer, or None when it does."""
    try:
        with redis.Redis.from_url(url, socket_timeout=5, socket_connect_timeout=5) as client:
            client.ping()
    except (redis.RedisError, ValueError, TypeError) as error:
        return str(error)
    return None
