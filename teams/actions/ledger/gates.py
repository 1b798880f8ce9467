"""A gate keeps the calls to one model within its `max_concurrent_calls`, across all runs.

A call comes to its gate once it has its money, and calls pass in the order in which they were made.
"""

import hashlib
from collections.abc import Iterable

from django.db import transaction

from llm.model import ModelSpec
from teams.actions import locks, statements
from teams.actions.scheduling import dispatch
from teams.models import CallState

_AT_THE_GATE = f"gate = %(gate)s AND state = '{CallState.WAITING}' AND funded"
# Runs may give one model different widths. A locked call is being given up, and so is skipped.
_OPEN_NEXT = f"""
    WITH flying AS (
        SELECT count(*) FROM teams_call WHERE gate = %(gate)s AND state = '{CallState.OPEN}'
    ), next AS (
        SELECT id, gate_width FROM teams_call
        WHERE {_AT_THE_GATE} AND gate_width > (TABLE flying)
        AND (SELECT stop_reason FROM teams_experiment WHERE id = experiment_id) = ''
        ORDER BY id
        LIMIT greatest(
            (SELECT max(gate_width) FROM teams_call WHERE {_AT_THE_GATE}) - (TABLE flying), 0
        )
        FOR NO KEY UPDATE SKIP LOCKED
    ), opened AS (
        UPDATE teams_call SET state = '{CallState.OPEN}' WHERE id = ANY (ARRAY(
            SELECT id FROM (SELECT *, row_number() OVER (ORDER BY id) AS place FROM next) queue
            WHERE (TABLE flying) + place <= gate_width
        ))
        RETURNING id, pg_notify('{dispatch.CHANNEL}', agent_id::text)
    )
    SELECT ARRAY(SELECT id FROM opened)"""


def name(model: ModelSpec) -> str:
    return hashlib.sha256(f"{model.base_url} {model.name}".encode()).hexdigest()


def limiting(model: ModelSpec | None) -> set[str]:
    """Give the model's gate if it has a width, and else nothing."""
    return {name(model)} if model and model.max_concurrent_calls else set()


def open_next(gates: Iterable[str]) -> set[int]:
    """Open the calls that there is room for, wake their agents, and return the calls' ids."""
    opened: set[int] = set()
    for gate in sorted(gates):
        with transaction.atomic(savepoint=False):
            locks.take_gate(gate)
            (ids,) = statements.first_row(_OPEN_NEXT, gate=gate) or ([],)
        opened.update(ids)
    return opened
