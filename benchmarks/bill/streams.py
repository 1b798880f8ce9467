"""These functions write one reply as the events of each API."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.bill.caches import Item, tokens


@dataclass(frozen=True)
class Reply:
    number: int
    text: str = ""
    files: tuple[Item, ...] = ()  # the arguments of its calls to write_file
    tool: str = "write_file"
    thinking: int = 0  # tokens, which are billed and not shown

    @property
    def shown(self) -> int:
        return tokens([self.text, self.files])

    @property
    def output(self) -> int:
        return self.shown + self.thinking

    @property
    def calls(self) -> list[tuple[str, str]]:
        """Return the id and the arguments of each call."""
        return [(f"call_{self.number}_{n}", json.dumps(f)) for n, f in enumerate(self.files)]


def messages(reply: Reply, usage: Item) -> Iterator[Item]:
    opening = {"role": "assistant", "content": [], "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    blocks: list[tuple[Item, Item]] = []
    if reply.thinking:
        signed = {"type": "signature_delta", "signature": f"signed-{reply.number}"}
        blocks.append(({"type": "thinking", "thinking": ""}, signed))
    if reply.text:
        blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}))
    for call_id, arguments in reply.calls:
        start = {"type": "tool_use", "id": call_id, "name": reply.tool, "input": {}}
        blocks.append((start, {"type": "input_json_delta", "partial_json": arguments}))
    for index, (start, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": "tool_use" if reply.files else "end_turn"}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": reply.output}}
    yield {"type": "message_stop"}


def responses(reply: Reply, usage: Item, tier: str) -> Iterator[Item]:
    said = {"type": "output_text", "text": reply.text}
    items: list[Item] = [{"type": "message", "role": "assistant", "content": [said]}]
    items = items if reply.text else []
    for call_id, arguments in reply.calls:
        call = {"call_id": call_id, "name": reply.tool, "arguments": arguments}
        items.append({"type": "function_call", **call})
    yield {"type": "response.created", "response": {"status": "in_progress"}}
    for index, item in enumerate(items):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    whole = {"status": "completed", "output": items, "usage": usage, "service_tier": tier}
    yield {"type": "response.completed", "response": whole}


def chat(reply: Reply, usage: Item) -> Iterator[Item]:
    yield {"choices": [{"index": 0, "delta": {"role": "assistant", "content": reply.text}}]}
    for index, (call_id, arguments) in enumerate(reply.calls):
        function = {"name": reply.tool, "arguments": arguments}
        call = {"index": index, "id": call_id, "type": "function", "function": function}
        yield {"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]}
    reason = "tool_calls" if reply.files else "stop"
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
    yield {"choices": [], "usage": usage}
