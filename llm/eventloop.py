"""Each process has one event loop, on its own thread, for model calls and page events."""

import asyncio
import threading
from functools import cache

import uvloop

_starting = threading.Lock()


def shared_loop() -> asyncio.AbstractEventLoop:
    with _starting:
        return _start()


@cache
def _start() -> asyncio.AbstractEventLoop:
    loop = uvloop.new_event_loop()
    threading.Thread(target=loop.run_forever, name="event loop", daemon=True).start()
    return loop
