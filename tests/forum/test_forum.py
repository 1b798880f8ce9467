from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from forum import actions, queries
from forum.actions import ForumError, Member
from forum.models import Forum, Post, Read


@pytest.fixture
def pair(db):
    forum = Forum.objects.create()
    return Member(forum.pk, 1, "alder"), Member(forum.pk, 2, "birch")


def test_a_repeated_request_adds_nothing_but_a_second_read_is_recorded(pair):
    author, reader = pair
    for _ in range(2):
        assert actions.post(author, "Title", "Body", key="p", at=1).number == 1
    for key in ("r1", "r1", "r2"):
        assert actions.read(reader, 1, key=key, at=2).body == "Body"
    assert (Post.objects.count(), Read.objects.count()) == (1, 2)


def test_titles_say_what_each_member_has_read(pair):
    author, reader = pair
    actions.post(author, " One\nline ", "", key="1", at=1, stamp=2.5, attachment_id=7)
    actions.post(author, "Two", "", key="2", at=2)
    actions.read(reader, 2, key="3", at=3)
    titles = queries.listing(reader).titles[::-1]
    assert [(t.title, t.stamp, t.attached, t.read, t.own) for t in titles] == [
        ("One line", 2.5, True, False, False),
        ("Two", None, False, True, False),
    ]


def test_a_member_of_another_forum_sees_nothing(pair):
    actions.post(pair[0], "Ours", "", key="1", at=1)
    stranger = Member(Forum.objects.create().pk, 3, "cedar")
    assert queries.listing(stranger).titles == []
    with pytest.raises(ForumError, match="no post 1"):
        actions.read(stranger, 1, key="2", at=2)


def test_the_limits_are_120_and_64000_characters(pair):
    actions.post(pair[0], "é" * 120, "é" * 64_000, key="1", at=1)
    for title, body in (("é" * 121, ""), ("t", "é" * 64_001), (" ", "")):
        with pytest.raises(ForumError):
            actions.post(pair[0], title, body, key="2", at=1)


def test_posts_made_at_once_are_numbered_without_gaps(transactional_db):
    author = Member(Forum.objects.create().pk, 1, "alder")

    def post(key):
        try:
            return actions.post(author, "t", "", key=str(key), at=0).number
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(post, range(40))) == list(range(1, 41))


def test_a_short_list_has_the_newest_and_the_unread(pair):
    author, reader = pair
    for number in range(1, 7):
        actions.post(author, "t", "", key=str(number), at=number)
        if number != 2:
            actions.read(reader, number, key=f"r{number}", at=9)
    found = queries.listing(reader, newest=2)
    assert ([title.number for title in found.titles], len(found.numbers)) == ([6, 5, 2], 6)


def test_a_delayed_post_is_seen_only_by_its_author(pair):
    author, reader = pair
    actions.post(author, "t", "", key="1", at=10)
    assert [queries.listing(each, until=9).numbers for each in pair] == [[1], []]
    with pytest.raises(ForumError, match="can't be seen yet"):
        actions.read(reader, 1, key="2", at=14, delay=5)
    assert actions.read(reader, 1, key="3", at=15, delay=5)
