"""These actions build the search's index, behind the writers of steps and posts.

A search reads whatever is not indexed, so its results never depend on how far this has come.
"""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, cast

from django.db import transaction
from django.db.models import Max, Min, QuerySet

from teams.actions import statements
from teams.models import Experiment, LateEdit, Searched, SearchSegment, SearchShard, Step
from teams.queries.search_index import SIZE, indexed_rows, late_edits, text_of

PASS_SECONDS = 10.0
WORTH_A_BUILD = 512  # new rows in the newest segment, which is not yet full
MOST_LATE = 500  # steps that every search reads, before their segments are built again
WAITS, PAUSE = 40, 0.05  # for earlier transactions to end

_WRITERS = """
    SELECT clock_timestamp(), ARRAY(
        SELECT backend_xid::text FROM pg_stat_activity
        WHERE datname = current_database() AND backend_xid IS NOT NULL AND pid <> pg_backend_pid()
    )"""


def catch_up() -> None:
    while build_next():
        pass


def build_next() -> bool:
    """Build the segment that most needs it, and tell whether there was one that could be built."""
    for of in Searched:
        rows = indexed_rows(of).model.objects
        ids = rows.aggregate(start=Min("pk", default=0), stop=Max("pk", default=-1) + 1)
        for number in _due(of, range(ids["start"], ids["stop"])):
            first = number * SIZE
            if _build(of, range(first, min(max(ids["stop"], first), first + SIZE))):
                return True
    return False


def _due(of: Searched, stored: range) -> Iterator[int]:
    """Yield the numbers of the segments that lack rows, cover a deleted run, or are stale."""
    segments = list(SearchSegment.objects.filter(of=of))
    ends = {each.number: each.end for each in segments}
    newest = stored.stop // SIZE
    if stored.stop - max(ends.get(newest, newest * SIZE), stored.start) >= WORTH_A_BUILD:
        yield newest
    full = reversed(range(stored.start // SIZE, newest))
    yield from (number for number in full if ends.get(number) != (number + 1) * SIZE)
    if not segments:
        return
    runs = set(Experiment.objects.values_list("pk", flat=True))
    yield from (each.number for each in segments if not runs.issuperset(each.runs))
    late = {number: len(steps) for number, steps in late_edits(of).items() if number in ends}
    if sum(late.values()) > MOST_LATE:
        yield max(late, key=late.__getitem__)


def _build(of: Searched, ids: range) -> bool:
    from teams.analysis.grams import Bitmaps  # numpy is loaded only by a process that needs it

    number, rows = ids.start // SIZE, indexed_rows(of).filter(pk__gte=ids.start, pk__lt=ids.stop)
    if not _settled(rows):
        return False
    segment = SearchSegment.objects.filter(of=of, number=number)
    builds = segment.values_list("builds", flat=True).first() or 0
    edits = LateEdit.objects.filter(step_id__gte=ids.start, step_id__lt=ids.start + SIZE)
    covered_edits = list(edits.values_list("pk", flat=True)) if of is Searched.STEPS else []
    bitmaps, runs = Bitmaps(SIZE), set()
    for row in rows.iterator(chunk_size=200):
        bitmaps.add(row.pk - ids.start, text_of(row), row.run or 0)
        runs.add(row.run)
    shards = list(bitmaps.shards())
    with transaction.atomic():
        stored, _ = SearchSegment.objects.get_or_create(of=of, number=number)
        # If another process has built it meanwhile, that build may be the newer.
        unchanged = segment.filter(builds=builds)
        if unchanged.update(builds=builds + 1, end=ids.stop, runs=sorted(filter(None, runs))):
            SearchShard.objects.filter(segment=stored).delete()
            SearchShard.objects.bulk_create(
                (SearchShard(segment=stored, number=n, bitmaps=bits) for n, bits in shards),
                batch_size=500,
            )
            LateEdit.objects.filter(pk__in=covered_edits).delete()
    return True


def _settled(rows: QuerySet[Any]) -> bool:
    """Tell whether all of these rows have been committed, and any change will leave a LateEdit."""
    now, earlier = _writers()
    recent = now - timedelta(seconds=LateEdit.AFTER_SECONDS)
    for _ in range(WAITS):
        if earlier.isdisjoint(_writers()[1]):  # ids commit out of order
            return rows.model is not Step or not rows.filter(created_at__gt=recent).exists()
        time.sleep(PAUSE)
    return False


def _writers() -> tuple[datetime, set[str]]:
    """Return the database's time, and the ids of the other open transactions that have written."""
    now, transactions = cast(tuple[datetime, list[str]], statements.first_row(_WRITERS))
    return now, set(transactions)
