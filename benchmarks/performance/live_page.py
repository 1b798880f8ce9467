"""These viewers follow a live page as static/live.js does, but draw nothing."""

import asyncio
import gzip
import html
import itertools
import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed

SCORE = r'(?:(?!</a>).)*?class="score" title="([^"]+)"'


@dataclass(frozen=True)
class Update:
    cursor: str
    newest_post: int
    headline: float  # the best score on a team's page
    tiles: dict[int, float]  # each team's best score on an Overview


@lru_cache(maxsize=256)  # as 200 viewers share this one process
def _read(body: bytes) -> Update:
    if not body:
        raise SystemExit("A viewer did not get its page.")
    page = gzip.decompress(body).decode()
    cursor = re.search(r'data-cursor="([^"]+)"', page)
    headline = re.search(rf'class="headline"{SCORE}', page, re.DOTALL)
    tiles = re.findall(rf'id="tile-(\d+)"{SCORE}', page, re.DOTALL)
    posts = re.findall(r'<article class="card post" id="post-(\d+)"', page)
    return Update(
        cursor=html.unescape(cursor[1]) if cursor else "",
        newest_post=max(map(int, posts), default=0),
        headline=float(headline[1]) if headline else 0,
        tiles={int(team): float(score) for team, score in tiles},
    )


@dataclass
class Viewer:
    url: str
    cookie: str
    path: str
    first_post: int = 0  # on a team's page, where the part of the forum that it stays on begins
    updates: list[tuple[float, Update]] = field(default_factory=list)

    async def follow(self) -> None:
        numbers, parts = itertools.count(), {}

        async def ask(part: str, **details: object) -> None:
            parts[number := next(numbers)] = part
            query = f"from={self.first_post}" if part == "list" else ""
            await socket.send(
                json.dumps({"number": number, "part": part, "query": query} | details)
            )

        async with self._connect() as socket:
            for part in ("page", "list") if self.first_post else ("page",):
                await ask(part)
            while isinstance(message := await socket.recv(), bytes):
                if (part := parts.pop(int.from_bytes(message[:4]))) == "chart":
                    continue
                self.updates.append((time.time(), update := _read(message[4:])))
                await ask(part, cursor=update.cursor, waits=True, polls=True)
                if update.tiles and "chart" not in parts.values():
                    await ask("chart")

    async def stall(self) -> None:
        """Never read, and, unlike a browser, go on asking. Return when the server hangs up."""
        socket: ClientConnection = await self._connect()
        socket.transport.pause_reading()
        try:
            with suppress(ConnectionClosed):
                for number in itertools.count():
                    await socket.send(json.dumps({"number": number}))
                    await asyncio.sleep(0.5)
        finally:
            socket.transport.abort()

    def _connect(self) -> connect:
        return connect(
            f"{self.url.replace('http', 'ws', 1)}/ws{self.path}",
            additional_headers={"Cookie": self.cookie, "Origin": self.url},
            proxy=None,
            open_timeout=120,
            ping_interval=None,
        )
