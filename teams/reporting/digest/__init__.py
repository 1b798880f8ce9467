"""A digest says what has changed in a run since some time, for someone who comes back to it.

That time is on the wall clock, as teams' clocks start at different times and may stand still.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from teams.models import Experiment, LogEntry, LogKind
from teams.reporting.digest.bests import Bests, new_bests
from teams.reporting.digest.money import Money, money_left
from teams.reporting.digest.posts import Posts, built_on
from teams.reporting.digest.stuck import Stuck, stuck_teams

# A row may commit after a later one, and a page lags a little. So a look is taken to be this early.
OVERLAP = timedelta(seconds=30)
MOST_ROWS = 5  # of each list
MOST_EVENTS = 3

_HALTS = (LogKind.PAUSED, LogKind.FINISHED, LogKind.STOPPED, LogKind.FAILED)


@dataclass(frozen=True)
class Digest:
    since: datetime
    until: datetime
    halted_at: datetime | None  # when the run ended or paused, unless it is at work
    events: list[LogEntry]  # the newest first, without that end or pause
    more_events: int
    bests: Bests
    posts: Posts
    stuck: Stuck
    money: Money


def digest(run: Experiment, since: datetime, *, after_look: bool = False) -> Digest:
    """Sum the run up. It takes the same few queries for a run of any size."""
    now, start = timezone.now(), since - OVERLAP if after_look else since
    halted = run.ended_at or run.pause_reason
    halt = run.log.filter(kind__in=_HALTS).last() if halted else None
    events = run.log.filter(created_at__gt=start).exclude(pk__in=[halt.pk] if halt else [])
    return Digest(
        since=since,
        until=now,
        halted_at=run.ended_at or (halt.created_at if halt else None),
        events=list(events.order_by("-pk")[:MOST_EVENTS]),
        more_events=max(events.count() - MOST_EVENTS, 0),
        bests=new_bests(run, start, MOST_ROWS),
        posts=built_on(run, start, MOST_ROWS),
        stuck=stuck_teams(run, start, MOST_ROWS),
        money=money_left(run, now),
    )
