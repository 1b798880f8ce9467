"""This module turns a run's progress into a stream of what has happened in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pat import rows
from pat.connection import Connection
from pat.lists import GrowingList
from pat.polling import Progress

STATUS_FIELDS = ("status", "stop_reason", "pause_reason", "detail", "provisional")


@dataclass(frozen=True)
class Event:
    """For a `submission` or a `post`, `data` is its row."""

    kind: Literal["status", "best", "submission", "post"]
    data: rows.Row


class Feed:
    def __init__(self, connection: Connection, run: int) -> None:
        path = f"/experiments/{run}"
        self._scored = GrowingList(connection, f"{path}/submissions", ["id"], {"scored": True})
        self._posts = GrowingList(connection, f"{path}/posts", ["team", "number"])
        self._status: rows.Row | None = None
        self._best: rows.Row | None = None

    def up_to(self, progress: Progress) -> Iterator[Event]:
        """Yield what is new. The status comes last, so that nothing follows the run's end."""
        if progress["scored"] > len(self._scored):
            for item in self._scored.new():
                yield Event("submission", rows.of_submission(item))
        if progress["posts"] > len(self._posts):
            for item in self._posts.new():
                yield Event("post", rows.of_post(item))
        if progress["best"] and progress["best"] != self._best:
            self._best = progress["best"]
            yield Event("best", dict(progress["best"]))
        if (status := {name: progress[name] for name in STATUS_FIELDS}) != self._status:
            self._status = status
            yield Event("status", dict(status))
