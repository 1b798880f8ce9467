"""This module states the one order in which locks are taken, so that no two writers deadlock.

A transaction may skip any of these, but it never waits for an earlier one than it holds:

1. ADMISSION, by whoever decides which agents start, or LAUNCH, by whoever stores new runs.
2. The locks of whole runs, by their ids. Whatever changes many rows of a run takes its lock alone,
   and a verdict shares it.
3. The rows of an arm, an evaluation, a submission, an agent, its seat and the seat's calls, in
   that order.
4. The rows of a forum and of a team.
5. The row of an experiment. Only admission holds those of several. It guards the run's money, and
   its holder alone may wait for the rows of the run's waiting calls.
6. The row of an account, then that of a launch, and then that of a receipt. A deletion takes
   the tallies of deleted runs after the account, by their names.
7. The gates of models, by their names. Runs share these, so the holder of one waits for no row.

A writer without the run's lock waits for at most one row of each table, and skips the locked ones
if it wants several. So the holder of a run's lock may take one table's rows in any order. If it
holds that lock alone, it may also take at any time the rows that no other writer then waits for:
submissions, and all but the evaluations of a run that it deletes.

BLOBS stands outside this order. All that store a blob share it, and whoever deletes blobs takes it
alone and holds no other. Storing a blob waits for whoever is storing the same one, so only the
holder of LAUNCH stores several in one transaction.
"""

from collections.abc import Iterable
from enum import IntEnum

from teams.actions import statements


class Lock(IntEnum):
    ADMISSION = 0x70617401
    BLOBS = 0x70617403
    LAUNCH = 0x70617404


_FIRST_RUN = 0x70617404 << 32
_FIRST_GATE = 0x71 << 56


def take(lock: Lock, *, shared: bool = False) -> None:
    """Wait for the lock, and hold it until the transaction ends."""
    _take(lock.value, shared=shared)


def take_runs(experiment_ids: Iterable[int], *, shared: bool = False) -> None:
    """Wait for the locks of these runs, and hold them until the transaction ends."""
    for pk in sorted(set(experiment_ids)):
        _take(_FIRST_RUN + pk, shared=shared)


def take_gate(gate: str) -> None:
    """Wait for the lock of the gate with this hexadecimal name, until the transaction ends."""
    _take(_FIRST_GATE + int(gate[:14], 16), shared=False)


def _take(key: int, *, shared: bool) -> None:
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    statements.first_row(f"SELECT {function}(%(key)s::bigint)", key=key)
