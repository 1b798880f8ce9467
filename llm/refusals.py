"""This module reads the error with which a server refused a call, or broke it off."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from email.utils import parsedate_to_datetime

from llm.apis import Item, table
from llm.errors import ErrorKind, ModelError
from llm.providers import SPEAKERS, UNKNOWN
from llm.providers.complaint import Complaint
from llm.providers.provider import COMMON_COMPLAINTS, Provider
from llm.usage import usage_of

MAX_READ = 5_000  # characters
MAX_DEPTH = 10
MAX_RETRY_AFTER = 3_600.0

# Only these fields of an error are read. Others, such as `failed_generation`, hold an agent's text.
LABELS = {"type", "code", "status", *(name for each in SPEAKERS for name in each.error_labels)}
SENTENCES = ("message", "msg", "detail", "error", "raw")
PARTS = ("innererror", "metadata", "details", "violations")
STATUSES = {code: status for each in SPEAKERS for code, status in each.error_statuses.items()}

# After a complaint of these kinds, a message may go on to quote the text that it is about.
QUOTING = (ErrorKind.GENERATION, ErrorKind.POLICY)
ECHO = re.compile(r"""['"]input['"]: |input_value=""")  # in a validator's message, of the request
RETRY_DELAY = re.compile(r'"retryDelay": ?"([\d.]+)s"')

BY_STATUS = {
    401: ErrorKind.KEY,
    402: ErrorKind.QUOTA,
    403: ErrorKind.FORBIDDEN,
    404: ErrorKind.NOT_FOUND,
    405: ErrorKind.NOT_FOUND,
    408: ErrorKind.TIMEOUT,
    409: ErrorKind.SERVER,
    413: ErrorKind.OVERFLOW,
    429: ErrorKind.RATE_LIMIT,
    503: ErrorKind.OVERLOADED,
    529: ErrorKind.OVERLOADED,
}
# A gateway that gives up does not stop the model behind it from finishing, and billing.
GAVE_UP = (200, 408, 504, 520, 524)


def from_response(
    status: int, body: str, headers: Mapping[str, str], provider: Provider = UNKNOWN
) -> ModelError:
    """Build the ModelError for an error status, or for an error inside a reply with status 200."""
    reply = _object_in(body)
    error = table(reply.get("error")) or reply
    fields = list(_fields("error", reply or _plain(body)))
    labels = " ".join(f"{name}={value}" for name, value in fields if name in LABELS)
    said = ": ".join(value for name, value in fields if name in SENTENCES)
    meant = _status_in(error) if status == 200 else status
    own_words = ECHO.split(f"{labels[:MAX_READ]}\n{said[:MAX_READ]}")[0]
    complaint, window = _complaint(meant, own_words, provider)
    kind = complaint.kind if complaint else _kind_of(meant)
    usage = usage_of(reply.get("usage") or error.get("usage"))
    gave_up = status in GAVE_UP and kind in (ErrorKind.SERVER, ErrorKind.TIMEOUT)
    return ModelError(
        kind,
        # A validator's list names the fields at fault beside its sentences.
        f"HTTP {status}: {said if said and 'msg' not in dict(fields) else _plain(body)}",
        billed=gave_up or kind is ErrorKind.GENERATION or usage is not None,
        retry_after=_retry_after(headers, body[:MAX_READ]),
        window=window,
        usage=usage,
        received=len(body),
        remedy=complaint.remedy if complaint else "",
    )


def _complaint(status: int, text: str, provider: Provider) -> tuple[Complaint | None, int | None]:
    """Return the first complaint that fits, the provider's own first, and the window it names."""
    known = (*(c for each in (provider, *SPEAKERS) for c in each.complaints), *COMMON_COMPLAINTS)
    found = [(each, match) for each in known if (match := each.find(status, text))]
    end = min((match.end() for each, match in found if each.kind in QUOTING), default=len(text))
    found = [(each, match) for each, match in found if match.start() < end]
    if not found:
        return None, None
    first = found[0][0]
    sizes = (match.groupdict().get("window") for each, match in found if each.kind is first.kind)
    return first, next((int(size) for size in sizes if size), None)


def _kind_of(status: int) -> ErrorKind:
    if 300 <= status < 400:
        return ErrorKind.NOT_FOUND
    return BY_STATUS.get(status, ErrorKind.SERVER if status >= 500 else ErrorKind.REJECTED)


def _status_in(error: Item) -> int:
    """Return the status that an error would have had, if its reply had not begun with 200."""
    for name in ("status_code", "code", "status", "type"):
        value = str(error.get(name))
        if status := int(value) if re.fullmatch("[45][0-9][0-9]", value) else STATUSES.get(value):
            return status
    return 500


def _fields(name: str, value: object, depth: int = 0) -> Iterator[tuple[str, str]]:
    """Yield an error's labels and sentences, and those of any error that a gateway put in it."""
    if depth > MAX_DEPTH or not value:
        return
    if isinstance(value, str) and name in SENTENCES:
        value = _object_in(value) or value
    if isinstance(value, dict):
        for inner in (*sorted(LABELS), *SENTENCES, *PARTS):
            yield from _fields(inner, value.get(inner), depth + 1)
    elif isinstance(value, list):
        for item in value[:MAX_DEPTH]:
            yield from _fields(name, item, depth + 1)
    else:
        yield name, str(value)


def _object_in(text: str) -> Item:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return table(found[0] if isinstance(found, list) and found else found)  # Gemini sends a list.


def _plain(body: str) -> str:
    if title := re.search(r"<title>([^<]*)</title>", body[:MAX_READ], re.IGNORECASE):
        return f"a web page titled “{title[1].strip()}”"
    return re.sub(r"<[^<>]*>", " ", body[:MAX_READ]).strip() or "an empty reply"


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
