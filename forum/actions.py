"""These actions post and read. Repeating one with the same key adds nothing."""

from collections.abc import Mapping
from dataclasses import dataclass

from django.db import transaction

from forum.models import MAX_BODY, MAX_TITLE, Forum, Post, Read


class ForumError(Exception):
    """The forum refused a request. The message is written for whoever made the request."""


@dataclass(frozen=True)
class Member:
    forum_id: int
    id: int
    name: str


@dataclass(frozen=True)
class StoredFiles:
    """A post lists its files. Their contents are stored outside the forum, under the digest."""

    digest: str
    sizes: Mapping[str, int]  # by path


@transaction.atomic
def post(
    author: Member,
    title: str,
    body: str,
    *,
    key: str,
    at: float,
    stamp: float | None = None,
    attachment_id: int | None = None,
    files: StoredFiles | None = None,
) -> Post:
    title = " ".join(title.split())
    if not title:
        raise ForumError("A post needs a title.")
    for part, text, limit in (("title", title, MAX_TITLE), ("body", body, MAX_BODY)):
        if len(text) > limit:
            raise ForumError(
                f"The {part} has {len(text):,} characters and the limit is {limit:,}. "
                "Nothing was posted; shorten it and post again."
            )
    forum = _lock(author.forum_id)
    if earlier := forum.posts.filter(key=key).first():
        return earlier
    forum.post_count += 1
    forum.save(update_fields=["post_count"])
    return forum.posts.create(
        number=forum.post_count,
        key=key,
        at=at,
        author_id=author.id,
        author_name=author.name,
        title=title,
        body=body,
        stamp=stamp,
        attachment_id=attachment_id,
        files=[{"path": path, "size": size} for path, size in files.sizes.items()] if files else [],
        files_digest=files.digest if files else "",
    )


@transaction.atomic
def read(reader: Member, number: int, *, key: str, at: float, delay: float = 0) -> Post:
    """Return a post of the reader's own forum, and record the read.

    Another member's post can be read only `delay` seconds after it was made.
    """
    forum = _lock(reader.forum_id)
    if not 1 <= number <= forum.post_count:
        known = f"Posts run from 1 to {forum.post_count}." if forum.post_count else "It is empty."
        raise ForumError(f"The forum has no post {number}. {known}")
    found = forum.posts.get(number=number)
    if delay and found.author_id != reader.id and found.at + delay > at:
        raise ForumError(f"Post {number} can't be seen yet.")
    if not forum.reads.filter(key=key).exists():
        forum.read_count += 1
        forum.save(update_fields=["read_count"])
        Read.objects.create(
            forum=forum,
            number=forum.read_count,
            key=key,
            at=at,
            post=found,
            reader_id=reader.id,
            reader_name=reader.name,
        )
    return found


def _lock(forum_id: int) -> Forum:
    return Forum.objects.select_for_update(no_key=True).get(pk=forum_id)
