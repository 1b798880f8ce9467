"""A WebSocket is opened only by a signed-in page of this very server."""

from collections.abc import Awaitable, Callable
from typing import Any

from channels.routing import URLRouter
from channels.security.websocket import WebsocketDenier
from channels.sessions import SessionMiddlewareStack
from django.conf import settings
from django.http.request import split_domain_port, validate_host
from django.urls import re_path

from teams.web.consumers import Watcher

Scope = dict[str, Any]
Channel = Callable[..., Awaitable[Any]]

_refuse = WebsocketDenier.as_asgi()
_watch = Watcher.as_asgi()
_routes = SessionMiddlewareStack(
    URLRouter(
        [
            re_path(r"^ws/", _watch),
            re_path(r"", _refuse),
        ]
    )
)


async def websocket_application(scope: Scope, receive: Channel, send: Channel) -> None:
    await (_routes if _from_own_page(scope) else _refuse)(scope, receive, send)


def _from_own_page(scope: Scope) -> bool:
    """Browsers send our cookie from any port of this host, so the host's name is not enough."""
    headers = {name: value.decode("latin-1").lower() for name, value in scope["headers"]}
    host = headers.get(b"host", "")
    scheme = "https" if scope.get("scheme") == "wss" else "http"
    known = validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)
    return known and headers.get(b"origin") == (settings.PAT_PUBLIC_URL or f"{scheme}://{host}")
