"""These caches follow their providers' published rules. A token is two bytes of a block's JSON."""

import json
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

Item = dict[str, Any]
BYTES_PER_TOKEN = 2
LIVES = {"5m": 300, "1h": 3_600}
MOST_MARKS = 4
LOOKBACK = 20  # blocks, counting the marked one
SHORTEST = 1_024  # tokens


class Refusal(Exception):
    """The provider would answer this request with a 400."""


@dataclass(frozen=True)
class Reading:
    """This tells where a request's input came from."""

    total: int
    cached: int
    written_5m: int = 0
    written_1h: int = 0

    @property
    def fresh(self) -> int:
        return self.total - self.cached - self.written_5m - self.written_1h


def tokens(value: object) -> int:
    return len(json.dumps(value)) // BYTES_PER_TOKEN


def _prefixes(blocks: list[Item]) -> tuple[list[int], list[int]]:
    """Return a key for the prefix that ends with each block, and that prefix's length."""
    texts = [json.dumps(block) for block in blocks]
    keys = accumulate(texts, lambda key, text: hash((key, text)), initial=0)
    return list(keys)[1:], list(accumulate(len(text) // BYTES_PER_TOKEN for text in texts))


class MarkedCache:
    """Anthropic writes a prefix only where a block is marked, and looks for one only near a mark.

    `blocks` are the tools, the settings that the cache depends on, and then the messages' blocks.
    """

    def __init__(self) -> None:
        self._entries: dict[int, tuple[float, int]] = {}  # when each was last used, and its life

    def read(self, blocks: list[Item], now: float) -> Reading:
        marks = {
            index: LIVES[block.pop("cache_control").get("ttl", "5m")]
            for index, block in enumerate(blocks)
            if "cache_control" in block
        }
        if len(marks) > MOST_MARKS:
            raise Refusal("A maximum of 4 blocks with cache_control may be provided.")
        if list(marks.values()) != sorted(marks.values(), reverse=True):
            raise Refusal("A ttl='1h' cache_control block must not come after a ttl='5m' one.")
        keys, lengths = _prefixes(blocks)
        near = {at for mark in marks for at in range(max(mark - LOOKBACK + 1, 0), mark + 1)}
        hit = max((at for at in near if self._holds(keys[at], now)), default=None)
        cached = done = 0 if hit is None else lengths[hit]
        if hit is not None:
            self._entries[keys[hit]] = now, self._entries[keys[hit]][1]
        written = dict.fromkeys(LIVES.values(), 0)
        for mark, life in marks.items():
            if lengths[mark] > done and lengths[mark] >= SHORTEST:
                self._entries[keys[mark]] = now, life
                written[life] += lengths[mark] - done
                done = lengths[mark]
        return Reading(lengths[-1], cached, written[LIVES["5m"]], written[LIVES["1h"]])

    def _holds(self, key: int, now: float) -> bool:
        used, life = self._entries.get(key, (now, 0))
        return now - used < life


class AutomaticCache:
    """The others keep every prefix at no charge, and count a hit in whole units of tokens."""

    def __init__(self, *, shortest: int, unit: int, life: float) -> None:
        self._shortest, self._unit, self._life = shortest, unit, life
        self._used: dict[int, float] = {}

    def read(self, blocks: list[Item], now: float) -> Reading:
        keys, lengths = _prefixes(blocks)
        kept = (
            length
            for key, length in zip(keys, lengths, strict=True)
            if key in self._used and now - self._used[key] < self._life
        )
        cached = max(kept, default=0) // self._unit * self._unit
        self._used.update(dict.fromkeys(keys, now))
        return Reading(lengths[-1], cached if cached >= self._shortest else 0)
