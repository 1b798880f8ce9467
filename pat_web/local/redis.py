"""The private Redis saves nothing, since Postgres is the only truth."""

import re
from collections.abc import Callable
from pathlib import Path

import redis

from pat_web.config import Config
from pat_web.local.supervisor import Program
from sandbox import conda

# Redis marks warnings with "#". Two don't apply: saving is off, and the socket is private.
ALARMING = re.compile(r" # (?!.*(overcommit|require authentication))")


def find_program(config: Config, progress: Callable[[str], None]) -> Path:
    return conda.find_program("redis-server", "redis-server", config.cache_dir, progress)


def prepare(config: Config, progress: Callable[[str], None]) -> Program:
    socket = config.socket_dir / "redis.sock"
    listen: list[str | Path] = ["--port", "0", "--unixsocket", socket, "--unixsocketperm", "700"]
    command = [find_program(config, progress), *listen, "--save", "", "--appendonly", "no"]
    return Program("redis", command, alarming=ALARMING)


def connection_error(url: str) -> str | None:
    """Return why the server does not answer, or None when it does."""
    try:
        with redis.Redis.from_url(url, socket_timeout=5, socket_connect_timeout=5) as client:
            client.ping()
    except (redis.RedisError, ValueError, TypeError) as error:
        return str(error)
    return None
