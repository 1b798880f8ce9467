"""These actions record that a person is looking at a run, and that they have read its digest."""

from datetime import datetime

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from teams.actions import locks
from teams.models import Experiment, Look
from teams.queries.looks import AWAY, digest_start, first_look, was_away


@transaction.atomic
def record(user: User, run: Experiment, *, read_until: datetime | None = None) -> bool:
    """Record a look, and tell whether it ends an absence. The digest of that is kept for them.

    `read_until` is the time at which a digest that they have now read was made. If that is long
    ago, as in a tab that was left open, what came after it stays unread.
    """
    locks.take_runs([run.pk], shared=True)
    if not Experiment.objects.filter(pk=run.pk).exists():
        return False
    now = timezone.now()
    Look.objects.bulk_create([first_look(user, run, now)], ignore_conflicts=True)
    look = Look.objects.select_for_update().get(user=user, experiment=run)
    returned, since = was_away(look, now), digest_start(look, now)
    if since and read_until:
        since = max(since, read_until) if now - read_until >= AWAY else None
    if since != look.unread_since:
        look.unread_since, look.back_at = since, since and now
    look.seen_at = now
    look.save()
    return returned
