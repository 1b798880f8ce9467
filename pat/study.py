"""A study is several experiments under one name, which are reported together."""

from collections.abc import Sequence
from typing import Self, Unpack
from urllib.parse import quote

from pat import display
from pat.connection import Connection
from pat.polling import Timeout, polls
from pat.reports import Controls, Report, query_of
from pat.rows import Row
from pat.run import Run, raise_for_failures


class Study:
    """A client makes these. `runs` are those that had the name at that time, oldest first."""

    def __init__(self, connection: Connection, name: str, runs: Sequence[Run]) -> None:
        self.name = name
        self.runs = list(runs)
        self._connection = connection
        self._path = f"/studies/{quote(name, safe='')}"

    def wait(self, timeout: Timeout = None, *, progress: bool = True) -> Self:
        """Wait as a run does. RunFailed is raised only once all the others have ended too."""
        with display.opened(progress=progress) as shown:
            try:
                ids = [run.id for run in self.runs]
                for latest in polls(self._connection, ids, timeout, shown):
                    for run, summary in zip(self.runs, latest, strict=True):
                        run._keep(summary)
            except KeyboardInterrupt:
                shown.note("The study goes on. To end it, call its stop().")
                raise
        raise_for_failures(latest)
        return self

    def stop(self) -> Self:
        """Begin to stop those of its runs that you may control."""
        self._connection.post(f"{self._path}/stop", repeatable=True)
        return self

    def scores(self) -> list[Row]:
        """Fetch a row for each team of each run."""
        return [row for run in self.runs for row in run.scores()]

    def report(self, **controls: Unpack[Controls]) -> Report:
        """Fetch a row for each arm on each problem."""
        return Report(self._connection.get(f"{self._path}/report", query_of(controls)))

    def __repr__(self) -> str:
        return f"<Study {self.name!r}: {len(self.runs):,} run{'s' * (len(self.runs) != 1)}>"
