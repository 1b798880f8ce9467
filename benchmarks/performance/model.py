"""This scripted model on loopback is cheap enough to serve 1,000 agents during a measurement."""

import asyncio
import json
import threading
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

Call = tuple[str, dict[str, Any]]  # a tool's name and arguments


@dataclass(frozen=True)
class Request:
    body: bytes  # never parsed, as that would cost more with each turn
    turn: int  # how many tool results it holds
    came: float

    def shell(self) -> Call:
        """Return a call to a command that prints 1 KB, and differs at each turn."""
        tool = "shell" if b'"name": "shell"' in self.body else "bash"
        return tool, {"command": f"printf '%01023d\\n' {self.turn}"}


Script = Callable[[Request], Awaitable[Call]]
Send = Callable[[asyncio.StreamWriter, Request, Call], Awaitable[None]]


def spec(url: str) -> dict[str, Any]:
    """Return an experiment's `model`, with a window so wide that no context is compacted."""
    price = {"input": 0.0002, "output": 0.001}  # so low that no run here needs a cap
    return {"name": "scripted", "base_url": url, "price": price, "context_window": 1_000_000}


async def at_once(writer: asyncio.StreamWriter, request: Request, call: Call) -> None:
    """Send a short reply in one piece, even to a client that asked for a stream."""
    writer.write(_response(request, call))


@contextmanager
def serving(script: Script, send: Send = at_once) -> Iterator[str]:
    """Serve the script during the block, and yield the server's address."""
    loop = asyncio.new_event_loop()
    talks: set[asyncio.Task[Any] | None] = set()

    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        talks.add(asyncio.current_task())
        with suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                body = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
                request = Request(body, body.count(b'"tool_call_id"'), time.monotonic())
                await send(writer, request, await script(request))
        writer.close()
        talks.discard(asyncio.current_task())

    async def close() -> None:
        server.close()
        await asyncio.gather(*[task for task in talks if task and task.cancel()])

    server = loop.run_until_complete(
        asyncio.start_server(talk, "127.0.0.1", 0, backlog=4096, limit=2**22)
    )
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
    finally:
        asyncio.run_coroutine_threadsafe(close(), loop).result()
        loop.call_soon_threadsafe(loop.stop)


def _response(request: Request, call: Call) -> bytes:
    function = {"name": call[0], "arguments": json.dumps(call[1])}
    calls = [{"id": uuid.uuid4().hex, "type": "function", "function": function}]
    message = {"role": "assistant", "content": "One more.", "tool_calls": calls}
    read = len(request.body) // 4
    reply = {
        "id": uuid.uuid4().hex,
        "object": "chat.completion",
        "created": int(time.time()),
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}],
        "usage": {"prompt_tokens": read, "completion_tokens": 30, "total_tokens": read + 30},
    }
    body = json.dumps(reply).encode()
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return head % len(body) + body
