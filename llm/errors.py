"""This module sorts the errors of model calls into kinds, by what can be done about them."""

import json
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import StrEnum

from inputs.text import storable_text
from llm.usage import Usage

MAX_MESSAGE = 500
MAX_RETRY_AFTER = 3_600.0

OVERFLOW = re.compile(
    r"context[ _](length|size|window)|max_tokens must be at least 1|prompt is too long"
    r"|input token count.*exceeds|maximum (model|prompt) length",
    re.IGNORECASE,
)
WINDOW = re.compile(
    r'(?:"n_ctx": ?|maximum (?:context|prompt|model) length (?:is|of) |context size \('
    r"|context length is only |tokens allowed \(?|configured limit of |tokens > )(\d{3,9})\b",
    re.IGNORECASE,
)
NO_QUOTA = re.compile(
    r"insufficient[ _](quota|balance|credits)|billing_hard_limit|key limit exceeded"
    r'|credit balance is too low|"quotaId": ?"[^"]*PerDay',
    re.IGNORECASE,
)
MODERATED = re.compile(r"flagged_input|requires moderation|invalid_prompt", re.IGNORECASE)
NO_TOOLS = re.compile(
    r"enable-auto-tool-choice|requires --jinja|does not support tools|that support tool use"
)
NEEDS_RESPONSES = re.compile(r"(use|in|the) /?v1/responses|use the Responses API", re.IGNORECASE)
RETRY_DELAY = re.compile(r'"retryDelay": ?"([\d.]+)s"')
HAS_USAGE = re.compile(r'"(prompt|input)_tokens": ?[1-9]')
BAD_KEY = re.compile(r"API_KEY_INVALID|valid API key|API key (not valid|expired)", re.IGNORECASE)


class ErrorKind(StrEnum):
    UNREACHABLE = "unreachable"
    DROPPED = "dropped"
    TIMEOUT = "timeout"
    RATE_LIMIT = "rate_limit"
    SERVER = "server_error"
    MALFORMED = "malformed_reply"
    EMPTY = "empty_reply"
    GENERATION = "bad_generation"
    POLICY = "policy"
    KEY = "key"
    QUOTA = "quota"
    NOT_FOUND = "not_found"
    OVERFLOW = "context_overflow"
    REJECTED = "rejected"

    @property
    def transient(self) -> bool:
        """Return whether the same request may succeed in a moment, with nobody stepping in."""
        return self not in (
            ErrorKind.POLICY,
            ErrorKind.KEY,
            ErrorKind.QUOTA,
            ErrorKind.NOT_FOUND,
            ErrorKind.OVERFLOW,
            ErrorKind.REJECTED,
        )


REMEDIES = {
    ErrorKind.UNREACHABLE: "Check the address, and that the server is running.",
    ErrorKind.TIMEOUT: "If the model is just slow, raise its timeout and idle_timeout.",
    ErrorKind.KEY: "Check the key.",
    ErrorKind.QUOTA: "Add credit or raise the limit with the provider.",
    ErrorKind.NOT_FOUND: "Check the model's name, and the address, which usually ends in /v1.",
    ErrorKind.OVERFLOW: "Check context_window and max_output_tokens.",
    ErrorKind.MALFORMED: ("Check that the address serves the chosen api; it usually ends in /v1."),
}


class ModelError(Exception):
    """A model call failed. `billed` is true if the provider may have charged for it.

    `window` is the server's real context size in tokens, if the server stated it on an overflow.
    `usage` is what the provider counted for the call, if it said.
    """

    def __init__(
        self,
        kind: ErrorKind,
        message: str,
        *,
        billed: bool,
        retry_after: float = 0,
        window: int | None = None,
        usage: Usage | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = storable_text(" ".join(message[:MAX_MESSAGE].split()))
        self.billed = billed
        self.retry_after = retry_after
        self.window = window
        self.usage = usage

    def __str__(self) -> str:
        return f"{self.message.rstrip('.')}. {self._remedy()}".strip()

    def _remedy(self) -> str:
        if NO_TOOLS.search(self.message):
            return 'Turn on the server\'s tool calling, or set tool_calls = "json".'
        if NEEDS_RESPONSES.search(self.message):
            return 'Set api = "responses".'
        return REMEDIES.get(self.kind, "")


def from_response(status: int, body: str, headers: Mapping[str, str]) -> ModelError:
    """Build the ModelError for an error status, or for an error inside a reply with status 200."""
    error = _error_in(body)
    code = error.get("code")
    inner = code if isinstance(code, int) and 400 <= code < 600 else 500
    if code == "rate_limit_exceeded":
        inner = 429
    kind = _kind(inner if status == 200 else status, body[:5_000])
    # A gateway that gives up does not stop the model behind it from finishing, and billing.
    billed = status in (200, 408, 504, 520, 524) and kind in (ErrorKind.SERVER, ErrorKind.TIMEOUT)
    billed = billed or ('"usage"' in body and HAS_USAGE.search(body) is not None)
    message = f"HTTP {status}: {error.get('message') or _plain(body)}"
    stated = WINDOW.search(body[:5_000]) if kind == ErrorKind.OVERFLOW else None
    window = int(stated[1]) if stated else None
    return ModelError(
        kind, message, billed=billed, retry_after=_retry_after(headers, body[:5_000]), window=window
    )


def _kind(status: int, body: str) -> ErrorKind:
    # A moderation error quotes the input, so it comes before any search for other words.
    if MODERATED.search(body) or NO_TOOLS.search(body) or NEEDS_RESPONSES.search(body):
        return ErrorKind.REJECTED
    if status == 402 or NO_QUOTA.search(body):
        return ErrorKind.QUOTA
    if status == 429:  # A request that alone is above the limit for a minute has to shrink.
        return ErrorKind.OVERFLOW if "Request too large" in body else ErrorKind.RATE_LIMIT
    if status == 413 or OVERFLOW.search(body):
        return ErrorKind.OVERFLOW
    if status in (401, 403) or BAD_KEY.search(body):
        return ErrorKind.KEY
    if status in (404, 405) or 300 <= status < 400:
        return ErrorKind.NOT_FOUND
    if status == 408:
        return ErrorKind.TIMEOUT
    return ErrorKind.SERVER if status >= 500 or status == 409 else ErrorKind.REJECTED


def _error_in(body: str) -> dict[str, object]:
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    if isinstance(found, list) and found:  # Gemini wraps its error in a list.
        found = found[0]
    if isinstance(found, dict):
        found = found.get("error") or found
    return found if isinstance(found, dict) else {"message": found}


def _plain(body: str) -> str:
    if title := re.search(r"<title>([^<]*)</title>", body[:5_000], re.IGNORECASE):
        return f"a web page titled “{title[1].strip()}”"
    return re.sub(r"<[^<>]*>", " ", body[:5_000]).strip() or "an empty reply"


def _retry_after(headers: Mapping[str, str], body: str) -> float:
    in_body = RETRY_DELAY.search(body)
    seconds = (
        _number(headers.get("retry-after-ms", "")) / 1000
        or _number(headers.get("retry-after", ""))
        or _seconds_until(headers.get("retry-after", ""))
        or _number(in_body[1] if in_body else "")
    )
    return min(seconds, MAX_RETRY_AFTER)


def _number(text: str) -> float:
    try:
        return float(text) if float(text) > 0 else 0
    except ValueError:
        return 0


def _seconds_until(date: str) -> float:
    try:
        return max(parsedate_to_datetime(date).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return 0
