"""This wire gives tools to a model that has no tool calling: each reply is one JSON object."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from llm.apis import Item, objects
from llm.completion import Completion, ToolCall
from llm.errors import ErrorKind, ModelError
from llm.wires.calls import Calls
from llm.wires.replies import text_of
from llm.wires.wire import Wire

INSTRUCTIONS = """\
You act by calling tools. Unless you are asked for plain text, reply with one JSON object and \
nothing else:
{"thought": "one short sentence", "call": {"name": "a tool's name", "arguments": {...}}}
The next message holds the result. The tools:"""
OPENING = re.compile(r'\{\s*"(?:thought|calls?|name)"\s*:')
USER = '{"role": "user"'


class JsonCalls:
    """It wraps `api`, which must have no tools and ask for replies in `reply_schema(tools)`."""

    def __init__(self, api: Wire, tools: list[Item]) -> None:
        self.path = api.path
        self._api = api
        # The instructions go in a user message, as some chat templates refuse a system message.
        self._instructions = json.dumps(api.user("\n".join([INSTRUCTIONS, *map(_usage, tools)])))

    def body(self, messages: list[str], *, plain: bool = False) -> bytes:
        """Build a request, merging consecutive user messages, as strict chat templates demand."""
        turns: list[str] = []
        for by_user, run in groupby([self._instructions, *messages], lambda m: m.startswith(USER)):
            items = list(run)
            if by_user and len(items) > 1:
                text = "\n\n".join(text_of(json.loads(item)["content"]) for item in items)
                items = [json.dumps(self.user(text))]
            turns += items
        return self._api.body(turns, plain=plain)

    def user(self, text: str) -> Item:
        return self._api.user(text)

    def assistant(self, text: str) -> Item:
        return self._api.assistant(text)

    def moved(self, turn: Sequence[str]) -> list[str]:
        return self._api.moved(turn)

    def results(self, calls: list[ToolCall], texts: list[str]) -> list[Item]:
        parts = [f"Result of {call.name}:\n{text}" for call, text in zip(calls, texts, strict=True)]
        return [self.user("\n\n".join(parts))] if parts else []

    def parse(self, payload: Item, step_number: int) -> Completion:
        """Read a reply, or raise ModelError. Text with no whole JSON object makes no call."""
        reply = self._api.parse(payload, step_number)
        if reply.calls:  # The server would refuse these calls later, as they get no native results.
            message = 'The server made a native tool call. Set tool_calls = "native"'
            usage = None if reply.estimated else reply.usage
            raise ModelError(ErrorKind.SERVER, message, billed=True, usage=usage)
        if not reply.text.strip() and not reply.cut_off and _is_one_object(reply.reasoning):
            # A server's reasoning parser takes all for thinking if the schema forbids its end mark.
            wire = json.dumps([self.assistant(reply.reasoning)])
            reply = replace(reply, text=reply.reasoning, reasoning="", wire=wire)
        found = _object_in(reply.text)
        if found is None:
            return reply
        written = found.get("call") or found.get("calls", found)  # with no schema, models improvise
        calls = Calls(step_number)
        for call in objects(written if isinstance(written, list) else [written]):
            calls.take(None, call.get("name"), call.get("arguments"))
        return replace(reply, text=str(found.get("thought") or ""), calls=calls.taken)


def reply_schema(tools: list[Item]) -> Item:
    """Return a reply's JSON schema, in OpenAI's strict subset.

    That subset requires every key, so an optional argument may be null. A reply holds one call,
    because in a list of calls a weak model repeats itself up to the output limit.
    """
    call = {"anyOf": [*map(_call_schema, tools)]}
    schema = _closed({"thought": {"type": "string"}, "call": call})
    return {"name": "reply", "strict": True, "schema": schema}


def _call_schema(tool: Item) -> Item:
    required = tool["parameters"]["required"]
    arguments = {
        name: {"type": field["type"] if name in required else [field["type"], "null"]}
        | ({"items": field["items"]} if "items" in field else {})
        for name, field in tool["parameters"]["properties"].items()
    }
    name = {"type": "string", "enum": [tool["name"]]}
    return _closed({"name": name, "arguments": _closed(arguments)})


def _closed(properties: Item) -> Item:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _usage(tool: Item) -> str:
    """Describe a tool in words, as most servers enforce a schema but don't show it to the model."""
    lines = [f"- {tool['name']}: {tool['description']}"]
    for name, field in tool["parameters"]["properties"].items():
        optional = "" if name in tool["parameters"]["required"] else " or null"
        items = f" of {field['items']['type']}s" if "items" in field else ""
        lines.append(f"  {name} ({field['type']}{items}{optional}): {field['description']}")
    return "\n".join(lines)


def _object_in(text: str) -> Item | None:
    """Find the reply's JSON object, even inside a code fence or after the model's thinking.

    Only the first object is read, so that a part of a broken one is never taken for a whole one.
    """
    if not text.lstrip().startswith("{"):
        text = text.split("</think>", 1)[-1]
        if text.lstrip().startswith("<think>"):
            return None
    if not (opening := OPENING.search(text)):
        return None
    try:
        found: Item = json.JSONDecoder(strict=False).raw_decode(text, opening.start())[0]
    except (ValueError, RecursionError):
        return None
    return (
        found if {"call", "calls"} & found.keys() or {"name", "arguments"} <= found.keys() else None
    )


def _is_one_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text, strict=False), dict)
    except (ValueError, RecursionError):
        return False
