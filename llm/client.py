"""The client makes one agent's model calls, on the process's event loop."""

import asyncio
import json
from concurrent.futures import Future
from contextlib import aclosing

import httpx2

from llm import amendments, refusals
from llm.apis import Item, objects
from llm.connection import Connection
from llm.errors import ErrorKind, ModelError
from llm.eventloop import shared_loop
from llm.model import ModelSpec
from llm.parameters import possible_secrets
from llm.streams import STREAMS
from llm.streams.pace import Pace
from llm.streams.reading import Body

MAX_REPLY_BYTES = 16_000_000
EVENT_BYTES = 1_000  # what a stream may add to that for each token of the output limit
MAX_AMENDMENTS = 12  # in one call, as the servers behind a router may ask for opposite things
CLOSING_SECONDS = 1  # for the end of the body after the last event, which keeps the connection
TIMEOUT_SLACK = 0.01  # the share by which a silence may outlast its limit


class Client:
    """A client learns what its server takes, and whether it streams, from the calls it makes."""

    def __init__(self, model: ModelSpec, key: str) -> None:
        self.connection = Connection(model, key)
        self._model = model
        self._amendments: list[amendments.Amendment] = []
        self._streams: bool | None = None  # unknown until the first reply
        self._first_wait = model.idle_timeout
        self._seeks_usage = True  # until a reply has had one, or neither kind of reply has
        self._unstreamed_for_usage = False

    def post(self, path: str, body: bytes, timeout: float) -> Future[Item]:
        """Start a request, and return a future for the reply's JSON object, put together.

        The future may raise ModelError, whose message shows no key or secret parameter.
        """
        return asyncio.run_coroutine_threadsafe(self._post(path, body, timeout), shared_loop())

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self.connection.close(), shared_loop())

    async def _post(self, path: str, body: bytes, timeout: float) -> Item:
        try:
            async with asyncio.timeout(timeout):
                return await self._negotiate(path, body)
        except TimeoutError:
            raise ModelError(ErrorKind.TIMEOUT, f"No reply in {timeout:g} s", billed=True) from None

    async def _negotiate(self, path: str, body: bytes) -> Item:
        """Send the request, and resend it amended if the server refuses a replaceable setting."""
        most = len(self._amendments) + MAX_AMENDMENTS
        while True:
            sent = amendments.amended(body, self._amendments)
            try:
                return await self._send(path, sent)
            except ModelError as error:
                amend = amendments.answer_to(error, sent)
                if not amend or len(self._amendments) == most:
                    raise
                self._amendments.append(amend)

    async def _send(self, path: str, request: bytes) -> Item:
        body, wait = Body(STREAMS[self._model.api]()), self._wait_for_start()
        try:
            async with (
                asyncio.timeout(wait) as silence,
                aclosing(await self.connection.post(path, request)) as response,
            ):
                if not response.is_success:
                    raise self._refusal(response, response.text)
                await self._receive(response, body, silence)
        except TimeoutError:
            if not (body.stream.whole or body.stream.over):
                raise self._silent(body, wait) from None
        except httpx2.HTTPError as error:
            if not (body.stream.whole or body.stream.over):
                raise self._broken(error) from None
        body.end()
        payload = self._streamed(response, body) if body.streamed else self._whole(response, body)
        if fault := payload.get("error") or _error_of_choice(payload):
            # Only these two are kept, so that the model's own words are never read as an error's.
            told = json.dumps({"error": fault, "usage": payload.get("usage")})
            refusal = self._refusal(response, told)
            if body.streamed and not refusal.kind.bad_reply:
                refusal.billed = body.stream.begun or refusal.usage is not None
            refusal.received = body.size
            raise refusal
        self._streams = body.streamed
        if self._seeks_usage:
            self._seek_usage(body, counted=bool(payload.get("usage")))
        return payload

    def _wait_for_start(self) -> float | None:
        """Return how long a reply may take to begin. An unstreamed one comes only at its end."""
        if self._streams is None:
            return self._first_wait
        return self._model.idle_timeout if self._streams else None

    async def _receive(
        self, response: httpx2.Response, body: Body, silence: asyncio.Timeout
    ) -> None:
        limit = MAX_REPLY_BYTES + EVENT_BYTES * self._model.output_limit
        pace = Pace()
        async for chunk in response.aiter_bytes():
            was_over, pause = body.stream.over, pace.heard()
            body.add(chunk)
            if body.size > (most := limit if body.streamed else MAX_REPLY_BYTES):
                message = f"The reply is longer than {most:,} bytes"
                raise ModelError(ErrorKind.MALFORMED, message, billed=True)
            if not body.stream.over:
                _put_off(silence, pause + self._model.idle_timeout)
                await pace.rest(pause)
            elif not was_over:
                _put_off(silence, CLOSING_SECONDS)

    def _streamed(self, response: httpx2.Response, body: Body) -> Item:
        if body.stream.error or (body.stream.whole and not body.garbled):
            return body.stream.payload()
        if body.text.startswith("{"):  # Some servers break off with an error that is no event.
            return {"error": self._whole(response, body).get("error") or "The stream broke off"}
        raise ModelError(
            ErrorKind.DROPPED, "The stream ended with the reply unfinished", billed=True
        )

    def _whole(self, response: httpx2.Response, body: Body) -> Item:
        try:
            payload = json.loads(body.text)
        except (ValueError, RecursionError):
            payload = None
        if not isinstance(payload, dict):
            message = self._refusal(response, body.text).message
            raise ModelError(ErrorKind.MALFORMED, f"Not a JSON reply ({message})", billed=True)
        return payload

    def _seek_usage(self, body: Body, *, counted: bool) -> None:
        """Give up streaming only if that gets the usage, which the bill needs."""
        if counted:
            self._seeks_usage = False
        elif self._unstreamed_for_usage:
            self._amendments.remove(amendments.stop_streaming)
            self._seeks_usage, self._streams = False, None
        elif body.stream.over:
            self._amendments.append(amendments.stop_streaming)
            self._unstreamed_for_usage, self._streams = True, False

    def _refusal(self, response: httpx2.Response, text: str) -> ModelError:
        key = self.connection.key
        masks = dict.fromkeys(possible_secrets(self._model.params), "[param]")
        masks |= {key: "[key]"} if key else {}
        for secret in sorted(masks, key=len, reverse=True):  # one may lie inside another
            for spelling in (secret, json.dumps(secret)[1:-1]):
                text = text.replace(spelling, masks[secret])
        status, provider = response.status_code, self._model.profile
        return refusals.from_response(status, text, response.headers, provider)

    def _silent(self, body: Body, waited_for_start: float | None) -> ModelError:
        if not body.size and self._streams is None:
            self._first_wait *= 2  # The server may be one that answers only when it has finished.
        seconds = self._model.idle_timeout if body.size else waited_for_start
        return ModelError(ErrorKind.TIMEOUT, f"Nothing came for {seconds:g} s", billed=True)

    def _broken(self, cause: httpx2.HTTPError) -> ModelError:
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            message = f"Could not connect to {self._model.base_url}: {str(cause) or 'no answer'}"
            return ModelError(ErrorKind.UNREACHABLE, message, billed=False)
        message = f"The connection broke before the reply was whole ({type(cause).__name__})"
        return ModelError(ErrorKind.DROPPED, message, billed=True)


def _put_off(timeout: asyncio.Timeout, seconds: float) -> None:
    """Let it expire in so many seconds or a little more, so that not every token sets a timer."""
    earliest = asyncio.get_running_loop().time() + seconds
    latest = earliest + seconds * TIMEOUT_SLACK
    if not earliest <= (timeout.when() or 0) <= latest:
        timeout.reschedule(latest)


def _error_of_choice(payload: Item) -> object:
    """Return the error with which a gateway ended a chat completion that had begun, if it did."""
    return next((choice.get("error") for choice in objects(payload.get("choices"))), None)
