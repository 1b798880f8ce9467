"""A connection sends requests to the API, and sends them again where that can do no harm."""

import json
import os
import time
from collections.abc import Callable, Mapping
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any

from inputs.faults import Fault
from pat import keys
from pat.address import Address
from pat.errors import Refused, Unreachable

if TYPE_CHECKING:
    import httpx2

PATIENCE = 60.0  # seconds for which a lost server is tried again
FIRST_PAUSE = 0.25
LONGEST_PAUSE = 5.0
CONNECT_SECONDS = 10.0
ANSWER_SECONDS = 300.0


class _Lost(Exception):
    """A request got no answer from pat. If it was `sent`, it may have been carried out."""

    def __init__(self, message: str, *, sent: bool) -> None:
        super().__init__(message)
        self.sent = sent


class _StillPreparing(Exception):
    """An earlier request with the same key has not been answered yet."""


class Connection:
    def __init__(self, locate: Callable[[], Address]) -> None:
        import httpx2

        self._locate = locate
        address = locate()
        self.url = address.url
        self._http = httpx2.Client(trust_env=not address.direct)
        self._has_answered = False

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, query: Mapping[str, Any] | None = None) -> Any:
        return self._insist(lambda: self._send("GET", path, query=query), repeatable=True)

    def glance(self, path: str, seconds: float) -> Any:
        """Try once, for a caller that has its own way to deal with Unreachable."""
        try:
            return self._send("GET", path, seconds=seconds)
        except _Lost as lost:
            raise Unreachable(str(lost)) from None

    def post(
        self,
        path: str,
        body: object = None,
        *,
        repeatable: bool,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """A request is `repeatable` if carrying it out twice is the same as once."""
        content = None if body is None else encoded(body)
        return self._insist(
            lambda: self._send("POST", path, content=content, headers=headers), repeatable
        )

    def _insist(self, send: Callable[[], Any], repeatable: bool) -> Any:
        pause, lost_at, was_sent = FIRST_PAUSE, None, False
        while True:
            try:
                return send()
            except _StillPreparing:
                lost_at = None
            except _Lost as lost:
                if lost.sent and not repeatable:
                    doubt = "The request may have been carried out, so it was not sent again."
                    raise Unreachable(f"{lost} {doubt}") from None
                lost_at, was_sent = lost_at or time.monotonic(), was_sent or lost.sent
                # A server that was never reached is more likely a wrong address than a restart.
                if not (self._has_answered or was_sent) or time.monotonic() - lost_at >= PATIENCE:
                    raise Unreachable(str(lost)) from None
            time.sleep(pause)
            pause = min(pause * 2, LONGEST_PAUSE)

    def _send(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        content: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        seconds: float = ANSWER_SECONDS,
    ) -> Any:
        import httpx2

        try:
            address = self._locate()
        except Unreachable as error:
            raise _Lost(str(error), sent=False) from None
        self.url = address.url
        try:
            response = self._http.request(
                method,
                f"{address.url}/api{path}",
                params={name: value for name, value in (query or {}).items() if value is not None},
                content=content,
                headers={"Content-Type": "application/json", **address.headers, **(headers or {})},
                timeout=httpx2.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS)),
            )
        except httpx2.InvalidURL as error:
            raise Refused(f"The request can't be sent to {address.url}: {error}") from None
        except httpx2.RequestError as error:
            sent = not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            why = str(error).rstrip(".") or type(error).__name__
            raise _Lost(f"{address.url} does not answer: {why}.", sent=sent) from None
        if response.status_code == 401 and not self._is_current(address):
            raise _Lost(f"{address.url} has restarted.", sent=False)
        return self._read(response)

    def _is_current(self, address: Address) -> bool:
        try:
            return self._locate() == address
        except Unreachable:
            return False

    def _read(self, response: "httpx2.Response") -> Any:
        status = response.status_code
        try:
            answer = response.json()
        except ValueError:
            answer = None
        if isinstance(answer, dict) and (response.is_success or "detail" in answer):
            self._has_answered = True
            if response.is_success:
                return answer
            if status == 409 and keys.HEADER in response.request.headers:
                raise _StillPreparing
            faults = [Fault(each["field"], each["message"]) for each in answer.get("faults", [])]
            raise Refused(str(answer["detail"]), status, faults)
        if status >= 500:  # from a proxy whose server is down, or from pat without its database
            raise _Lost(f"{self.url} answers with HTTP {status}.", sent=True)
        moved = f" It points to {response.headers['Location']}." if response.next_request else ""
        raise Refused(
            f"{self.url} answers {response.request.url.path} with HTTP {status}, and not as pat's "
            f"API does. Check the URL, and that the server is as new as this client.{moved}",
            status,
        )


def encoded(body: object) -> bytes:
    """Write the body as JSON, or raise Refused."""
    try:
        return json.dumps(body, default=_in_json_terms, allow_nan=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise Refused(f"The settings can't be sent as JSON: {error}.") from None


def _in_json_terms(value: Any) -> object:
    """Take what notebooks and experiment files tend to hold, such as numbers from a data frame."""
    match value:
        case Mapping():
            return dict(value)
        case date():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case os.PathLike():
            return os.fspath(value)
        case object(tolist=plain):
            return plain()
    raise TypeError(f"they hold a {type(value).__name__}")
