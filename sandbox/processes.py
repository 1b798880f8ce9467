"""This module deals with a sandbox's processes as a whole, in the same way for every backend.

`own` is how many of them are the backend's. Those start first, and so have the lowest ids.
"""

import os
import shlex
import signal
from contextlib import suppress
from pathlib import Path

from sandbox import system_calls
from sandbox.files import FOLDER, opened


def listed(root: Path, own: int) -> list[Path]:
    """Return the /proc folders of the command's processes, or raise OSError if it has ended."""
    names = os.listdir(proc := root / "proc")  # noqa: PTH208  (a Path for each is slow)
    return [proc / name for name in sorted(filter(str.isdigit, names), key=int)[own:]]


def send(root: Path, own: int, number: signal.Signals) -> None:
    """Signal each of the command's processes. A /proc folder names one from any namespace."""
    with suppress(OSError):
        for process in listed(root, own):
            with suppress(OSError), opened(process, FOLDER) as handle:
                system_calls.pidfd_send_signal(handle, number)


def farewell(remark: str, own: int) -> str:
    """Return the bash with which the first process exits, once the script has.

    It prints the remark if the script has left processes running. They get half a second first, as
    many a program's helpers end just after it.
    """
    if not remark:
        return "exit"
    return f"""status=$?
for _ in {{1..10}}; do
    set -- /proc/[0-9]*
    (($# > {own})) || exit $status
    sleep 0.05
done
kill -9 -1
printf '\\n%s\\n' {shlex.quote(remark)}
exit $status"""
