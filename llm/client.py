"""The client sends HTTP requests to one model's address, on the process's event loop."""

import asyncio
import json
import ssl
from collections.abc import AsyncIterator
from concurrent.futures import Future
from functools import cache
from typing import Any

import httpx2
import openai

from llm import amendments, errors
from llm.errors import ErrorKind, ModelError
from llm.eventloop import shared_loop
from llm.model import ModelSpec
from llm.parameters import possible_secrets

CONNECT_SECONDS = 10
MAX_REPLY_BYTES = 16_000_000
# The openai package adds headers from the environment, which were meant for another address.
SENT_HEADERS = frozenset(
    {
        "host",
        "accept",
        "connection",
        "content-length",
        "content-type",
        "user-agent",
    }
)


class Client:
    """Each agent has its own client, as a shared connection pool is too slow for 1,000 agents."""

    def __init__(self, model: ModelSpec, key: str) -> None:
        self.base_url = model.base_url
        self.key = key
        self._secrets = possible_secrets(model.params)
        self._amendments: list[amendments.Amendment] = []
        self._openai = openai.AsyncOpenAI(
            base_url=model.base_url,
            api_key="set for each request",
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            http_client=httpx2.AsyncClient(
                verify=_tls(),
                follow_redirects=False,
                event_hooks={"request": [self._sign], "response": [_bound]},
            ),
        )

    def post(self, path: str, body: bytes, timeout: float) -> Future[dict[str, Any]]:
        """Start a request, and return a future for the reply's JSON object.

        The future may raise ModelError, whose message shows no key or secret parameter.
        """
        return asyncio.run_coroutine_threadsafe(self._post(path, body, timeout), shared_loop())

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._openai.close(), shared_loop())

    async def _sign(self, request: httpx2.Request) -> None:
        for name in set(request.headers) - SENT_HEADERS:
            del request.headers[name]
        request.headers["content-type"] = "application/json"
        request.headers["accept-encoding"] = "identity"  # so that the bound is on the real size
        if self.key:
            request.headers["authorization"] = f"Bearer {self.key}"

    async def _post(self, path: str, body: bytes, timeout: float) -> dict[str, Any]:
        try:
            async with asyncio.timeout(timeout):
                return await self._negotiate(path, body)
        except TimeoutError:
            raise ModelError(ErrorKind.TIMEOUT, f"No reply in {timeout:g} s", billed=True) from None

    async def _negotiate(self, path: str, body: bytes) -> dict[str, Any]:
        """Send the request, and resend it amended if the server refuses a replaceable setting."""
        while True:
            sent = amendments.amended(body, self._amendments)
            try:
                return await self._send(path, sent)
            except ModelError as error:
                free_refusal = error.kind == ErrorKind.REJECTED and not error.billed
                if not free_refusal or not (amend := amendments.answer_to(error.message, sent)):
                    raise
                self._amendments.append(amend)

    async def _send(self, path: str, body: bytes) -> dict[str, Any]:
        try:
            response = await self._openai.post(path, content=body, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            raise self._refusal(error.response) from None
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            raise self._broken(error.__cause__ or error) from None
        try:
            payload = response.json()
        except (ValueError, RecursionError):
            payload = None
        if not isinstance(payload, dict):
            message = self._refusal(response).message
            raise ModelError(ErrorKind.MALFORMED, f"Not a JSON reply ({message})", billed=True)
        if payload.get("error"):
            raise self._refusal(response)
        return payload

    def _refusal(self, response: httpx2.Response) -> ModelError:
        text = response.text
        masks = dict.fromkeys(self._secrets, "[param]") | ({self.key: "[key]"} if self.key else {})
        for secret in sorted(masks, key=len, reverse=True):  # one may lie inside another
            for spelling in (secret, json.dumps(secret)[1:-1]):
                text = text.replace(spelling, masks[secret])
        return errors.from_response(response.status_code, text, response.headers)

    def _broken(self, cause: BaseException) -> ModelError:
        if isinstance(cause, ModelError):
            return cause
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            message = f"Could not connect to {self.base_url}: {str(cause) or 'no answer'}"
            return ModelError(ErrorKind.UNREACHABLE, message, billed=False)
        message = f"The connection broke before the reply was whole ({type(cause).__name__})"
        return ModelError(ErrorKind.DROPPED, message, billed=True)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > MAX_REPLY_BYTES:
                message = f"The reply is longer than {MAX_REPLY_BYTES:,} bytes"
                raise ModelError(ErrorKind.MALFORMED, message, billed=True)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _bound(response: httpx2.Response) -> None:
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Bounded(response.stream)


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
