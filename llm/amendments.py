"""An amendment replaces a request's setting that a server has refused.

An address does not tell which server is behind it, so each client learns from its first refusal.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence

from llm.apis import Item
from llm.errors import ErrorKind, ModelError

Amendment = Callable[[Item], None]


def _rename_output_limit(request: Item) -> None:
    if "max_tokens" in request:
        request["max_completion_tokens"] = request.pop("max_tokens")


def _format_of(request: Item) -> Item:
    holder = request.get("text") or request.get("output_config")
    found = request.get("response_format") or (isinstance(holder, dict) and holder.get("format"))
    return found if isinstance(found, dict) else {}


def _ask_for_any_json(request: Item) -> None:
    form = _format_of(request)
    if form.get("type") == "json_schema" and "output_config" not in request:
        form.clear()
        form["type"] = "json_object"


def _ask_for_text(request: Item) -> None:
    if _format_of(request) and not request.pop("response_format", None):
        del (request.get("text") or request["output_config"])["format"]


def stop_streaming(request: Item) -> None:
    request.pop("stream", None)
    request.pop("stream_options", None)


def _drop(name: str) -> Amendment:
    def drop(request: Item) -> None:
        request.pop(name, None)

    return drop


def _blocks(request: Item) -> Iterator[list[Item]]:
    """Yield the list of blocks of each message that has one."""
    contents = (message.get("content") for message in request.get("messages", []))
    return (content for content in contents if isinstance(content, list))


def _drop_breakpoints(request: Item) -> None:
    request.pop("cache_control", None)
    for blocks in _blocks(request):
        for block in blocks:
            block.pop("cache_control", None)


def _lower_output_limit(most: int) -> Amendment:
    def lower(request: Item) -> None:
        for name in ("max_tokens", "max_completion_tokens", "max_output_tokens"):
            if name in request:
                request[name] = min(request[name], most)

    return lower


def _drop_thinking_so_far(refused: Item) -> Amendment:
    """Leave out the thinking that the refused request held, and keep what the model thinks next."""
    signed = (b.get("signature") or b.get("data") for blocks in _blocks(refused) for b in blocks)
    stale = set(filter(None, signed))

    def drop(request: Item) -> None:
        for blocks in _blocks(request):
            blocks[:] = [b for b in blocks if (b.get("signature") or b.get("data")) not in stale]

    return drop


FORMAT = (
    r"response_format|(text|output_config)\.format|json[_ ](schema|object|mode)|structured output"
)
NO_STREAM = r"\bstream(ing)?\b"
# A server's fault, or a refused key, is put down to streaming only in words like these.
SAYS_NO = (
    r"not (be )?(support|allow|permit|implement|available|enabled)|unsupported|cannot use|verif"
)
BY_COMPLAINT: list[tuple[str, Amendment]] = [
    (r"use .?max_completion_tokens", _rename_output_limit),
    (r"encrypted content is not supported", _drop("include")),
    (r"stream_options|include_usage", _drop("stream_options")),
    (r"prompt_cache_key", _drop("prompt_cache_key")),
    (r"cache_control", _drop_breakpoints),
    (FORMAT, _ask_for_any_json),
    (FORMAT, _ask_for_text),
    (NO_STREAM, stop_streaming),
]
OUTPUT_LIMIT = re.compile(
    r"supports at most (\d+) completion tokens|max_tokens: \d+ > (\d+)"
    r"|valid range of max_tokens is \[1, (\d+)"
    r"|max_(?:completion_|output_)?tokens.? must be less than or equal to .?(\d+)",
    re.IGNORECASE,
)
STALE_THINKING = re.compile(r"signature.{0,40}thinking|thinking.{0,80}(signature|bound to)", re.I)


def amended(body: bytes, amendments: Sequence[Amendment]) -> bytes:
    if not amendments:
        return body
    request = json.loads(body)
    for amend in amendments:
        amend(request)
    return json.dumps(request).encode()


def answer_to(error: ModelError, sent: bytes) -> Amendment | None:
    """Return an amendment that meets the server's complaint and changes the request, if any."""
    for amend in _candidates(error, sent):
        request = json.loads(sent)
        amend(request)
        if request != json.loads(sent):
            return amend
    return None


def _candidates(error: ModelError, sent: bytes) -> Iterator[Amendment]:
    def says(pattern: str) -> bool:
        return re.search(pattern, error.message, re.IGNORECASE) is not None

    if error.billed or error.kind is ErrorKind.POLICY:
        return
    if limit := OUTPUT_LIMIT.search(error.message):
        yield _lower_output_limit(max(int(limit[limit.lastindex or 0]), 1))
    if error.kind is ErrorKind.REJECTED:
        yield from (amend for pattern, amend in BY_COMPLAINT if says(pattern))
        if STALE_THINKING.search(error.message):
            yield _drop_thinking_so_far(json.loads(sent))
    elif says(NO_STREAM) and says(SAYS_NO):
        yield stop_streaming
