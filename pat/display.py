"""A display shows how far runs are, in a terminal, a log or a notebook."""

import logging
import shutil
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from pat import wording

logger = logging.getLogger("pat")

LOG_SECONDS = 60.0


class Display:
    """This shows no progress. It does say why a wait drags on, as nothing should hang silently."""

    def __init__(self) -> None:
        self._notes: set[str] = set()

    def show(self, runs: Sequence[Mapping[str, Any]]) -> None:
        notes = [wording.pause(run) for run in runs if run["status"] == "paused"]
        for each in notes:
            self.note(each)
        self._notes = set(notes)
        self._draw(runs)

    def note(self, text: str) -> None:
        """Say this, unless it was said and still holds."""
        if text not in self._notes:
            self._notes.add(text)
            self.end_line()
            logger.warning("%s", wording.printable(text))

    def end_line(self) -> None:
        pass

    def _draw(self, runs: Sequence[Mapping[str, Any]]) -> None:
        pass


class _Log(Display):
    """This writes a line when a status changes, and otherwise once a minute."""

    _statuses: object = None
    _due = 0.0

    def _draw(self, runs: Sequence[Mapping[str, Any]]) -> None:
        statuses = [(run["status"], run["provisional"]) for run in runs]
        if statuses != self._statuses or time.monotonic() >= self._due:
            self._statuses, self._due = statuses, time.monotonic() + LOG_SECONDS
            print(wording.progress(runs), file=sys.stderr, flush=True)


class _Terminal(Display):
    _open = False

    def _draw(self, runs: Sequence[Mapping[str, Any]]) -> None:
        line = wording.progress(runs)[: shutil.get_terminal_size().columns - 1]
        print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
        self._open = True

    def end_line(self) -> None:
        if self._open:
            print(file=sys.stderr, flush=True)
        self._open = False


class _Notebook(Display):
    _output: Any = None

    def _draw(self, runs: Sequence[Mapping[str, Any]]) -> None:
        from pat import html

        forms = {"text/plain": wording.progress(runs), "text/html": html.progress(runs)}
        if self._output is None:
            self._output = sys.modules["IPython.display"].display(forms, raw=True, display_id=True)
        else:
            self._output.update(forms, raw=True)


@contextmanager
def opened(*, progress: bool) -> Iterator[Display]:
    display = _fitting() if progress else Display()
    try:
        yield display
    finally:
        display.end_line()


def _fitting() -> Display:
    shell = sys.modules["IPython"].get_ipython() if "IPython.display" in sys.modules else None
    if hasattr(shell, "kernel"):
        return _Notebook()
    return _Terminal() if sys.stderr and sys.stderr.isatty() else _Log()
