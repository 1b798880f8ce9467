"""These reads give the posts of teams' forums, with who read them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Min, Q
from django.db.models.functions import Left

from forum.models import Forum, Post
from sandbox.files import Files
from teams.models import Blob, Team
from teams.queries.corrections import marked

EXCERPT = 200


@dataclass(frozen=True)
class Reader:
    id: int
    name: str
    at: float


@dataclass(frozen=True)
class Entry:
    number: int
    post: Post | None  # None if the page already has it, with all its readers
    readers: list[Reader]


def entries(
    forum: Forum, numbers: range, kept: range, reads_seen: int, at: float | None
) -> list[Entry]:
    """Return an entry for each number. A post in `kept` is loaded only if it has a new read.

    The caller reads the forum's counters first, so all that they count is found, and maybe more.
    """
    stale = set(numbers) - set(kept)
    if kept:
        new_reads = forum.reads.filter(number__gt=reads_seen, post__number__in=kept)
        stale.update(new_reads.values_list("post__number", flat=True))
    posts = {post.number: post for post in marked(forum.posts.filter(number__in=stale))}
    readers = _readers(forum, list(posts.values()), at)
    return [Entry(n, posts.get(n), readers[n]) for n in numbers]


def with_readers(forum: Forum, posts: list[Post], at: float | None) -> list[Entry]:
    readers = _readers(forum, posts, at)
    return [Entry(post.number, post, readers[post.number]) for post in marked(posts)]


def latest(teams: Iterable[Team], count: int) -> dict[int, list[Post]]:
    """Map each team's forum to its newest posts. Each has an `excerpt` in place of its body."""
    wanted = Q(pk=None)
    for team in teams:
        if last := team.forum.post_count:  # which a replay has rewound
            wanted |= Q(forum=team.forum_id, number__range=(last - count + 1, last))
    rows = Post.objects.filter(wanted).defer("body").annotate(excerpt=Left("body", EXCERPT))
    posts: dict[int, list[Post]] = defaultdict(list)
    for post in marked(rows.order_by("-number")):
        posts[post.forum_id].append(post)
    return posts


def files_of(post: Post) -> Files:
    """Return the files that the post's author attached. Its solution is not among them."""
    return Blob.objects.get(pk=post.files_digest).files() if post.files_digest else {}


def _readers(forum: Forum, posts: list[Post], until: float | None) -> dict[int, list[Reader]]:
    """Map each post's number to its readers, in the order that they first read it."""
    reads = forum.reads.all() if until is None else forum.reads.filter(at__lte=until)
    first_reads = (
        reads.filter(post__in=posts)
        .values_list("post__number", "reader_id", "reader_name")
        .annotate(first=Min("at"))
        .order_by("first", "reader_id")
    )
    readers = defaultdict(list)
    for post_number, reader_id, name, at in first_reads:
        readers[post_number].append(Reader(reader_id, name, at))
    return readers
