"""The relay makes a program's model calls, and replays each whole reply as a Responses stream.

Anything in the sandbox can write a request, so only what is listed here is passed on. A provider's
own tools, addresses to fetch and stored conversations would each get around the seal or the cap.
"""

import json
from collections.abc import Container
from dataclasses import replace
from typing import Any

from llm.apis import Item
from llm.completion import Completion
from llm.model import ModelSpec
from llm.wires.replies import text_of
from llm.wires.responses import Responses, responses_settings
from teams.actions.ledger.steps import Reply
from teams.models import Step
from teams.runtime.agent.caller import Caller
from teams.runtime.agent.context import TOKENS_PER_MESSAGE, TOKENS_PER_REQUEST
from teams.runtime.agent.thread import AgentThread

# The effort and the name for the cache are not among these: they are those of `builtin`.
SETTINGS = ("instructions", "text")
OUTPUTS = ("function_call_output", "custom_tool_call_output")
ITEMS = ("message", "reasoning", "function_call", "custom_tool_call", *OUTPUTS)
TEXTS = ("input_text", "output_text", "reasoning_text", "text", "refusal")
LEFT_OUT = {"type": "input_text", "text": "[left out: only text reaches the model]"}
WITHHELD = "[left out: the server refuses this output]"
FREE_FORM = "pat_free_form"


class BadRequest(Exception):
    pass


class Relay:
    def __init__(self, thread: AgentThread) -> None:
        self._caller = Caller(thread, [])
        self.model = self._caller.model
        self.conversation = self._caller.conversation
        self.wire = self._caller.wire = Relayed(self.model, [], self.conversation)
        self._counted: tuple[bytes, int] = (b"", 0)  # the last request, left open, and its tokens

    def close(self) -> None:
        self._caller.close()

    def call(self, request: Item, step_number: int) -> Reply:
        """Send a request that `admit` returned. It raises the same errors as `Caller.call`."""
        body = json.dumps(request).encode()
        before, tokens = self._counted if body.startswith(self._counted[0]) else (b"", 0)
        added = body[len(before) :]
        most = TOKENS_PER_REQUEST + tokens + len(added) + TOKENS_PER_MESSAGE * added.count(b"}, {")
        reply = self._caller.call(body, most + TOKENS_PER_MESSAGE, step_number)
        if not reply.estimated:
            self._counted = body.removesuffix(b"]}"), reply.usage.input_tokens
        return reply


class Relayed(Responses):
    """This wire also reads calls to free-form tools, as function calls with only `input`."""

    def assistant(self, text: str) -> Item:
        """Give the content as a list of parts, as in a reply, since the program reads it as one."""
        content = [{"type": "output_text", "text": text, "annotations": []}]
        return super().assistant(text) | {"content": content}

    def parse(self, payload: Item, step_number: int) -> Completion:
        if isinstance(output := payload.get("output"), list):
            payload = payload | {"output": [_as_function(item) for item in output]}
        reply = super().parse(payload, step_number)
        items = json.loads(reply.wire)
        for item in items:
            if isinstance(item.get("content"), str):
                item |= self.assistant(item["content"])
            if item.pop(FREE_FORM, False):
                item["type"] = "custom_tool_call"
                del item["arguments"]
        return replace(reply, wire=json.dumps(items, ensure_ascii=False))


def _as_function(item: object) -> object:
    if not isinstance(item, dict) or item.get("type") != "custom_tool_call":
        return item
    arguments = json.dumps({"input": item.get("input")})
    return item | {"type": "function_call", "arguments": arguments, FREE_FORM: True}


def read(body: bytes) -> Item:
    """Parse a request's body, or raise BadRequest."""
    try:
        request = json.loads(body)
    except (ValueError, RecursionError):
        request = None
    if not isinstance(request, dict):
        raise BadRequest("A request must be a JSON object.")
    return request


def admit(asked: Item, model: ModelSpec, conversation: str) -> Item:
    """Return the request to send in place of this one, with `input` last, or raise BadRequest."""
    if not isinstance(asked.get("instructions", ""), str):
        raise BadRequest("instructions must be text.")
    tools = _local_tools(asked.get("tools") or [])
    passed = (*SETTINGS, "parallel_tool_calls") if tools else SETTINGS
    request = {name: asked[name] for name in passed if name in asked}
    request |= responses_settings(model, tools, conversation) | ({"tools": tools} if tools else {})
    return request | {"input": [_text_only(item) for item in _objects(asked.get("input"), "input")]}


def _objects(value: object, name: str) -> list[Item]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise BadRequest(f"{name} must be a list of objects.")
    return value


def _local_tools(tools: object, kinds: tuple[str, ...] = ("namespace",)) -> list[Item]:
    checked = _objects(tools, "tools")
    for tool in checked:
        if tool.get("type") not in ("function", "custom", *kinds):
            kind = str(tool.get("type"))[:60]
            raise BadRequest(
                f"The tool {kind!r} is refused: only tools in the sandbox are allowed."
            )
        if tool["type"] == "namespace":
            _local_tools(tool.get("tools"), ())
    return checked


def _text_only(item: Item) -> Item:
    if (kind := item.get("type", "message" if "role" in item else None)) not in ITEMS:
        raise BadRequest(f"An input item of type {str(kind)[:60]!r} is refused.")
    item = dict(item)
    for field in ("content", "output"):
        if not isinstance(item.get(field), str | None):
            parts = _objects(item[field], field)
            item[field] = [part if part.get("type") in TEXTS else LEFT_OUT for part in parts]
    return item


def withhold(request: Item, call_ids: Container[str]) -> Item:
    """Return the request without what these calls gave."""
    items = [
        item | {"output": WITHHELD}
        if item.get("type") in OUTPUTS and str(item.get("call_id")) in call_ids
        else item
        for item in request["input"]
    ]
    return request | {"input": items}


def outputs(request: Item) -> dict[str, str]:
    """Return what the program's own tools gave, by the id of the call."""
    given = (item for item in request["input"] if item.get("type") in OUTPUTS)
    return {str(item.get("call_id")): text_of(item.get("output")) for item in given}


def replay(step: Step) -> bytes:
    """Return a recorded reply as the stream of events that the program expects."""
    response = {"id": f"step_{step.number}"}
    counts = {
        "input_tokens": step.input_tokens,
        "input_tokens_details": {"cached_tokens": step.cached_tokens},
        "output_tokens": step.output_tokens,
        "total_tokens": step.input_tokens + step.output_tokens,
    }
    # An estimate is an upper bound, by which a program would compact far too early.
    completed = response if step.estimated else response | {"usage": counts}
    events = [_event("created", response=response)]
    events += [_event("output_item.done", item=item) for item in json.loads(step.wire)]
    return b"".join([*events, _event("completed", response=completed)])


def failure(message: str, *, overflow: bool = False) -> bytes:
    code = "context_length_exceeded" if overflow else "invalid_prompt"
    return _event("failed", response={"error": {"code": code, "message": message}})


def _event(name: str, **fields: Any) -> bytes:
    data = json.dumps({"type": f"response.{name}", **fields})
    return f"event: response.{name}\ndata: {data}\n\n".encode()
