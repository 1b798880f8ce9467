"""Calls that wait for money get it strictly in turn, so a cheap arm can't pass a dear one."""

from collections.abc import Iterator
from itertools import chain, takewhile

from django.db import transaction
from django.db.models.functions import Now

from teams.actions import statements
from teams.actions.ledger import spending
from teams.actions.scheduling import dispatch
from teams.models import Call, CallState, Experiment

_FUND = f"""
    WITH funded AS (
        UPDATE teams_call SET funded = true,
            state = CASE WHEN gate_width IS NULL THEN '{CallState.OPEN}' ELSE state END
        WHERE id = ANY (%(calls)s::bigint[]) RETURNING agent_id, state
    )
    SELECT count(pg_notify('{dispatch.CHANNEL}', agent_id::text)) FROM funded
    WHERE state = '{CallState.OPEN}'"""


@transaction.atomic(savepoint=False)
def fund(experiment_id: int) -> tuple[set[int], set[str]]:
    """Fund the waiting calls that fit. Give the ids of those now open, and the gates of the rest.

    If the next call doesn't fit and no money can come back, the run has reached its cap.
    """
    run = spending.lock_run(experiment_id)
    if run is None or run.stop_reason or run.max_cost is None:
        return set(), set()
    row = Experiment.objects.filter(pk=run.pk)
    queue = _waiting(run)
    if (first := next(queue, None)) is None:
        row.filter(calls_await_money=True).update(calls_await_money=False)
        return set(), set()
    budget = spending.RemainingBudget(run)
    funded = list(takewhile(lambda call: budget.take(call.reserved), chain([first], queue)))
    if funded:
        statements.first_row(_FUND, calls=[call.pk for call in funded])
    row.update(
        promised=budget.promised,
        calls_await_money=budget.has_refused,
        allowance=budget.allowance,
        allowance_until=Now() + spending.ALLOWANCE_LASTS,
    )
    budget.end_run_if_spent()
    opened = {call.pk for call in funded if call.gate_width is None}
    return opened, {call.gate for call in funded if call.gate_width}


def _waiting(run: Experiment) -> Iterator[Call]:
    """Read the queue in growing batches, as thousands may wait while only the first few fit."""
    queue = run.calls.filter(state=CallState.WAITING, funded=False).order_by("pk")
    after, size = 0, 8
    while True:
        batch = list(queue.filter(pk__gt=after)[:size])
        yield from batch
        if len(batch) < size:
            return
        after, size = batch[-1].pk, size * 4
