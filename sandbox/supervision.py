"""This module decides, for every backend, when a command must stop and what its outcome is."""

import signal
import threading
import time
from pathlib import Path

from sandbox import processes
from sandbox.output import Excerpt
from sandbox.protocol import Command, Ending, Outcome
from sandbox.watchdog import Watchdog

MAX_SCRIPT_BYTES = 4 * 2**20
# A command that prints this much more than is kept is ended, to spare the worker reading it.
FLOOD_BYTES = 64 * 2**20
TICK_SECONDS = 0.15
PATIENCE_SECONDS = 120
UNRUN = Outcome(Ending.CANCELLED, None, "", "", 0.0)


class Supervision:
    """Make this as the command starts. `first` is the host's id for the sandbox's first process."""

    def __init__(
        self, command: Command, first: int, watchdog: Watchdog, cancel: threading.Event
    ) -> None:
        self.output = Excerpt(command.limits.output, command.on_output)
        self.errors = Excerpt(command.limits.output)
        self.root = Path(f"/proc/{first}/root")
        if command.share:
            command.share.enter(self.root)  # The watchdog leaves as it is closed.
        self._is_paused = command.is_paused
        self._more_time = command.more_time
        self._frozen_at: float | None = None
        self._watchdog = watchdog
        self._cancel = cancel
        self._started = time.monotonic()
        self._deadline = self._started + command.timeout
        self._next_check = self._started + watchdog.interval()

    def pause(self) -> float:
        """Return the longest time to wait for output before calling `reason_to_stop`."""
        return max(0, min(TICK_SECONDS, self._deadline + self._more_time() - time.monotonic()))

    def reason_to_stop(self) -> Ending | None:
        if self._cancel.is_set():
            return Ending.CANCELLED
        self._follow_pause()
        if time.monotonic() >= self._deadline + self._more_time():
            return Ending.TIMEOUT
        if max(self.output.total, self.errors.total) > self.output.limit + FLOOD_BYTES:
            return Ending.OUTPUT
        if time.monotonic() < self._next_check:
            return None
        if self._frozen_at:  # again and again, as one may have been forking
            processes.send(self.root, self._watchdog.own_processes, signal.SIGSTOP)
        breach = self._watchdog.breach(self.root)
        self._next_check = time.monotonic() + self._watchdog.interval()
        return breach

    def seconds(self) -> float:
        return time.monotonic() - self._started

    def outcome(self, ending: Ending | None, exit_code: int, seconds: float) -> Outcome:
        """Return the outcome once every process is gone. `ending` is None unless it was stopped."""
        ending = ending or self._watchdog.final_breach() or Ending.EXITED
        status = exit_code if ending is Ending.EXITED else None
        return Outcome(ending, status, self.output.text(), self.errors.text(), seconds)

    def _follow_pause(self) -> None:
        """Leave the time that the command was frozen out of its own, and thaw it after a pause."""
        now, paused = time.monotonic(), self._is_paused and self._is_paused()
        if self._frozen_at:
            self._started += now - self._frozen_at
            self._deadline += now - self._frozen_at
            if not paused:
                processes.send(self.root, self._watchdog.own_processes, signal.SIGCONT)
        self._frozen_at = now if paused else None


def refuse_script(command: Command) -> Outcome | None:
    """Return a failed outcome, with bash's own status, if bash could not take the script."""
    if "\0" in command.script:
        reason = "The command was not run: it holds a NUL byte. Write one as printf '\\0'.\n"
    elif len(command.script.encode(errors="replace")) > MAX_SCRIPT_BYTES:
        reason = f"The command was not run: it is over {MAX_SCRIPT_BYTES:,} bytes long.\n"
    else:
        return None
    output, errors = ("", reason) if command.separate_stderr else (reason, "")
    return Outcome(Ending.EXITED, 126, output, errors, 0.0)
