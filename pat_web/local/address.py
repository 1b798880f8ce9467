"""This module opens the web server's socket, and says which names the server answers to."""

import errno
import http.client
import socket
from contextlib import closing
from urllib.parse import urlsplit

from pat_web.config import SettingError

LOOPBACK_OF_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def listen(host: str, port: int) -> socket.socket:
    """Open the socket. The host keeps it, so a restarted web server loses no visitor."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        if not host:
            raise OSError("it is empty")
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise SettingError(
                f"Port {port} on {host} is in use. Free it, or choose another with --port."
            ) from error
        raise SettingError(
            f"Can't listen on {host!r}, port {port}: {error}. Check --host and --port."
        ) from error


def url(host: str, port: int) -> str:
    return f"http://{_bracketed(LOOPBACK_OF_WILDCARD.get(host, host))}:{port}"


def allowed_host(host: str) -> str:
    """Return the name to allow, or "*" for a server on every interface, whose names are unknown."""
    return "*" if host in LOOPBACK_OF_WILDCARD else _bracketed(host)


def is_healthy(site: str) -> bool:
    try:
        with closing(http.client.HTTPConnection(urlsplit(site).netloc, timeout=2)) as connection:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
