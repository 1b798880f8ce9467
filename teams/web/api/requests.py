"""These functions read a request's body and its caller."""

from typing import Any

from django.contrib.auth.models import User
from django.http import HttpRequest

from inputs.faults import InputError
from inputs.files import MAX_TEXT_BYTES
from inputs.json_text import parse_json
from inputs.schemas import Strict
from inputs.text import decode
from teams.queries.privacy import Clearance


def takes(schema: type[Strict]) -> dict[str, Any]:
    """Describe a body that the view parses itself, to word its faults as the form and file do."""
    whole = schema.model_json_schema()
    parts = whole.pop("$defs", {})

    def inlined(node: Any) -> Any:
        if isinstance(node, list):
            return [inlined(item) for item in node]
        if not isinstance(node, dict):
            return node
        rest = {key: inlined(value) for key, value in node.items() if key != "$ref"}
        return inlined(parts[node["$ref"].rpartition("/")[2]]) | rest if "$ref" in node else rest

    content = {"application/json": {"schema": inlined(whole)}}
    return {"requestBody": {"required": True, "content": content}}


def body(request: HttpRequest) -> object:
    data = request.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"The body is over the limit of {MAX_TEXT_BYTES:,} bytes.")
    try:
        return parse_json(decode(data))
    except ValueError as error:
        raise InputError(f"The body {error}.") from None


def caller(request: HttpRequest) -> User:
    user: User = vars(request)["auth"]
    return user


def clearance(request: HttpRequest) -> Clearance:
    return Clearance.of(caller(request))
