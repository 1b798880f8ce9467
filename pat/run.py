"""A run is one experiment on a server."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, Self, Unpack, cast

from pat import display, downloads, rows, wording
from pat.connection import Connection
from pat.errors import Refused, RunFailed, Unreachable
from pat.events import Event, Feed
from pat.ids import id_of
from pat.keys import keyed
from pat.lists import GrowingList
from pat.polling import Timeout, polls
from pat.reports import Backtest, Controls, Report, query_of
from pat.rows import Row

FRESH_SECONDS = 1.0

Status = Literal["queued", "running", "paused", "finished", "stopped", "failed"]


@dataclass(frozen=True)
class Best:
    """`score` is from the search. `confirmed_score` is the one to quote, where there is one."""

    score: float
    confirmed_score: float | None
    submission: int


class Run:
    """A client makes these. Until the run is final, its properties follow the server."""

    def __init__(self, connection: Connection, summary: Mapping[str, Any]) -> None:
        self.id: int = summary["id"]
        self.name: str = summary["name"]
        self.problem: str = summary["problem"]
        self._connection = connection
        self._path = f"/experiments/{self.id}"
        self._keep(summary)

    @property
    def url(self) -> str:
        """This is the address of the run's page."""
        return self._connection.url + self._path

    @property
    def status(self) -> Status:
        return cast(Status, self._current()["status"])

    @property
    def provisional(self) -> bool:
        """This is true until the run has ended and everything is scored."""
        return bool(self._current()["provisional"])

    @property
    def best(self) -> Best | None:
        """This is None until something valid is handed in."""
        best = self._current()["best"]
        return Best(best["score"], best["confirmed_score"], best["submission"]) if best else None

    @property
    def cost(self) -> float | None:
        """This is in dollars, and leaves out models with no price. It is None if all have none."""
        return cast(float | None, self._current()["cost"])

    def wait(self, timeout: Timeout = None, *, progress: bool = True) -> Self:
        """Wait until the run has ended and is scored, or raise RunFailed or TimeoutError.

        `timeout` is in seconds, a timedelta, or like "10m". Neither it nor Ctrl-C stops the run.
        """
        with display.opened(progress=progress) as shown:
            try:
                for (latest,) in polls(self._connection, [self.id], timeout, shown):
                    self._keep(latest)
            except KeyboardInterrupt:
                shown.note(f"Experiment {self.id} goes on. To end it, call its stop().")
                raise
        raise_for_failures([self._summary])
        return self

    def events(self, timeout: Timeout = None) -> Iterator[Event]:
        """Yield what has happened so far, and then what happens, until the run is final."""
        feed = Feed(self._connection, self.id)
        for (latest,) in polls(self._connection, [self.id], timeout, display.Display()):
            self._keep(latest)
            try:
                yield from feed.up_to(latest)
            except Unreachable:
                if not latest["provisional"]:  # Otherwise a later poll catches up.
                    raise

    def result(self) -> dict[str, Any]:
        """Fetch the whole result, as `pat run --json` prints it."""
        result: dict[str, Any] = self._connection.get(self._path)
        self._keep(result)
        return result

    def scores(self) -> list[Row]:
        """Fetch a row for each team."""
        return rows.of_teams(self.result())

    def submissions(self) -> list[Row]:
        """Fetch a row for each submission, oldest first."""
        found = GrowingList(self._connection, f"{self._path}/submissions", ["id"])
        return [rows.of_submission(item) for item in found.new()]

    def posts(self) -> list[Row]:
        """Fetch a row for each post, oldest first."""
        found = GrowingList(self._connection, f"{self._path}/posts", ["team", "number"])
        return [rows.of_post(item) for item in found.new()]

    def report(self, *others: "Run", **controls: Unpack[Controls]) -> Report:
        """Fetch a row for each arm, with the teams of any other runs pooled in."""
        query = query_of(controls) | {"with": [each.id for each in others]}
        return Report(self._connection.get(f"{self._path}/report", query))

    def backtest(
        self,
        *others: "Run",
        budget: float | None = None,
        arms: Iterable[str] = (),
        pool_unlike: bool = False,
    ) -> Backtest:
        """Replay plans for a `budget` of agents on this pilot, and fetch a row for each."""
        query = {
            "with": [each.id for each in others],
            "budget": budget,
            "arm": [arms] if isinstance(arms, str) else list(arms),
            "pool_unlike": pool_unlike,
        }
        return Backtest(self._connection.get(f"{self._path}/backtest", query))

    def download(
        self,
        folder: str | os.PathLike[str],
        *,
        submission: int | None = None,
        sources: bool = False,
    ) -> Path:
        """Save the files of the best submission, or of the one named, and return the folder.

        With `sources`, save the source files that made it in their place. This raises
        FileExistsError if the folder holds other files.
        """
        if submission is None:
            best = self._refresh()["best"]
            if best is None:
                raise Refused(f"Experiment {self.id} has no valid submission.", status=404)
            submission = best["submission"]
        submission = id_of(submission, "submission")
        found = self._connection.get(f"/submissions/{submission}{'/sources' * sources}")
        if sources and not found["files"]:
            raise Refused(f"Submission {submission} has no sources.", status=404)
        downloads.save(found["files"], target := Path(folder).expanduser())
        return target

    def pause(self) -> Self:
        return self._control("pause")

    def resume(self) -> Self:
        return self._control("resume")

    def stop(self) -> Self:
        """Begin to stop the run. It has stopped once what was handed in is scored: see `wait`."""
        return self._control("stop")

    def extend(
        self,
        *,
        time: float | str | timedelta | None = None,
        cost: float | None = None,
        steps: int | None = None,
        teams: int | None = None,
        arm: str | None = None,
        idempotency_key: str | None = None,
    ) -> Self:
        """Add to the limits of every arm, or of `arm`. A finished run goes on if that lets it.

        As with a launch, calls that have the same `idempotency_key` add only once.
        """
        given = {"time": time, "cost": cost, "steps": steps, "teams": teams, "arm": arm}
        added = {name: value for name, value in given.items() if value is not None}
        with keyed(idempotency_key) as headers:
            path = f"{self._path}/extend"
            self._keep(self._connection.post(path, added, repeatable=True, headers=headers))
        return self

    def hint(self, team: int, title: str, body: str = "") -> None:
        """Post to the forum of the team with that id. The report then flags the team."""
        team = id_of(team, "team")
        if team not in {row["team"] for row in self.scores()}:
            absent = f"Experiment {self.id} has no team {team}. Its scores() have their ids."
            raise Refused(absent, status=404)
        post = {"title": title, "body": body}
        self._connection.post(f"/teams/{team}/posts", post, repeatable=False)

    def __repr__(self) -> str:
        seen = self._summary
        best = f", best {wording.score(seen['best']['score'])}" if seen["best"] else ""
        return f"<Run {self.id} {self.name!r}: {wording.state(seen)}{best}>"

    def _repr_html_(self) -> str:
        from pat import html

        try:
            self._keep(self._connection.glance(self._path, html.PATIENCE))
        except (Unreachable, Refused) as error:
            return html.run(self._summary, self.url, stale=str(error))
        return html.run(self._summary, self.url)

    def _keep(self, summary: Mapping[str, Any]) -> None:
        self._summary, self._read_at = summary, time.monotonic()

    def _refresh(self) -> Mapping[str, Any]:
        self._keep(self._connection.get(f"{self._path}/progress"))
        return self._summary

    def _current(self) -> Mapping[str, Any]:
        stale = self._summary["provisional"] and time.monotonic() - self._read_at >= FRESH_SECONDS
        return self._refresh() if stale else self._summary

    def _control(self, action: str) -> Self:
        self._keep(self._connection.post(f"{self._path}/{action}", repeatable=True))
        return self


def raise_for_failures(summaries: Iterable[Mapping[str, Any]]) -> None:
    failed = [each for each in summaries if each["status"] == "failed"]
    if failed:
        told = (f"Experiment {each['id']} failed. {each['detail']}".strip() for each in failed)
        raise RunFailed("\n".join(map(wording.printable, told)))
