"""This module states the one order in which locks are taken, so that no two writers deadlock.

A transaction may skip any of these, but it never waits for an earlier one than it holds:

1. ADMISSION, by whoever decides which teams start.
2. The locks of whole runs, by their ids. Whatever changes many rows of a run takes its lock alone,
   and a verdict shares it. So such a change meets only workers that each write for one agent.
3. The rows of an arm, an evaluation, a submission and an agent, in that order.
4. BLOBS, shared by all that store one. Whoever deletes blobs takes it alone, and holds no other.
5. The rows of a forum and of a team.
6. CALLS, by whoever decides which model calls may be made.
7. The row of an experiment. Only admission holds those of several.
8. The row of an account.

Whoever only shares BLOBS waits for no holder of another lock, and so may take it earlier.
"""

from collections.abc import Iterable
from enum import IntEnum

from teams.actions import statements


class Lock(IntEnum):
    ADMISSION = 0x70617401
    CALLS = 0x70617402
    BLOBS = 0x70617403


_FIRST_RUN = 0x70617404 << 32


def take(lock: Lock, *, shared: bool = False) -> None:
    """Wait for the lock, and hold it until the transaction ends."""
    _take(lock.value, shared=shared)


def take_runs(experiment_ids: Iterable[int], *, shared: bool = False) -> None:
    """Wait for the locks of these runs, and hold them until the transaction ends."""
    for pk in sorted(set(experiment_ids)):
        _take(_FIRST_RUN + pk, shared=shared)


def _take(key: int, *, shared: bool) -> None:
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    statements.first_row(f"SELECT {function}(%(key)s::bigint)", key=key)
