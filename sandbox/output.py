"""An excerpt keeps the start and the end of a stream of any length, in bounded memory."""

from collections.abc import Callable


class Excerpt:
    def __init__(self, limit: int, copy_to: Callable[[bytes], None] | None = None) -> None:
        self.limit = limit
        self._copy_to = copy_to
        self.total = 0
        self._head = bytearray()
        self._tail = bytearray()

    def add(self, chunk: bytes) -> None:
        if self._copy_to:
            self._copy_to(chunk)
        self.total += len(chunk)
        self._head += chunk[: self.limit - len(self._head)]
        self._tail += chunk
        del self._tail[: max(0, len(self._tail) - self.limit)]

    def text(self) -> str:
        """Return at most `limit` characters, with a line in place of what was left out."""
        if self.total <= self.limit:
            return _decode(self._head)
        kept = self.limit - len(_gap(self.total))
        if kept < 2:
            return _decode(self._head)
        head, tail = self._head[: kept - kept // 2], self._tail[-(kept // 2) :]
        return _decode(head) + _gap(self.total - kept) + _decode(tail)


def _gap(size: int) -> str:
    return f"\n[... {size:,} bytes left out ...]\n"


def _decode(data: bytearray) -> str:
    return data.decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}")
