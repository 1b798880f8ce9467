"""A window is the part of a long, growing, numbered list that a page shows."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from django.http import HttpRequest

OPENING = 20  # a page opens on this many of the newest entries
MOST = 100  # and grows to this many


@dataclass(frozen=True)
class Window:
    """It covers entries `first` to `last` of `count`. The page already has those up to `seen`."""

    first: int
    last: int
    count: int
    seen: int
    revision: int

    @property
    def kept(self) -> range:
        return range(self.first, min(self.seen, self.last) + 1)

    @property
    def older(self) -> int | None:
        return max(self.first - MOST, 1) if self.first > 1 else None

    @property
    def newer(self) -> int | None:
        return self.last + 1 if self.last < self.count else None

    @property
    def query(self) -> str:
        """The page's address needs this query to show the same entries when it is loaded afresh."""
        return "" if self.first == _newest(self.count) else f"?from={self.first}"


def window(request: HttpRequest, count: int, revision: int) -> Window:
    """A page that has its entries from another `revision` of their scores gets them all again."""
    first = min(number(request, "from") or _newest(count), max(count, 1))
    seen = cursor(request, "seen") if cursor(request, "revision") == revision else 0
    return Window(first, min(first + MOST - 1, count), count, seen, revision)


def cursor(request: HttpRequest, name: str) -> int:
    """Read a counter that a live page sent. A page that is being loaded has nothing yet."""
    return number(request, name) if "HX-Request" in request.headers else 0


def oldest(cursors: Iterable[str]) -> str:
    """Return a cursor from which an update brings what each of these pages lacks."""
    given = [dict(parse_qsl(each)) for each in set(cursors)]
    if len({each.get("revision") for each in given}) > 1:
        return ""
    common = set.intersection(*map(set, given))
    return urlencode({name: min(int(each[name]) for each in given) for name in sorted(common)})


def number(request: HttpRequest, name: str) -> int:
    """Read a whole number from the query, or return 0."""
    text = request.GET.get(name, "")
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else 0


def _newest(count: int) -> int:
    return max(count - OPENING + 1, 1)
