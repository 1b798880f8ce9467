import math
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q

from forum.actions import Member
from forum.models import Post, Read


@dataclass(frozen=True)
class Title:
    number: int
    title: str
    author: str
    stamp: float | None
    attached: bool
    own: bool
    read: bool


@dataclass(frozen=True)
class Listing:
    titles: list[Title]  # newest first
    visible: int  # how many posts the reader can see, including those not listed


def listing(
    reader: Member,
    *,
    until: float = math.inf,
    newest: int | None = None,
    before: int | None = None,
    most: int = 500,
) -> Listing:
    """List the reader's own posts, and the others' posts that were made by the time `until`.

    `newest` keeps only that many of the latest posts, and any unread ones. `before` keeps only
    posts with lower numbers.
    """
    own = Q(author_id=reader.id)
    posts = Post.objects.filter(own | Q(at__lte=until), forum_id=reader.forum_id).order_by(
        "-number"
    )
    if before is not None:
        posts = posts.filter(number__lt=before)
    reads = Read.objects.filter(post=OuterRef("pk"), reader_id=reader.id)
    shown = posts.annotate(seen=Exists(reads))
    if newest is not None:
        shown = shown.filter(Q(pk__in=posts.values("pk")[:newest]) | ~own & Q(seen=False))
    rows = shown.values_list(
        "number", "title", "author_name", "stamp", "attachment_id", "author_id", "seen"
    )
    titles = [
        Title(number, title, author, stamp, attachment is not None, author_id == reader.id, seen)
        for number, title, author, stamp, attachment, author_id, seen in rows[:most]
    ]
    return Listing(titles, posts.count())
