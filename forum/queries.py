import math
import re
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, QuerySet

from forum.actions import Member
from forum.models import Post, Read

MAX_QUERY = 200
_TERM = re.compile(r'"([^"]*)"|([^\s",]+)')  # a phrase in quotes, or a word


@dataclass(frozen=True)
class Title:
    number: int
    title: str
    author: str
    stamp: float | None
    attached: bool
    file_count: int
    own: bool
    read: bool


@dataclass(frozen=True)
class Listing:
    titles: list[Title]  # newest first
    numbers: list[int]  # of all that were found, newest first, including those not listed


def listing(
    reader: Member,
    *,
    until: float = math.inf,
    newest: int | None = None,
    before: int | None = None,
    query: str = "",
    most: int = 500,
) -> Listing:
    """List the reader's own posts, and the others' posts that were made by the time `until`.

    `before` keeps only posts with lower numbers. `query` keeps only those that have each of its
    words or quoted phrases in their title or body, in any case. Of what is then left, `newest`
    keeps only that many of the latest posts, and any unread ones.
    """
    posts = _visible(reader, until).order_by("-number")
    if before is not None:
        posts = posts.filter(number__lt=before)
    for term in {phrase or word for phrase, word in _TERM.findall(query)}:
        posts = posts.filter(Q(title__icontains=term) | Q(body__icontains=term))
    numbers = list(posts.values_list("number", flat=True))
    if not numbers:
        return Listing([], [])
    shown = posts.filter(number__lte=numbers[0]).annotate(seen=_read_by(reader))
    if newest is not None and newest < len(numbers):
        shown = shown.filter(
            Q(number__gt=numbers[newest]) | ~Q(author_id=reader.id) & Q(seen=False)
        )
    rows = shown.values_list(
        "number", "title", "author_name", "stamp", "attachment_id", "files", "author_id", "seen"
    )
    titles = [
        Title(number, title, name, stamp, solution is not None, len(files), by == reader.id, seen)
        for number, title, name, stamp, solution, files, by, seen in rows[:most]
    ]
    return Listing(titles, numbers)


def unread_count(reader: Member, *, until: float = math.inf) -> int:
    """Count the posts that others had made by the time `until`, and the reader has not read."""
    return _visible(reader, until).exclude(author_id=reader.id).filter(~_read_by(reader)).count()


def _visible(reader: Member, until: float) -> QuerySet[Post]:
    return Post.objects.filter(Q(author_id=reader.id) | Q(at__lte=until), forum_id=reader.forum_id)


def _read_by(reader: Member) -> Exists:
    return Exists(Read.objects.filter(post=OuterRef("pk"), reader_id=reader.id))
