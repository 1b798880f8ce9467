"""This Celery thread pool fetches the next task as soon as a thread is free."""

import os
from typing import Any

from celery.concurrency.thread import TaskPool


class WakingPool(TaskPool):  # type: ignore[misc]
    """This pool wakes Celery's event loop whenever a thread finishes.

    A full worker stops reading its queue, and the loop would then sleep for a second or more.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._bell = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)

    def register_with_event_loop(self, hub: Any) -> None:
        hub.add_reader(self._bell, os.eventfd_read, self._bell)

    def on_apply(self, *args: Any, **kwargs: Any) -> Any:
        result = super().on_apply(*args, **kwargs)
        result.f.add_done_callback(lambda _: os.eventfd_write(self._bell, 1))
        return result
