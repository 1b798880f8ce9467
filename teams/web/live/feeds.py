"""A feed hears of one page's changes, and answers the asks of all who have that page open.

Asks that can have the same answer wait in one edition. Nothing is rendered without an ask, and a
page asks again only once it has shown the last answer, so nothing piles up for a slow one.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial

from channels.layers import get_channel_layer
from django.core.exceptions import PermissionDenied
from django.http import Http404
from redis import RedisError

from teams.web import window
from teams.web.live import pages, readers
from teams.web.live.pages import Page
from teams.web.live.presses import Lane, Turn, press
from teams.web.live.readers import Reader, Rights

logger = logging.getLogger(__name__)

POLL_SECONDS = 3.0  # a live run's page is rendered this often anyway, as events can be lost
LEAST_REST_SECONDS = 0.1
CHART_REST_SECONDS = 1.0
COSTLY_REST_SECONDS = 5.0


class Part(StrEnum):
    PAGE = "page"
    LIST = "list"  # the page again, for an earlier part of its list, which few readers share
    CHART = "chart"


@dataclass(frozen=True)
class Answer:
    body: bytes  # as `pages.render` gives it
    as_of: float  # it shows all that was committed before this monotonic time


@dataclass(frozen=True, eq=False)
class Ask:
    reader: Reader
    part: Part
    query: str
    cursor: str
    as_of: float  # of the answer that the page shows
    polls: bool
    answer: asyncio.Future[Answer | None] = field(default_factory=asyncio.Future)


@dataclass(frozen=True)
class Sameness:
    """Asks get one answer if they agree in all of this."""

    part: Part
    query: str
    rights: Rights
    host: str
    scheme: str


class Feed:
    def __init__(self, page: Page, group: str) -> None:
        self.page = page
        self.watchers = 0
        self.changed_at = self.posted_at = -math.inf
        self.editions: dict[Sameness, Edition] = {}
        self.rendering = asyncio.Lock()  # so that no answer overtakes a newer one
        self.listening = asyncio.create_task(self._listen(group))

    async def answer(self, ask: Ask) -> Answer | None:
        """Wait until there is news for the page. None means that its reader's rights changed."""
        reader = ask.reader
        same = Sameness(ask.part, ask.query, reader.rights, reader.host, reader.scheme)
        if same not in self.editions:
            self.editions[same] = Edition(self, same)
        edition = self.editions[same]
        edition.asks.add(ask)
        edition.stirred.set()
        try:
            return await ask.answer
        finally:
            edition.asks.discard(ask)
            edition.stirred.set()

    async def _listen(self, group: str) -> None:
        layer = get_channel_layer()
        while True:
            with suppress(RedisError):
                channel = await layer.new_channel()
                try:
                    await layer.group_add(group, channel)
                    self._note_change(has_post=False)  # for what came before the subscription
                    while True:
                        event = await layer.receive(channel)
                        self._note_change(has_post=event.get("has_post", False))
                finally:
                    with suppress(RedisError):
                        await layer.group_discard(group, channel)
            await asyncio.sleep(POLL_SECONDS)

    def _note_change(self, *, has_post: bool) -> None:
        self.changed_at = time.monotonic()
        if has_post:
            self.posted_at = self.changed_at
        for edition in self.editions.values():
            edition.stirred.set()


class Edition:
    """An edition renders once for all its asks, rests, and ends when none is left."""

    def __init__(self, feed: Feed, same: Sameness) -> None:
        self.feed, self.same = feed, same
        self.asks: set[Ask] = set()
        self.stirred = asyncio.Event()
        self.publishing = asyncio.create_task(self._publish())

    async def _publish(self) -> None:
        lane = Lane.PERSONAL if self.same.part is Part.LIST else self.feed.page.lane
        posts = asyncio.create_task(self._publish_posts()) if lane is Lane.SHARED else None
        while self.asks:
            if (wait := self._seconds_until_due()) == 0:
                took = await self._answer_all(lane, lambda: self._seconds_until_due() == 0)
                await asyncio.sleep(self._rest(took))
            else:
                await self._until_stirred(wait)
        del self.feed.editions[self.same]
        if posts:
            posts.cancel()

    async def _publish_posts(self) -> None:
        """Send a new post at once, even while the edition rests or waits for its usual turn."""

        def is_due() -> bool:
            return any(ask.as_of < self.feed.posted_at for ask in self._unanswered())

        while True:
            await (self._answer_all(Lane.POSTS, is_due) if is_due() else self._until_stirred(None))

    async def _until_stirred(self, most_seconds: float | None) -> None:
        self.stirred.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(most_seconds):
                await self.stirred.wait()

    async def _answer_all(self, lane: Lane, is_due: Callable[[], bool]) -> float:
        """Wait for a turn, render if that is still due, and return how long the rendering took."""
        async with press(lane).turn() as turn, self.feed.rendering:
            began, asks = time.monotonic(), self._unanswered()
            if is_due():
                self._hand_out(asks, *await self._try_to_render(turn, asks), began)
        return time.monotonic() - began

    def _unanswered(self) -> list[Ask]:
        return [ask for ask in self.asks if not ask.answer.done()]

    def _seconds_until_due(self) -> float | None:
        asks = self._unanswered()
        if any(ask.as_of <= self.feed.changed_at for ask in asks):
            return 0
        polled = [ask.as_of + POLL_SECONDS for ask in asks if ask.polls]
        return max(min(polled) - time.monotonic(), 0) if polled else None

    async def _try_to_render(self, turn: Turn, asks: list[Ask]) -> tuple[bytes, set[Reader]]:
        try:
            return await turn.run(partial(self._render, asks))
        except Exception as error:
            # Each page then fetches its address, and that request logs any fault in full.
            logger.info("The update of %s failed: %r", self.feed.page.path, error)
            return b"", {ask.reader for ask in asks}

    def _render(self, asks: list[Ask]) -> tuple[bytes, set[Reader]]:
        """Return the update, and the readers who may have it.

        Rights are checked last, so that nobody gets what was written after they lost them.
        """
        page, same, body = self.feed.page, self.same, b""
        path = f"{page.path}/chart" if same.part is Part.CHART else page.path
        query = "&".join(filter(None, [same.query, window.oldest(ask.cursor for ask in asks)]))
        everyone = [ask.reader for ask in asks]
        with suppress(Http404, PermissionDenied):
            body = pages.render(path, query, everyone[0].visitor, same.host, same.scheme)
        return body, readers.unchanged(page, everyone)

    def _hand_out(
        self, asks: list[Ask], body: bytes, entitled: Collection[Reader], as_of: float
    ) -> None:
        for ask in asks:
            if ask.answer.done():  # its page has gone, or has asked for something else
                continue
            if ask.reader not in entitled:
                ask.answer.set_result(None)
            elif asks[0].reader in entitled:  # or it was made with other rights, and is made again
                ask.answer.set_result(Answer(body, as_of))

    def _rest(self, took: float) -> float:
        """Resting in step with the time taken keeps a large run's page from slowing the others."""
        if self.feed.page.lane is Lane.COSTLY:
            return max(9 * took, COSTLY_REST_SECONDS)
        least = CHART_REST_SECONDS if self.same.part is Part.CHART else LEAST_REST_SECONDS
        return max(2 * took, least)


_feeds: dict[Page, Feed] = {}


@contextmanager
def watching(page: Page, group: str) -> Iterator[Feed]:
    """Give the page's feed, which is subscribed to its group for as long as anyone watches."""
    if page not in _feeds:
        _feeds[page] = Feed(page, group)
    feed = _feeds[page]
    feed.watchers += 1
    try:
        yield feed
    finally:
        feed.watchers -= 1
        if not feed.watchers:
            _feeds.pop(page).listening.cancel()
