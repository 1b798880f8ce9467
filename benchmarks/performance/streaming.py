"""This module makes the scripted model stream its replies, as OpenAI's chat completions do."""

import asyncio
import json
import re
import uuid
from collections.abc import Iterator

from benchmarks.performance.model import Call, Request

TOKENS = 100  # of a reply, each in an event and a packet of its own
TOKENS_A_SECOND = 100
CHARACTERS_A_TOKEN = 4
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
END = b"0\r\n\r\n"
_ASKS_FOR_A_STREAM = re.compile(rb'"stream": ?true')


async def token_by_token(writer: asyncio.StreamWriter, request: Request, call: Call) -> None:
    """Send some words and then the call, at a real model's pace."""
    if not _ASKS_FOR_A_STREAM.search(request.body):
        raise ConnectionAbortedError("The client did not ask for a stream.")
    writer.write(HEAD + event({"role": "assistant", "content": ""}))
    for delta in _deltas(*call):
        await asyncio.sleep(1 / TOKENS_A_SECOND)
        writer.write(event(delta))
    read = len(request.body) // CHARACTERS_A_TOKEN
    usage = {"prompt_tokens": read, "completion_tokens": TOKENS, "total_tokens": read + TOKENS}
    writer.write(event({}, "tool_calls", usage) + _chunk("[DONE]") + END)


def event(delta: object, finish: str | None = None, usage: object = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    about = {"id": "a", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    return _chunk(json.dumps(about | {"choices": [choice], "usage": usage}))


def _deltas(tool: str, arguments: object) -> Iterator[object]:
    pieces = re.findall(f".{{1,{CHARACTERS_A_TOKEN}}}", json.dumps(arguments))
    for number in range(TOKENS - len(pieces) - 1):
        yield {"content": f" {number:03}"}  # They differ, as LiteLLM takes repeats for a fault.
    begun = {"id": uuid.uuid4().hex, "type": "function"}
    yield {"tool_calls": [{"index": 0, **begun, "function": {"name": tool, "arguments": ""}}]}
    for piece in pieces:
        yield {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}


def _chunk(data: str) -> bytes:
    line = f"data: {data}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(line), line)
