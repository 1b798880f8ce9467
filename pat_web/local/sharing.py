"""With PAT_SERVERS_HOST, the private servers also listen on that address, and ask for passwords."""

import errno
import ipaddress
import random
import secrets
import socket
from dataclasses import replace

from pat_web import shared_servers
from pat_web.config import Config, SettingError
from pat_web.shared_servers import SharedServers

# The kernel gives outgoing connections ports above these, so a kept one is seldom taken.
PORTS = range(20_000, 32_000)


def arrange(config: Config) -> None:
    """Store where the private servers are to listen. The caller holds the data folder."""
    known = shared_servers.read(config.data_dir)
    private = not (config.external_database_url and config.external_redis_url)
    address = _address_of(config.servers_host) if config.servers_host and private else ""
    if known:
        shared = replace(known, address=address)
    elif address:
        free = (port for port in random.sample(PORTS, 100) if _is_free(address, port))
        shared = SharedServers(
            address, next(free), next(free), secrets.token_hex(32), secrets.token_hex(32)
        )
    else:
        return
    for port in (shared.postgres_port, shared.redis_port) if address else ():
        if not _is_free(address, port):
            raise SettingError(
                f"Port {port} on {address} is in use. Free it, or delete "
                f"{config.data_dir / shared_servers.FILE} for new ports, and start new workers."
            )
    shared_servers.write(config.data_dir, shared)


def listening(config: Config) -> SharedServers | None:
    """Return where servers that start with these settings listen, besides their Unix sockets."""
    shared = shared_servers.read(config.data_dir)
    return shared if shared and shared.address and config.servers_host else None


def _address_of(host: str) -> str:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise SettingError(f"PAT_SERVERS_HOST is {host!r}, which has no address.") from error
    address = str(min(found, key=lambda each: each[0] != socket.AF_INET)[4][0])
    if ipaddress.ip_address(address).is_unspecified:
        raise SettingError(
            f"PAT_SERVERS_HOST is {host!r}, which means every network. "
            "Give the one name or address by which the workers know this machine."
        )
    return address


def _is_free(address: str, port: int) -> bool:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        socket.create_server((address, port), family=family).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            return False
        raise SettingError(
            f"Can't listen on {address}. Set PAT_SERVERS_HOST to a name or address of this machine."
        ) from error
    return True
