"""This script becomes a program that can't outlive its parent. It is run by path.

It uses only the standard library, and takes these arguments:

    PARENT_PID SIGNAL same-user|not-root PROGRAM [ARGUMENT...]
"""

import ctypes
import os
import sys
from pathlib import Path

CLONE_NEWUSER = 0x10000000
PR_SET_PDEATHSIG = 1
NOBODY = 65534

libc = ctypes.CDLL(None, use_errno=True)


def stop_being_root() -> None:
    """Enter a user namespace, in which the process is not root but still owns the same files.

    Postgres refuses root, yet a real change of user would lock it out of root's folders.
    """
    group = os.getegid()
    if libc.unshare(CLONE_NEWUSER) != 0:
        raise OSError(os.strerror(ctypes.get_errno()))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{NOBODY} 0 1")
    Path("/proc/self/gid_map").write_text(f"{NOBODY} {group} 1")


def tether(parent: int, death_signal: int) -> bool:
    """Ask for a signal when the parent dies. Return False if it has died already."""
    libc.prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(death_signal))
    return os.getppid() == parent


def main(parent: str, death_signal: str, user: str, *command: str) -> None:
    if user == "not-root" and os.geteuid() == 0:
        try:
            stop_being_root()
        except OSError as error:
            sys.exit(
                f"Postgres won't run as root, and user namespaces are not allowed ({error}). "
                "Run pat as an ordinary user, or set DATABASE_URL."
            )
    if tether(int(parent), int(death_signal)):
        os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
