"""The supervisor starts child processes, logs their output, restarts them, and stops them."""

import logging
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from logging.handlers import RotatingFileHandler
from pathlib import Path

from pat_web.config import SetupError
from pat_web.local.forks import Fork
from pat_web.terminal import say

LOG_BYTES = 5_000_000  # for each child, which also keeps one older file
LONGEST_LINE = 16_000
LONGEST_RESTART_DELAY = 10.0
STEADY_AFTER = 30.0
RETIRED = 79  # the status of a child that is not to be restarted
GRACE_SECONDS = 20  # that a worker which is told to stop gives to what it has in flight
HURRY = signal.SIGUSR2  # ends that grace. A second SIGTERM can't, as systemd may send one too
STILL_STOPPING = "Still stopping: "
EXTRA_SECONDS = 120.0  # A child gets this long to stop after each line that starts so.


@dataclass(frozen=True)
class Program:
    name: str
    command: Sequence[str | Path]
    # Lines that match go to the terminal as well as the log.
    alarming: re.Pattern[str]
    # Stages are stopped from the highest down, so servers outlast their clients.
    stage: int = 0
    stop_signal: int = signal.SIGTERM
    # It gets this signal when the supervisor dies with no chance to stop it.
    orphan_signal: int = signal.SIGKILL
    stop_seconds: float = 10
    can_hurry: bool = False  # it understands HURRY
    refuses_root: bool = False
    environment: Mapping[str, str] = field(default_factory=dict)
    pass_fds: tuple[int, ...] = ()
    # This does the same as the command, for a fork to call.
    main: Callable[[], None] | None = None


def tethered(program: Program) -> list[str | Path]:
    """Return a command line that runs the program, and ends it when the starting thread ends."""
    launcher = Path(__file__).with_name("launcher.py")
    user = "not-root" if program.refuses_root else "same-user"
    tether = [str(os.getpid()), str(int(program.orphan_signal)), user]
    return [sys.executable, "-I", "-S", launcher, *tether, *program.command]


def fork(program: Program, log_dir: Path, held_fds: tuple[int, ...] = ()) -> Fork:
    """Return a fork that stands by to run the program, for `Supervisor.start`."""
    assert program.main
    return Fork(
        program.main,
        cwd=log_dir,
        environment=program.environment,
        pass_fds=(*held_fds, *program.pass_fds),
        orphan_signal=program.orphan_signal,
    )


def _spawn(program: Program, log_dir: Path, held_fds: tuple[int, ...]) -> subprocess.Popen[str]:
    return subprocess.Popen(
        tethered(program),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="backslashreplace",
        cwd=log_dir,
        env={**os.environ, **program.environment},
        pass_fds=(*held_fds, *program.pass_fds),
        start_new_session=True,  # Ctrl-C reaches the supervisor alone, which keeps the order
    )


class Child:
    """A child is one run of a program."""

    def __init__(
        self, program: Program, process: subprocess.Popen[str] | Fork, log: Path, delay: float
    ) -> None:
        self.program = program
        self.log = log
        self.restart_delay = delay
        self.restart_at: float | None = None
        self.started_at = time.monotonic()
        self.echoes = False
        self._spared_until = 0.0
        self.last_lines: deque[str] = deque(maxlen=30)
        self.process = process
        self._reader = threading.Thread(target=self._copy_output, daemon=True)
        self._reader.start()

    def failure(self) -> SetupError:
        self._reader.join(timeout=1)
        summary = f"{self.program.name} could not start. Its log, {self.log}, ends:"
        return SetupError("\n  ".join([summary, *list(self.last_lines)]))

    def finish(self, deadline: float) -> None:
        """Wait for the child to end. Kill it at the deadline, unless it keeps asking for time."""
        while self.process.poll() is None:
            if (left := max(deadline, self._spared_until) - time.monotonic()) <= 0:
                break
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(left)
        self.process.kill()
        self.process.wait()
        self._reader.join(timeout=1)

    def _copy_output(self) -> None:
        assert self.process.stdout
        file = RotatingFileHandler(
            self.log, maxBytes=LOG_BYTES, backupCount=1, encoding="utf-8", delay=True
        )
        with self.process.stdout as output:
            while line := output.readline(LONGEST_LINE):
                line = line.rstrip()
                if asks := line.startswith(STILL_STOPPING):
                    self._spared_until = time.monotonic() + EXTRA_SECONDS
                self.last_lines.append(line)
                file.emit(logging.makeLogRecord({"msg": line}))
                if asks or (self.echoes and self.program.alarming.search(line)):
                    say(f"[{self.program.name}] {line}")
        with suppress(OSError):
            file.close()


class Supervisor:
    """Use a supervisor from one thread that outlives the children, as they end with that thread.

    Every child inherits `held_fds`, so a lock on one of them lasts until the last child is gone.
    """

    def __init__(self, log_dir: Path, held_fds: tuple[int, ...] = ()) -> None:
        log_dir.mkdir(mode=0o700, exist_ok=True)
        self.log_dir = log_dir
        self._held_fds = held_fds
        self._children: dict[str, Child] = {}

    def __enter__(self) -> "Supervisor":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self, program: Program, restart_delay: float = 0, fork: Fork | None = None) -> Child:
        """Start the program, in the fork that stands by for it if there is one."""
        process = fork or _spawn(program, self.log_dir, self._held_fds)
        child = Child(program, process, self.log_dir / f"{program.name}.log", restart_delay)
        self._children[program.name] = child
        if fork:
            fork.begin()
        return child

    @property
    def empty(self) -> bool:
        return not self._children

    def pids(self) -> dict[str, int]:
        return {
            name: child.process.pid
            for name, child in self._children.items()
            if child.process.poll() is None
        }

    def wait_until(self, ready: Callable[[], bool], what: str, seconds: float = 300) -> None:
        """Wait during start-up, when a child that dies is a SetupError and is not restarted."""
        deadline = time.monotonic() + seconds
        while not ready():
            for child in self._children.values():
                if child.process.poll() is not None:
                    raise child.failure()
            if time.monotonic() > deadline:
                raise SetupError(f"Waited {seconds:.0f} s for {what}. See {self.log_dir}.")
            time.sleep(0.05)

    def tend(self) -> None:
        """Restart the children that have died, more slowly each time that one dies young."""
        now = time.monotonic()
        for name, child in list(self._children.items()):
            child.echoes = True
            status = child.process.poll()
            if status is None:
                continue
            if status == RETIRED:
                say(f"{name} was drained, and has stopped.")
                del self._children[name]
                continue
            if child.restart_at is None:
                if now - child.started_at > STEADY_AFTER:
                    child.restart_delay = 0
                child.restart_at = now + child.restart_delay
                cause = f"signal {-status}" if status < 0 else f"status {status}"
                say(f"{name} ended with {cause}; restarting it. Its log is {child.log}.")
            if now >= child.restart_at:
                delay = min(2 * child.restart_delay + 0.5, LONGEST_RESTART_DELAY)
                try:
                    self.start(child.program, delay).echoes = True
                except OSError as error:  # out of memory or processes, which may pass
                    child.restart_at = now + LONGEST_RESTART_DELAY
                    say(f"Could not restart {name}: {error}. Trying again shortly.")

    def hurry(self) -> None:
        """Tell the children to cut off what they have in flight. Any thread may call this."""
        for child in list(self._children.values()):
            if child.program.can_hurry:
                child.process.send_signal(HURRY)

    def stop(self) -> None:
        children = list(self._children.values())
        for child in children:
            child.echoes = False
        for stage in sorted({child.program.stage for child in children}, reverse=True):
            group = [child for child in children if child.program.stage == stage]
            asked_at = time.monotonic()
            for child in group:
                child.process.send_signal(child.program.stop_signal)
            for child in group:
                child.finish(asked_at + child.program.stop_seconds)
        self._children.clear()


def ask_for_time(progress: str) -> None:
    """Tell the supervisor how far this child has got in stopping, which puts off its kill."""
    with suppress(OSError):
        os.write(1, f"{STILL_STOPPING}{progress}\n".encode())  # one write, so that it stays a line
