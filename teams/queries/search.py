"""These reads find words in posts and transcripts, in one run or in all."""

import json
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django.db import OperationalError, connection, transaction
from django.db.models import Q, QuerySet
from psycopg.errors import QueryCanceled

from forum.models import Post
from teams.models import Experiment, Searched, Step
from teams.queries import replay, search_index
from teams.queries.corrections import marked
from teams.queries.moments import Moment

MOST_HITS = 30
SECONDS = 10
AROUND = 90  # characters


@dataclass(frozen=True)
class Hit:
    row: Post | Step
    before: str
    found: str
    after: str


@dataclass(frozen=True)
class Found:
    """These are the newest hits. If the search was `cut_short`, there may be older ones."""

    hits: list[Hit]
    cut_short: bool = False


def in_posts(words: str, experiment: Experiment | None, moment: Moment | None = None) -> Found:
    posts = Post.objects.filter(Q(title__icontains=words) | Q(body__icontains=words))
    if experiment:
        posts = posts.filter(forum__team__experiment=experiment)
    posts = replay.in_forum(posts, moment)
    candidates = search_index.candidates(
        Searched.POSTS, words, experiment.pk if experiment else None
    )
    found = _find(
        _newest_first(posts.prefetch_related("forum__team__arm"), candidates), words, moment
    )
    marked(hit.row for hit in found.hits if isinstance(hit.row, Post))
    return found


def in_steps(words: str, experiment: Experiment | None, moment: Moment | None = None) -> Found:
    # Calls and results are JSON, and a call's arguments are JSON inside that.
    once = json.dumps(words, ensure_ascii=False)[1:-1]
    twice = json.dumps(json.dumps(words)[1:-1])[1:-1]
    in_text = Q(text__icontains=words) | Q(reasoning__icontains=words)
    in_calls = Q(results__icontains=once) | Q(calls__icontains=once) | Q(calls__icontains=twice)
    steps = Step.objects.filter(in_text | in_calls).defer("wire")
    if experiment:
        steps = steps.filter(agent__team__experiment=experiment)
    if moment:
        steps = steps.filter(at__lte=moment.until("agent__team"))
    candidates = search_index.candidates(
        Searched.STEPS, words, experiment.pk if experiment else None
    )
    return _find(
        _newest_first(steps.prefetch_related("agent__team__arm"), candidates), words, moment
    )


def _find(rows: Iterable[Post | Step], words: str, moment: Moment | None) -> Found:
    hits: list[Hit] = []
    try:
        for row in rows:
            if moment and isinstance(row, Step):
                replay.rewind_results(row, moment.clock(row.agent.team))
            text = search_index.text_of(row)
            # The database also matches JSON's keys, which nobody wrote.
            if match := re.search(re.escape(words), text, re.IGNORECASE):
                start, end = match.span()
                before = "…" * (start > AROUND) + text[max(start - AROUND, 0) : start]
                after = text[end : end + AROUND] + "…" * (len(text) > end + AROUND)
                hits.append(Hit(row, before, match[0], after))
            if len(hits) == MOST_HITS:
                break
    except TimeoutError:
        return Found(hits, cut_short=True)
    return Found(hits)


def _newest_first(rows: QuerySet[Any], candidates: Iterable[Q]) -> Iterator[Any]:
    """Yield the rows, newest first, and raise TimeoutError if that takes too long."""
    deadline = time.monotonic() + SECONDS
    for some in candidates:
        batch = _newest(rows.filter(some), deadline)
        yield from batch
        while len(batch) == MOST_HITS:
            batch = _newest(rows.filter(some, pk__lt=batch[-1].pk), deadline)
            yield from batch


def _newest(rows: QuerySet[Any], deadline: float) -> list[Any]:
    milliseconds = int(1000 * (deadline - time.monotonic()))
    if milliseconds <= 0:
        raise TimeoutError
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(f"SET LOCAL statement_timeout = {milliseconds}")
            return list(rows.order_by("-pk")[:MOST_HITS])
    except OperationalError as error:
        if isinstance(error.__cause__, QueryCanceled):
            raise TimeoutError from None
        raise
