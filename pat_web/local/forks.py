"""A program's first process can be a fork of the host, which shares the modules that it has loaded.

Forking is safe only while there is no other thread and no connection. So the host forks first of
all, and each fork stands by until the servers are ready for it. A restart is an ordinary process.
"""

import atexit
import math
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from pat_web.local.launcher import tether


class Fork:
    """A fork calls `main` once it is told to begin. It has what a supervisor uses of a Popen.

    Like the supervisor's other children, it has a session of its own, reads nothing, writes to
    one pipe, and keeps no descriptor of the host's but `pass_fds`.
    """

    def __init__(
        self,
        main: Callable[[], None],
        *,
        cwd: Path,
        environment: Mapping[str, str],
        pass_fds: Collection[int],
        orphan_signal: int,
    ) -> None:
        host = os.getpid()
        output, childs_output = os.pipe()
        self.stdout = os.fdopen(output, errors="backslashreplace")
        self._bell = os.eventfd(0, os.EFD_CLOEXEC)
        unwanted = _open_descriptors() - {0, 1, 2, self._bell, *pass_fds}

        def run() -> None:
            os.setsid()
            _redirect(childs_output)
            for descriptor in unwanted:
                os.close(descriptor)
            _drop_handlers()
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
            if tether(host, orphan_signal):
                os.eventfd_read(self._bell)
                os.close(self._bell)
                os.chdir(cwd)
                os.environ.update(environment)
                main()

        # No signal may reach the fork while it still has the host's handlers.
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            self.pid = os.fork()
            if not self.pid:
                _exit_after(run)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
            os.close(childs_output)
        self._begun = False
        self._status: int | None = None

    def begin(self) -> None:
        self._begun = True
        os.eventfd_write(self._bell, 1)

    def close(self) -> None:
        """End a fork that never began. One that did is its supervisor's to stop."""
        os.close(self._bell)
        if not self._begun:
            self.kill()
            self.wait()
            self.stdout.close()

    def poll(self) -> int | None:
        if self._status is None:
            try:
                ended, status = os.waitpid(self.pid, os.WNOHANG)
            except ChildProcessError:
                # It has ended. Another thread took its status, or SIGCHLD is ignored.
                return 0 if self._status is None else self._status
            if ended:
                self._status = os.waitstatus_to_exitcode(status)
        return self._status

    def wait(self, timeout: float = math.inf) -> None:
        deadline = time.monotonic() + timeout
        while self.poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)


def _exit_after(work: Callable[[], None]) -> NoReturn:
    """End as an interpreter would, but never return into the host's code, which would clean up.

    multiprocessing won't do here: it skips the exit handlers that remove a worker's spare folders.
    """
    status = 1
    try:
        try:
            work()
            status = 0
        except SystemExit as stop:
            if isinstance(stop.code, int | None):
                status = stop.code or 0
            else:
                print(stop.code, file=sys.stderr)
        except BaseException:
            traceback.print_exc()
        threading._shutdown()  # type: ignore[attr-defined]  # it waits for all but daemons
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)


def _open_descriptors() -> set[int]:
    listed = list(Path("/proc/self/fd").iterdir())
    return {int(link.name) for link in listed if link.is_symlink()}  # not the listing's own


def _redirect(output: int) -> None:
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(output, 1)
    os.dup2(output, 2)
    # The host's own standard error is kept, as the log's handlers hold it.
    sys.stdout = os.fdopen(1, "w", buffering=1, errors="backslashreplace", closefd=False)


def _drop_handlers() -> None:
    """Treat signals as a new interpreter does. What is ignored, as under nohup, stays so."""
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            usual = signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
            signal.signal(number, usual)
