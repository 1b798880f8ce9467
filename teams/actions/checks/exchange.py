"""One process asks for a check and waits, and a worker for evaluations answers it.

Both sides use only the check's row. A worker's heartbeat finds the row, so a check needs no Redis
and no free slot, and never waits in the queue of evaluations.
"""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.db.models.functions import Now

from inputs.faults import Fault, InputError
from inputs.quantities import format_duration
from inputs.text import storable_text
from sandbox.files import Files, pack, unpack
from sandbox.protocol import SandboxError
from teams.actions import statements
from teams.actions.scheduling import dispatch
from teams.models import Check, CheckKind, Role, Worker
from teams.queries.capacity import workers_may_come
from teams.queries.connections import release_connection
from teams.spec.needs import Needs, lacked_by_all

JOINING_SECONDS = 15.0  # a worker that was started with the web process joins within this time
UNCLAIMED_SECONDS = 300.0
SHORTEST_PAUSE, LONGEST_PAUSE = 0.02, 1.0


class NoWorker(SandboxError):
    """No worker takes checks now, so the problem is not at fault."""


@dataclass(frozen=True)
class Message:
    """A question or an answer has values that JSON can hold, and may have files."""

    values: dict[str, Any] = field(default_factory=dict)
    files: Files = field(default_factory=dict)


def ask(kind: CheckKind, question: Message, needs: Needs, seconds: float) -> Message:
    """Wait up to that long for a worker's answer, without holding a database connection.

    It raises the InputError or SandboxError that the worker met. It raises SandboxError too if no
    worker takes the check, or if the one that took it is lost.
    """
    packed = pack(question.files)
    with transaction.atomic():
        pk = Check.objects.create(
            kind=kind,
            needs=needs.to_json(),
            question=question.values,
            expires_at=Now() + timedelta(seconds=seconds),
        ).pk
        _store_files(pk, "question_files", packed)
    row = Check.objects.filter(pk=pk)
    try:
        dispatch.wake()
        answer = _wait_for_answer(pk, needs, seconds)
        if "faults" in answer:
            raise InputError(Fault(*fault) for fault in answer["faults"])
        if "error" in answer:
            raise SandboxError(answer["error"])
        files = row.values_list("answer_files", flat=True).get()
        return Message(answer["values"], unpack(bytes(files)))
    finally:
        row.delete()


@transaction.atomic
def claim(worker_id: UUID, kinds: Collection[str], suits: Callable[[Needs], bool]) -> Check | None:
    """Take the oldest waiting check of these kinds whose needs suit the worker."""
    waiting = Check.objects.filter(worker_id=None, kind__in=kinds, expires_at__gt=Now())
    able = [pk for pk, needs in waiting.values_list("pk", "needs") if suits(Needs.from_json(needs))]
    free = waiting.filter(pk__in=able).select_for_update(skip_locked=True)
    check = free.only("kind").order_by("pk").first()
    if check:
        Check.objects.filter(pk=check.pk).update(worker_id=worker_id)
    return check


def hand_back(worker_id: UUID, kept: Collection[int]) -> None:
    """Offer again the checks that this worker took and dropped without an answer."""
    dropped = Check.objects.filter(worker_id=worker_id, answer__isnull=True).exclude(pk__in=kept)
    dropped.update(worker_id=None)


def question_of(check: Check) -> Message:
    """Read the question. It raises Check.DoesNotExist if nobody waits for the answer any more."""
    values, files = Check.objects.values_list("question", "question_files").get(pk=check.pk)
    return Message(values, unpack(bytes(files)))


def record_answer(check: Check, answer: Message | InputError | SandboxError) -> None:
    row = Check.objects.filter(pk=check.pk)
    if isinstance(answer, Message):
        _store_files(check.pk, "answer_files", pack(answer.files))
        row.update(answer={"values": answer.values})
    elif isinstance(answer, InputError):
        faults = [[storable_text(f.field), storable_text(f.message)] for f in answer.faults]
        row.update(answer={"faults": faults})
    else:
        row.update(answer={"error": storable_text(str(answer))})


def drop_expired() -> None:
    """Delete the checks of processes that were killed while they waited."""
    Check.objects.filter(expires_at__lt=Now() - timedelta(minutes=1)).delete()


def _store_files(pk: int, column: str, packed: bytes) -> None:
    update = f"UPDATE teams_check SET {column} = {{data}} WHERE id = %(pk)s RETURNING id"
    statements.write_bytes(update, packed, pk=pk)


def _wait_for_answer(pk: int, needs: Needs, seconds: float) -> dict[str, Any]:
    alive = Exists(Worker.objects.alive().filter(pk=OuterRef("worker_id")))
    row = Check.objects.filter(pk=pk).values_list("worker_id", "answer", alive)
    patience = UNCLAIMED_SECONDS if workers_may_come() else JOINING_SECONDS
    began = offered_at = time.monotonic()
    while (waited := time.monotonic() - began) < seconds:
        _pause(min(max(waited / 10, SHORTEST_PAUSE), LONGEST_PAUSE))
        worker_id, answer, held = row.first() or (None, None, False)
        if answer is not None:
            return dict(answer)
        if worker_id:
            if not held:
                raise SandboxError("The worker that was checking the problem stopped. Try again.")
        elif Worker.objects.can_run(Role.EVALUATIONS, needs):
            offered_at = time.monotonic()
            if waited > UNCLAIMED_SECONDS:
                raise NoWorker("The workers are busy checking other problems. Try again later.")
        elif time.monotonic() - offered_at >= patience:
            lacked = lacked_by_all(needs, Worker.objects.offers(Role.EVALUATIONS))
            which = f"for evaluations with {lacked}" if lacked else "for evaluations"
            raise NoWorker(
                f"No worker {which} is running, and only one can check the problem. "
                "Start one with `pat worker --role evaluations`, or wait for one that is starting, "
                "and try again."
            )
    raise SandboxError(
        f"No worker finished checking the problem in {format_duration(seconds)}. "
        "Read logs/evaluations.log in the workers' data folders, and try again."
    )


def _pause(seconds: float) -> None:
    release_connection()
    time.sleep(seconds)
