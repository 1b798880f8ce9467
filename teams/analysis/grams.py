"""These functions index texts by their grams, which are their runs of one to four characters.

Grams are hashed into buckets, and each bucket has a bitmap of the texts with such a gram. A text
can hold a phrase only if it is in the bucket of every gram of the phrase. Stored indexes depend on
these numbers and on the hash, so a change to them needs a migration that deletes every segment.
"""

import math
import zlib
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

# Each length of gram has buckets of its own, or the many long grams would hide the rare short ones.
BITS_BY_LENGTH = (12, 15, 15, 16)
BUCKETS = sum(2**bits for bits in BITS_BY_LENGTH)
PER_SHARD = 32  # bitmaps
MOST_CONSULTED = 16  # of a phrase's grams
FEW = 3
_MIXER = np.uint32(2_654_435_761)  # near 2**32 over the golden ratio, which spreads values evenly


class Bitmaps:
    """These are the bitmaps of texts whose places go from 0 to `size` - 1, a multiple of 8."""

    def __init__(self, size: int) -> None:
        self._bits = np.zeros((BUCKETS + PER_SHARD, size // 8), np.uint8)

    def add(self, place: int, text: str, group: int) -> None:
        column, bit = self._bits[:, place // 8], np.uint8(1 << place % 8)
        column[np.concatenate([*_buckets_by_length(text), [_of_group(group)]])] |= bit

    def shards(self) -> Iterator[tuple[int, bytes]]:
        """Yield the number and the compressed bitmaps of each shard that is not empty."""
        for number, shard in enumerate(self._bits.reshape(len(self._bits) // PER_SHARD, -1)):
            if shard.any():
                yield number, zlib.compress(shard.tobytes(), 1)


class Lookup:
    """This finds the texts that may hold a phrase, in one group or in all. It misses none."""

    def __init__(self, phrase: str, group: int | None = None) -> None:
        *shorter, longest = (each.tolist() for each in _buckets_by_length(phrase) if len(each))
        self._buckets: list[int] = longest[:: math.ceil(len(longest) / MOST_CONSULTED)]
        if shorter and len(longest) <= FEW:  # another gram may share a bucket, but seldom several
            self._buckets += shorter[-1]
        if group is not None:
            self._buckets.append(_of_group(group))
        self.shard_numbers = {bucket // PER_SHARD for bucket in self._buckets}

    def places(self, shards: Mapping[int, bytes]) -> list[int]:
        if not self.shard_numbers <= shards.keys():
            return []
        in_all = np.full(1, 0xFF, np.uint8)
        for bucket in self._buckets:
            shard = np.frombuffer(zlib.decompress(shards[bucket // PER_SHARD]), np.uint8)
            in_all = in_all & shard.reshape(PER_SHARD, -1)[bucket % PER_SHARD]
            if not in_all.any():
                return []
        return list(map(int, np.flatnonzero(np.unpackbits(in_all, bitorder="little"))))


def _buckets_by_length(text: str) -> Iterator[NDArray[np.uint32]]:
    """Yield the buckets of the text's grams of one character, then those of two, and so on."""
    # `re.IGNORECASE` takes the Turkish forms of i for the plain one, and `casefold` does not.
    folded = text.replace("\u0130", "i").replace("\u0131", "i").casefold()
    characters = np.frombuffer(folded.encode("utf-32-le", "surrogatepass"), "<u4")
    hashes, first_bucket = np.zeros_like(characters), 0
    for before, bits in enumerate(BITS_BY_LENGTH):
        last = characters[before:]
        hashes = (hashes[: len(last)] ^ last) * _MIXER
        yield (hashes >> np.uint32(32 - bits)) + np.uint32(first_bucket)
        first_bucket += 2**bits


def _of_group(group: int) -> int:
    return BUCKETS + group % PER_SHARD
