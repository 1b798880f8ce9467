"""These actions keep a worker's row, from when it joins until it leaves."""

from typing import Any
from uuid import UUID

from django.db.models.functions import Now

from teams.actions.scheduling import dispatch
from teams.models import Worker


def join(worker: Worker) -> None:
    worker.seen_at = Now()
    worker.save(force_insert=True)


def beat(worker_id: UUID, disk_warning: str) -> bool:
    """Renew all of the worker's leases. Return False if it has no row, and so must join."""
    own = Worker.objects.filter(pk=worker_id)
    return bool(own.update(seen_at=Now(), disk_warning=disk_warning))


def state_offer(worker_id: UUID, columns: dict[str, Any]) -> None:
    Worker.objects.filter(pk=worker_id).update(**columns)


def leave(worker_id: UUID) -> None:
    Worker.objects.filter(pk=worker_id).delete()


def drain(worker_id: UUID) -> None:
    """Have the worker take no more work, hand its agents on after their current call, and stop."""
    Worker.objects.filter(pk=worker_id).update(draining=True)
    dispatch.wake()
