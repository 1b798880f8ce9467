"""A log keeps all of a command's output in a file, which the agent's commands can read.

Logs lie beside the workspace, so that they are in no submission or snapshot. Only the host writes
in their folder.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from inputs.quantities import format_size

LOGS_MOUNT = "/logs"
MAX_BYTES = 20 * 10**6  # of one log
# An agent's older logs are deleted beyond either of these.
KEPT_BYTES = 100 * 10**6
KEPT_LOGS = 200


class Logs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._open: set[str] = set()
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755)

    @contextmanager
    def writing(self, log: "Log") -> Iterator[None]:
        """Keep the log from being deleted during the block, and then delete the oldest."""
        self._open.add(log.name)
        try:
            yield
            if log.saved:
                with suppress(OSError):
                    self._prune()
        finally:
            self._open.discard(log.name)

    def _prune(self) -> None:
        found = [(path.stat(), path) for path in self.folder.iterdir()]
        total = 0
        for place, (status, path) in enumerate(sorted(found, key=lambda f: -f[0].st_mtime_ns)):
            total += status.st_size
            if (total > KEPT_BYTES or place >= KEPT_LOGS) and path.name not in self._open:
                path.unlink(missing_ok=True)


class Log:
    """A log makes its file only once the output is longer than `longer_than` bytes."""

    def __init__(self, logs: Logs, name: str, longer_than: int = 0) -> None:
        self.name = f"{name}.log"
        self.path = f"{LOGS_MOUNT}/{self.name}"  # as the agent sees it
        self.total = 0
        self.saved = 0
        self._file = logs.folder / self.name
        self._longer_than = longer_than
        self._waiting = bytearray()
        self._room = MAX_BYTES

    def begin(self) -> None:
        """Make the file now, for a reader that comes before any output."""
        with suppress(OSError):
            self._file.write_bytes(b"")

    def add(self, chunk: bytes) -> None:
        self.total += len(chunk)
        self._waiting += chunk[: self._room - self.saved - len(self._waiting)]
        if not self._waiting or self.total <= self._longer_than:
            return
        try:
            with self._file.open("ab" if self.saved else "wb") as file:
                file.write(self._waiting)
            self._file.chmod(0o644)
            self.saved += len(self._waiting)
        except OSError:  # as on a full disk, which is no reason to end the command
            self._room = self.saved
        self._waiting.clear()

    def remark(self) -> str:
        """Tell the agent where the output is, or return "" if no file holds any."""
        size = 0
        with suppress(FileNotFoundError):
            size = self._file.stat().st_size
        if not size:
            return ""
        if size >= self._room:
            part = format_size(size)
            return f"[The first {part} of the output are in {self.path} and the rest is not kept]"
        return f"[The whole output is in {self.path} ({size:,} bytes)]"
