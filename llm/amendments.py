"""An amendment replaces a request's setting that a server has refused.

An address does not tell which server is behind it, so each client learns from its first refusal.
"""

import json
import re
from collections.abc import Callable, Sequence

from llm.wires.wire import Item

Amendment = Callable[[Item], None]


def _rename_output_limit(request: Item) -> None:
    if "max_tokens" in request:
        request["max_completion_tokens"] = request.pop("max_tokens")


def _drop_include(request: Item) -> None:
    request.pop("include", None)


def _format_of(request: Item) -> Item:
    text = request.get("text")
    found = request.get("response_format") or (isinstance(text, dict) and text.get("format"))
    return found if isinstance(found, dict) else {}


def _ask_for_any_json(request: Item) -> None:
    if (form := _format_of(request)).get("type") == "json_schema":
        form.clear()
        form["type"] = "json_object"


def _ask_for_text(request: Item) -> None:
    if _format_of(request) and not request.pop("response_format", None):
        del request["text"]["format"]


FORMAT = r"response_format|text\.format|json[_ ](schema|object|mode)|structured output"
BY_COMPLAINT: list[tuple[str, Amendment]] = [
    (r"use .?max_completion_tokens", _rename_output_limit),
    (r"encrypted content is not supported", _drop_include),
    (FORMAT, _ask_for_any_json),
    (FORMAT, _ask_for_text),
]


def amended(body: bytes, amendments: Sequence[Amendment]) -> bytes:
    if not amendments:
        return body
    request = json.loads(body)
    for amend in amendments:
        amend(request)
    return json.dumps(request).encode()


def answer_to(complaint: str, sent: bytes) -> Amendment | None:
    """Return an amendment that meets the server's complaint and changes the request, if any."""
    for pattern, amend in BY_COMPLAINT:
        if re.search(pattern, complaint, re.IGNORECASE):
            request = json.loads(sent)
            amend(request)
            if request != json.loads(sent):
                return amend
    return None
