"""A study may take an hour to prepare, so a thread launches it, and a row tells how far it is.

The row leaves the state `preparing` once. The transaction that stores the runs makes that move or
fails, so a launch that was called off or given up for lost starts nothing.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from inputs.faults import Fault, InputError
from inputs.text import storable_text
from sandbox.protocol import SandboxError
from teams.actions import chores, drafts
from teams.actions.checks.worker_checker import WorkerChecker
from teams.actions.lifecycle.launch import Watcher, check_and_launch
from teams.analysis.warning import RunWarning
from teams.models import DraftState, Experiment, Launch, LaunchDraft, LaunchState, Receipt
from teams.models.launches import storable_faults
from teams.planning import caps
from teams.planning.plans import Outline

logger = logging.getLogger(__name__)

MOST_AT_ONCE = 3  # of one person
BEAT_SECONDS = 5.0
LOST_AFTER = timedelta(seconds=60)
KEPT = timedelta(days=7)
CALLED_OFF = "The launch was called off."
INTERRUPTED = "The server stopped while it prepared the problems. Launch again."
FAILED = "The server failed while it prepared the problems. An administrator can read its log."


def begin(
    outlines: Sequence[Outline],
    draft: LaunchDraft | None = None,
    stored: Callable[[Launch], None] = lambda _: None,
) -> Launch:
    """Start to prepare and launch these, and return at once. It raises InputError.

    If the launch is refused later, the `draft` that it came from is open again. `stored` is the
    last thing in the transaction that stores the launch.
    """
    caps.require_cap(outlines)
    owner = outlines[0].owner
    if of(owner).filter(state=LaunchState.PREPARING).count() >= MOST_AT_ONCE:
        busy = f"You have {MOST_AT_ONCE} launches under way. Wait for one, or call it off."
        raise InputError(busy)
    Launch.objects.filter(seen_at__lt=Now() - KEPT).delete()
    with transaction.atomic():
        study = outlines[0].spec.study or ""
        launch = Launch.objects.create(owner=owner, study=study, problems=len(outlines))
        if draft:
            drafts.mark_launched(draft, launch=launch)
        stored(launch)
    _start(launch.pk, outlines)
    return launch


def of(owner: User) -> QuerySet[Launch]:
    """Return the person's launches, once those whose server has stopped are marked as refused."""
    refuse_lost(owner)
    return Launch.objects.filter(owner=owner).order_by("pk")


def refuse_lost(owner: User) -> None:
    lost = Launch.objects.filter(owner=owner, seen_at__lt=Now() - LOST_AFTER)
    _refuse(lost, [Fault("", INTERRUPTED)])


def call_off(launch: Launch) -> None:
    """This changes nothing if the launch has ended."""
    _refuse(Launch.objects.filter(pk=launch.pk), [Fault("", CALLED_OFF), *launch.faults])


def mark_shown(launch: Launch) -> None:
    Launch.objects.filter(pk=launch.pk).update(shown=True)


def carry_out(pk: int, outlines: Sequence[Outline]) -> None:
    """Prepare and launch, and record what came of it."""
    row = Launch.objects.filter(pk=pk)
    try:
        check_and_launch(outlines, WorkerChecker(), watcher=_Recorder(row))
    except InputError as error:
        _refuse(row, error.faults)
    except SandboxError as error:
        _refuse(row, [Fault("", str(error))])
    except Exception:
        logger.exception("Launch %s failed", pk)
        _refuse(row, [Fault("", FAILED)])


class _Recorder(Watcher):
    def __init__(self, row: QuerySet[Launch]) -> None:
        self._row = row.filter(state=LaunchState.PREPARING)

    def preparing(self, done: int, slug: str, faults: Sequence[Fault]) -> None:
        self._update(done=done, current=slug, found_faults=storable_faults(faults))

    def stored(self, experiments: Sequence[Experiment], warnings: Sequence[RunWarning]) -> None:
        self._update(
            state=LaunchState.LAUNCHED,
            done=len(experiments),
            current="",
            experiments=[each.pk for each in experiments],
            warnings=[storable_text(each.text) for each in warnings],
        )

    def _update(self, **columns: object) -> None:
        if not self._row.update(**columns):
            raise InputError(CALLED_OFF)


def _start(pk: int, outlines: Sequence[Outline]) -> None:
    ended = threading.Event()

    def work() -> None:
        try:
            carry_out(pk, outlines)
        finally:
            ended.set()
            connection.close()

    def beat() -> None:
        Launch.objects.filter(pk=pk).update(seen_at=Now())

    threading.Thread(target=work, daemon=True).start()
    chores.repeat_aside(beat, BEAT_SECONDS, ended)


def _refuse(rows: QuerySet[Launch], faults: Sequence[Fault]) -> None:
    for launch in rows.filter(state=LaunchState.PREPARING):
        with transaction.atomic():
            preparing = rows.filter(pk=launch.pk, state=LaunchState.PREPARING)
            found = storable_faults(faults)
            if preparing.update(state=LaunchState.REFUSED, current="", found_faults=found):
                launch.drafts.update(state=DraftState.OPEN, checked=True, found_faults=found)
                Receipt.objects.filter(launch=launch).delete()
