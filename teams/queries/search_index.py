"""These reads narrow a search to the steps or posts that may hold its phrase."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.db.models import F, Q, QuerySet

from forum.models import Post
from teams.models import LateEdit, Searched, SearchSegment, SearchShard, Step
from teams.queries.transcript import exchanges

SIZE = SearchSegment.SIZE
SEGMENTS_AT_ONCE = 32
IDS_AT_ONCE = 500


def indexed_rows(of: Searched) -> QuerySet[Any]:
    """Return the rows with all that `text_of` reads, and with their experiment's id as `run`."""
    if of is Searched.POSTS:
        return Post.objects.only("title", "body").annotate(run=F("forum__team__experiment"))
    steps = Step.objects.only("text", "reasoning", "calls", "results").order_by()
    return steps.annotate(run=F("agent__team__experiment"))


def text_of(row: Post | Step) -> str:
    if isinstance(row, Post):
        return f"{row.title} · {row.body}"
    parts = [row.text, row.reasoning]
    for exchange in exchanges(row):
        parts += [exchange.tool, *(argument.text for argument in exchange.arguments)]
        parts.append(exchange.result.text if exchange.result else "")
    return " · ".join(filter(None, parts))


def candidates(of: Searched, words: str, run: int | None) -> Iterator[Q]:
    """Yield conditions on ids, newest first. Every row that holds the words meets one of them.

    Rows that are not indexed yet, or have changed since, are all candidates.
    """
    ids: list[int] = []
    older = Q()
    for covered, found in _by_segment(of, words, run):
        if older != Q(pk__lt=covered.stop):  # some ids between the two are in no segment
            yield from (Q(pk__in=ids), older & Q(pk__gte=covered.stop))
            ids = []
        ids, older = ids + found, Q(pk__lt=covered.start)
        while len(ids) >= IDS_AT_ONCE:
            yield Q(pk__in=ids[:IDS_AT_ONCE])
            ids = ids[IDS_AT_ONCE:]
    yield from (Q(pk__in=ids), older)


def late_edits(of: Searched) -> dict[int, set[int]]:
    """Return the ids of the rows that changed late, by the numbers of their segments."""
    edited = defaultdict(set)
    if of is Searched.STEPS:
        for pk in LateEdit.objects.values_list("step_id", flat=True):
            edited[pk // SIZE].add(pk)
    return edited


def _by_segment(of: Searched, words: str, run: int | None) -> Iterator[tuple[range, list[int]]]:
    """Yield the ids that each segment covers, and the candidates among them, newest first."""
    from teams.analysis.grams import Lookup  # numpy is loaded only by a process that needs it

    lookup = Lookup(words, run)
    edited = late_edits(of)  # first, as a new build of a segment deletes its edits
    segments = list(SearchSegment.objects.filter(of=of).order_by("-number"))
    for start in range(0, len(segments), SEGMENTS_AT_ONCE):
        batch = segments[start : start + SEGMENTS_AT_ONCE]
        wanted = [each.pk for each in batch if run is None or run in each.runs]
        stored = SearchShard.objects.filter(segment__in=wanted, number__in=lookup.shard_numbers)
        shards: dict[int, dict[int, bytes]] = defaultdict(dict)
        for pk, number, bitmaps in stored.values_list("segment", "number", "bitmaps"):
            shards[pk][number] = bytes(bitmaps)
        for segment in batch:
            covered = range(segment.number * SIZE, segment.end)
            found = {covered.start + place for place in lookup.places(shards[segment.pk])}
            found.update(edited.get(segment.number, ()))
            yield covered, sorted((pk for pk in found if pk in covered), reverse=True)
