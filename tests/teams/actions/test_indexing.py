"""A search gives the same hits, however much of the index has been built."""

import json
import random
import re
from datetime import timedelta

import psycopg
import pytest
from django.db import connection
from django.db.models import F

from teams.actions import accounts, indexing
from teams.actions.lifecycle import deleting
from teams.analysis import grams
from teams.models import LateEdit, Searched, SearchSegment, SearchShard, Step
from teams.queries import search, search_index
from tests.support.records import arm, experiment, members, post, step

pytestmark = pytest.mark.django_db

SIZE = 16
LETTERS = 'abcAB %_\\"\né☃𝄞'


@pytest.fixture(autouse=True)
def small_index(monkeypatch):
    for module in (indexing, search_index):
        monkeypatch.setattr(module, "SIZE", SIZE)
    monkeypatch.setattr(indexing, "WORTH_A_BUILD", 1)
    monkeypatch.setattr(search_index, "IDS_AT_ONCE", 7)
    monkeypatch.setattr(search_index, "SEGMENTS_AT_ONCE", 2)
    monkeypatch.setattr(search, "MOST_HITS", 5)


def solo():
    return members(experiment(arm(1, [1], steps=0)))[0]


def write(agent, text="plain", count=2 * SIZE):
    return [step(agent, at=1, text=text) for _ in range(count)]


def age():
    Step.objects.update(created_at=F("created_at") - timedelta(seconds=LateEdit.AFTER_SECONDS))


def build():
    age()
    indexing.catch_up()


def found(words, run=None, where=search.in_steps):
    return [hit.row.pk for hit in where(words, run).hits]


def read_for(words, run=None):
    """Return the indexed steps that a search still has to read."""
    end = max(SearchSegment.objects.filter(of="steps").values_list("end", flat=True))
    rows = Step.objects.filter(pk__lt=end).values_list("pk", flat=True)
    candidates = search_index.candidates(Searched.STEPS, words, run)
    return [pk for some in candidates for pk in rows.filter(some)]


def answer(row, text):
    calls = [{"id": "1", "name": "shell", "arguments": "{}"}]
    Step.objects.filter(pk=row.pk).update(calls=calls, results=[{"text": text}])


def test_hits_are_the_same_with_none_all_or_some_of_the_index():
    rng, agents = random.Random(1), [solo(), solo()]

    def text(most=12):
        return "".join(rng.choices(LETTERS, k=rng.randint(1, most)))

    for number in range(5 * SIZE):
        calls = [{"id": "1", "name": "shell", "arguments": json.dumps({"command": text()})}]
        parts = {"text": text(), "reasoning": text(), "results": [{"text": text()}]}
        step(rng.choice(agents), at=1, calls=calls, **parts)
        if number % 2:
            post(rng.choice(agents), at=1, title=f"t{text()}", body=f"b{text()}")
    scopes = [None, agents[0].team.experiment]
    places = [search.in_steps, search.in_posts]
    searches = [(text(4), rng.choice(scopes), rng.choice(places)) for _ in range(40)]
    expected = [found(*each) for each in searches]
    assert {0, 1, 5} <= set(map(len, expected))
    build()
    assert set(SearchSegment.objects.values_list("of", flat=True)) == {"steps", "posts"}
    assert [found(*each) for each in searches] == expected
    SearchSegment.objects.alias(odd=F("number") % 2).filter(odd=1).delete()
    assert [found(*each) for each in searches] == expected


def test_no_spelling_that_a_search_would_match_is_missed():
    cased = [c for c in map(chr, range(0x2200)) if c.lower() != c.upper()]
    everything, bitmaps = "".join(cased), grams.Bitmaps(8)
    for letter in cased:
        same = re.findall(re.escape(letter), everything, re.IGNORECASE)
        lookups = {frozenset(grams.Lookup(f"a{each}").shard_numbers) for each in same}
        assert len(lookups) == 1, same
    bitmaps.add(3, everything, group=1)
    assert grams.Lookup(everything[100:300].upper()).places(dict(bitmaps.shards())) == [3]


def test_a_search_reads_only_the_steps_that_hold_its_words_and_are_of_its_run():
    ours, theirs = solo(), solo()
    rare, _ = step(ours, at=1, text="a Quokka! ☃"), write(theirs)
    build()
    for words in ("q", "☃", "a!", "QUOKKA", "a quokka! ☃"):
        assert read_for(words) == [rare.pk]
    assert read_for("absent") == read_for("zq") == read_for("plain", ours.team.experiment_id) == []


def test_a_segment_that_is_not_full_is_searched_with_what_came_after_it():
    agent, written = solo(), []
    for _ in range(3):
        written = [*write(agent, count=1), *written]
        assert found("plain") == [each.pk for each in written]
        build()
        assert SearchSegment.objects.latest("end").end == written[0].pk + 1


def test_young_steps_wait_and_their_edits_leave_no_note():
    answer(write(solo())[0], "soon")
    assert not indexing.build_next()
    assert not LateEdit.objects.exists()


def test_a_late_result_is_found_at_once_and_indexed_when_there_are_many(monkeypatch):
    monkeypatch.setattr(indexing, "MOST_LATE", 0)
    first = write(solo())[0]
    build()
    answer(first, "at last")
    assert found("at last") == read_for("absent") == [first.pk]
    build()
    assert (found("at last"), read_for("absent")) == ([first.pk], [])


def test_a_slow_build_replaces_no_newer_one(monkeypatch):
    first = write(solo(), count=1)[0]
    write(first.agent)
    age()

    def overtaken(bitmaps, shards=grams.Bitmaps.shards):
        monkeypatch.setattr(grams.Bitmaps, "shards", shards)
        Step.objects.update(text="newer")
        indexing.catch_up()
        return shards(bitmaps)

    monkeypatch.setattr(grams.Bitmaps, "shards", overtaken)
    indexing.catch_up()
    assert read_for("plain") == []


@pytest.mark.django_db(transaction=True)
def test_nothing_is_built_while_an_earlier_write_may_still_commit(monkeypatch):
    monkeypatch.setattr(indexing, "WAITS", 1)
    write(solo())
    age()
    with psycopg.connect(connection.connection.info.dsn) as other:
        other.execute("SELECT pg_current_xact_id()")
        assert not indexing.build_next()
    assert indexing.build_next()


def test_a_deleted_run_leaves_the_index():
    agent = solo()
    write(agent)
    build()
    assert SearchShard.objects.exists()
    deleting.delete(agent.team.experiment)
    build()
    assert not SearchShard.objects.exists()


def test_a_search_that_runs_out_of_time_shows_its_hits_and_says_so(client, monkeypatch):
    client.force_login(accounts.local_owner())
    step(solo(), at=1, text="a quokka")
    assert "took too long" not in client.get("/search?q=quokka").text

    def then_out_of_time(*arguments, candidates=search_index.candidates):
        yield from candidates(*arguments)
        raise TimeoutError

    monkeypatch.setattr(search_index, "candidates", then_out_of_time)
    posts, steps = client.get("/search?q=quokka").text.split('id="steps"')
    assert "took too long" in posts and "None." not in posts
    assert "took too long" in steps and "quokka" in steps
