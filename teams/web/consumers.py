"""A page's socket is at `/ws` and the page's own path. It gives one answer to each ask.

An ask is a `Message`. An answer is the ask's number in four bytes, and then the update in gzip, or
nothing if there is none to give. static/live.js is the other end.
"""

import asyncio
import math
from contextlib import ExitStack, suppress
from typing import Any

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from pydantic import BaseModel, Field, ValidationError

from teams.web.live import feeds, pages, readers
from teams.web.live.feeds import Ask, Part

SEND_SECONDS = 20  # a page that takes no data for this long is dropped, and reconnects when it can
BAD_MESSAGE, TRY_AGAIN_LATER = 1008, 1013  # close codes; a page reconnects after the second


class Message(BaseModel):
    """It takes the place of the page's last ask for the same part."""

    number: int = Field(ge=0, lt=2**32)
    part: Part = Part.PAGE
    query: str = Field("", max_length=65_536)
    cursor: str = Field("", pattern=r"^([a-z]+=[0-9]{1,18}(&|$))*$", max_length=200)
    waits: bool = False  # the page shows this part's last answer, and wants another after a change
    polls: bool = False  # or after a few seconds, as its run is live


class Watcher(AsyncWebsocketConsumer):  # type: ignore[misc]
    channel_layer_alias = None  # a feed hears each event once, for all its watchers

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        self.answering: dict[Part, asyncio.Task[None]] = {}
        self.shown: dict[Part, float] = {}  # as of when each part's last answer was
        with suppress(TimeoutError), ExitStack() as self.held:
            async with asyncio.timeout(None) as self.deadline:
                try:
                    await super().__call__(scope, receive, send)
                finally:
                    for task in self.answering.values():
                        task.cancel()

    async def connect(self) -> None:
        page = pages.page_at(self.scope["path"].removeprefix("/ws"))
        host = dict(self.scope["headers"])[b"host"].decode("latin-1")
        scheme = "https" if self.scope.get("scheme") == "wss" else "http"
        admit = database_sync_to_async(readers.admit)
        session_key = self.scope["session"].session_key
        if not page or not (reader := await admit(page, session_key, host, scheme)):
            await self.close()
            return
        self.reader: readers.Reader = reader
        group = await database_sync_to_async(page.group)()
        self.feed = self.held.enter_context(feeds.watching(page, group))
        await self.accept()

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Channels' own dispatch visits the database thread for every message.
        if message["type"] != "websocket.receive":
            await super().dispatch(message)
            return
        try:
            asked = Message.model_validate_json(message.get("text") or "")
        except ValidationError:
            await self.close(BAD_MESSAGE, "This is not an ask for an update.")
            return
        if asked.part is Part.CHART and not self.feed.page.has_chart:
            await self.close(BAD_MESSAGE, "This page has no chart.")
            return
        if earlier := self.answering.get(asked.part):
            earlier.cancel()
        self.answering[asked.part] = asyncio.create_task(self._answer(asked))

    async def _answer(self, asked: Message) -> None:
        as_of = self.shown.get(asked.part, -math.inf) if asked.waits else -math.inf
        ask = Ask(self.reader, asked.part, asked.query, asked.cursor, as_of, asked.polls)
        answer = await self.feed.answer(ask)
        try:
            async with asyncio.timeout(SEND_SECONDS):
                if answer is None:
                    await self.close(TRY_AGAIN_LATER)
                    return
                self.shown[asked.part] = answer.as_of
                await self.send(bytes_data=asked.number.to_bytes(4) + answer.body)
        except (OSError, RuntimeError):  # which covers the timeout, and a socket that has closed
            # Even a closing frame would wait behind what the page has not read.
            if not self.deadline.expired():
                self.deadline.reschedule(0)
