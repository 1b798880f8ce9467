"""These reads tell which runs have news for a person, and since when. Reading is never a look."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.contrib.auth.models import AnonymousUser, User
from django.db.models import Max
from django.utils import timezone

from teams.models import Experiment, LogEntry, Look, Status

AWAY = timedelta(minutes=30)  # a shorter gap between two looks is part of one visit
KEPT = timedelta(hours=3)  # for so long after a return, another absence only adds to the digest
OLD_NEWS = timedelta(days=7)


def unread(user: User | AnonymousUser, runs: Collection[Experiment]) -> dict[int, datetime]:
    """Map the id of each run that has news for the person to the time at which that begins."""
    if not isinstance(user, User):
        return {}
    now = timezone.now()
    looks = {
        look.experiment_id: look for look in Look.objects.filter(user=user, experiment__in=runs)
    }
    entries = LogEntry.objects.filter(experiment__in=runs).values_list("experiment")
    logged = dict(entries.annotate(Max("created_at")).order_by())
    found = {}
    for run in runs:
        since = digest_start(looks.get(run.pk) or first_look(user, run, now), now)
        changes = (now if run.status == Status.RUNNING else None, run.ended_at, logged.get(run.pk))
        if since and any(at and at > since for at in changes):
            found[run.pk] = since
    return found


def first_look(user: User, run: Experiment, now: datetime) -> Look:
    """Stand in for the look of someone who has had none. For the owner, the launch was one."""
    awaited = run.owner_id == user.pk and now - (run.ended_at or now) < OLD_NEWS
    return Look(user=user, experiment=run, seen_at=run.created_at if awaited else now)


def digest_start(look: Look, now: datetime) -> datetime | None:
    """Return where the person's digest begins if they look now, or None if they have none."""
    still_reading = look.back_at and now - look.back_at < KEPT
    return look.seen_at if was_away(look, now) and not still_reading else look.unread_since


def was_away(look: Look, now: datetime) -> bool:
    return now - look.seen_at >= AWAY
