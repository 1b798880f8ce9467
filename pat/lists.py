"""This module reads the API's lists, which come in pages and may grow meanwhile."""

from collections.abc import Generator, Hashable, Iterator, Mapping, Sequence
from typing import Any

from pat.connection import Connection

PAGE = 1_000
FIRST_STEP_BACK = 16


class GrowingList:
    """This gives each item of a list once, however often it is asked for what is new.

    An item can appear before others that were read already, as rows are not committed in the order
    of their ids. The list's `count` shows that, and the reader then steps back to find it.
    """

    def __init__(
        self,
        connection: Connection,
        path: str,
        key: Sequence[str],
        query: Mapping[str, Any] | None = None,
        page: int | None = None,
    ) -> None:
        self._connection, self._path, self._key, self._query = connection, path, key, query or {}
        self._page = min(page or PAGE, PAGE)
        self._seen: set[Hashable] = set()

    def __len__(self) -> int:
        return len(self._seen)

    def new(self) -> Iterator[dict[str, Any]]:
        start, back = len(self._seen), FIRST_STEP_BACK
        while (yield from self._read_from(start)) > len(self._seen) and start:
            start, back = max(0, start - back), back * 4

    def _read_from(self, offset: int) -> Generator[dict[str, Any], None, int]:
        """Yield what is new from there on, and return how many items the list has."""
        while True:
            window = {"offset": offset, "limit": self._page}
            page = self._connection.get(self._path, {**self._query, **window})
            for item in page["items"]:
                if (key := tuple(item[name] for name in self._key)) not in self._seen:
                    self._seen.add(key)
                    yield item
            offset += len(page["items"])
            if offset >= page["count"] or not page["items"]:
                return int(page["count"])
