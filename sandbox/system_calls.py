"""Conda's Python is built for old systems, and lacks these two calls of the standard library."""

import ctypes
import os

_PIDFD_SEND_SIGNAL = 424  # on x86-64 and ARM64; no C library before 2022 has a function for it
_libc = ctypes.CDLL(None, use_errno=True)


def memfd_create(name: bytes) -> int:
    """Return the descriptor of a new file in memory, which a child process does not inherit."""
    close_on_exec = 1
    return _checked(_libc.memfd_create(name, close_on_exec))


def pidfd_send_signal(process: int, number: int) -> None:
    """Signal the process whose /proc folder is open as that descriptor."""
    _checked(_libc.syscall(*map(ctypes.c_long, (_PIDFD_SEND_SIGNAL, process, number, 0, 0))))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
