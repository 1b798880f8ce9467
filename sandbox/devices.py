"""A sandbox that root starts gets copies of /dev/null and its like, and of a GPU's devices.

It would own the host's, and could change their permissions. Each set of copies serves one command
at a time, and serves another only if it is unchanged.
"""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from sandbox import gpu_layout
from sandbox.protocol import Command
from sandbox.spares import Claim, Spares

_BASIC = ("null", "zero", "full", "random", "urandom", "tty")

_Numbers = tuple[tuple[str, int], ...]  # each device's name in /dev, and its number


class Devices:
    def __init__(self, cache_dir: Path) -> None:
        self._claim = None
        self._spares: Spares[_Copies] = Spares(_Copies.remove)
        if os.geteuid() == 0 and not os.statvfs(cache_dir).f_flag & os.ST_NODEV:
            (cache_dir / "devices").mkdir(exist_ok=True)
            self._claim = Claim(cache_dir / "devices", shutil.rmtree)

    @contextmanager
    def lent_to(self, command: Command) -> Iterator[list[str]]:
        """Yield bwrap's arguments that mount the copies. Stay in the block while it runs."""
        if not self._claim:
            yield []
            return
        numbers = _basic_numbers()
        if gpu := gpu_layout.held_by(command):
            numbers += tuple((n, p.stat().st_rdev) for n, p in gpu_layout.devices(gpu).items())
        while (copies := self._spares.take(numbers)) and not copies.is_unchanged():
            copies.remove()
        copies = copies or _Copies(self._claim.folder / secrets.token_hex(8), numbers)
        try:
            yield copies.arguments
        except BaseException:
            copies.remove()  # The sandbox may not be gone yet.
            raise
        self._spares.keep(numbers, copies)


class _Copies:
    def __init__(self, folder: Path, numbers: _Numbers) -> None:
        self._folder = folder
        self._paths: list[str] = []
        self.arguments: list[str] = []
        folder.mkdir(mode=0o700, parents=True)
        with suppress(PermissionError):  # Root in a container may not be allowed to make any.
            for name, number in numbers:
                path = f"{folder}/{Path(name).name}"
                os.mknod(path, stat.S_IFCHR | 0o600, number)
                self._paths.append(path)
                self.arguments += ["--dev-bind", path, f"/dev/{name}"]
        self._as_made = self._state()

    def is_unchanged(self) -> bool:
        with suppress(OSError):
            return self._state() == self._as_made
        return False

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _state(self) -> list[tuple[int, int]]:
        return [(file.st_mode, file.st_ctime_ns) for file in map(os.stat, self._paths)]


@cache
def _basic_numbers() -> _Numbers:
    return tuple((name, Path("/dev", name).stat().st_rdev) for name in _BASIC)
