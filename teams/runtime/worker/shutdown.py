"""These flags say how far this worker has got in leaving. Each is set once, and stays set.

A worker that is `draining` or `stopping` takes no more work, and gives each agent up at its next
wait. A drain waits for what is in flight however long that takes, and a stop only for its grace.
"""

import threading

from teams.runtime import eviction
from teams.runtime.workspaces import snapshots

draining = threading.Event()
stopping = threading.Event()
hurried = threading.Event()
"""The worker was told not to wait for the end of its grace."""
cut_off = threading.Event()
"""The grace is over, and whatever is still in flight is cancelled."""
replaceable = threading.Event()
"""The deployment outlasts this worker, so another machine may come in its place."""
moving = threading.Event()
"""The worker is leaving, and another machine may take over its agents."""


def drain() -> None:
    draining.set()
    moving.set()


def stop() -> None:
    """Begin the grace. The heartbeat hands the work back as it ends, and then ends too."""
    if not stopping.is_set() and (replaceable.is_set() or snapshots.among_others.is_set()):
        moving.set()
    stopping.set()
    eviction.note_stop()


def hurry() -> None:
    """Stop, and cut off what is in flight at once."""
    stop()
    hurried.set()


def has_begun() -> bool:
    return stopping.is_set() or draining.is_set()
