"""A connection sends requests to one model's address through the SDK of its API."""

import socket
import ssl
from collections.abc import AsyncIterator
from functools import cache
from typing import TYPE_CHECKING, Any

import httpx2

from llm.apis import Api
from llm.model import ModelSpec
from llm.providers.anthropic import Anthropic

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic
    from openai import AsyncOpenAI

    Sdk = AsyncAnthropic | AsyncOpenAI

CONNECT_SECONDS = 10
MAX_REFUSAL_BYTES = 1_000_000
# A NAT forgets a connection that has been silent for about 350 seconds.
KEEPALIVE = (
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60),
    (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 30),
    (socket.IPPROTO_TCP, socket.TCP_KEEPCNT, 6),
)
# The SDKs add headers from the environment, which were meant for another address.
SENT_HEADERS = frozenset(
    {"host", "accept", "connection", "content-length", "user-agent", "anthropic-version"}
)
STAND_IN_KEY = "set for each request"


class Connection:
    """Each agent has its own, as a shared connection pool is too slow for 1,000 agents."""

    def __init__(self, model: ModelSpec, key: str) -> None:
        self.key = key
        self._model = model
        # Anthropic takes a bearer, but many proxies of its API read only its earlier header.
        self._needs_key_header = model.api is Api.MESSAGES and not Anthropic().serves(
            model.base_url
        )
        settings: dict[str, Any] = {
            "base_url": model.base_url,
            "api_key": STAND_IN_KEY,
            "max_retries": 0,
            "timeout": httpx2.Timeout(None, connect=CONNECT_SECONDS),
            "http_client": httpx2.AsyncClient(
                verify=_tls(),
                follow_redirects=False,
                event_hooks={"request": [self._prepare], "response": [_bound_refusal]},
            ),
        }
        self._sdk, self._sdk_error = _open_sdk(model.api, settings)

    async def post(self, path: str, body: bytes) -> httpx2.Response:
        """Return the response, whatever its status, or raise HTTPError. The caller closes it."""
        try:
            return await self._sdk.post(path, content=body, cast_to=httpx2.Response, stream=True)
        except self._sdk_error as error:
            refusal: httpx2.Response | None = getattr(error, "response", None)
            if refusal is not None:
                return refusal
            cause = error.__cause__
            raise (
                cause if isinstance(cause, httpx2.HTTPError) else httpx2.HTTPError(str(error))
            ) from None

    async def close(self) -> None:
        await self._sdk.close()

    async def _prepare(self, request: httpx2.Request) -> None:
        for name in set(request.headers) - SENT_HEADERS:
            del request.headers[name]
        request.headers["content-type"] = "application/json"
        request.headers["accept-encoding"] = "identity"  # so that the bound is on the real size
        request.headers.update(self._model.profile.headers(self._model.api))
        if self.key:
            request.headers["authorization"] = f"Bearer {self.key}"
        if self.key and self._needs_key_header:
            request.headers["x-api-key"] = self.key
        request.extensions["trace"] = _keep_alive


def _open_sdk(api: Api, settings: dict[str, Any]) -> tuple["Sdk", type[Exception]]:
    """Return the API's SDK and its errors' class. Each takes 20 to 60 MB, so it is loaded late."""
    if api is Api.MESSAGES:
        import anthropic

        return anthropic.AsyncAnthropic(**settings, open_telemetry=False), anthropic.APIError
    import openai

    return openai.AsyncOpenAI(**settings), openai.APIError


class _Beginning(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            yield chunk
            size += len(chunk)
            if size > MAX_REFUSAL_BYTES:
                return

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _bound_refusal(response: httpx2.Response) -> None:
    """Cut the body of a refusal short, as the SDKs read all of it."""
    if not response.is_success:
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Beginning(response.stream)


async def _keep_alive(event: str, details: dict[str, Any]) -> None:
    """Turn on TCP keepalive for a new connection. A transport's own option would bypass proxies."""
    if event.endswith("connect_tcp.complete"):
        connected = details["return_value"].get_extra_info("socket")
        for option in KEEPALIVE:
            connected.setsockopt(*option)


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
