"""This filter refuses the few system calls that would get around a namespace or a limit."""

import errno
import platform
import socket
import struct
from functools import cache

MACHINES = ("x86_64", "aarch64")
# Each tuple has one number for each of MACHINES.
_ARCHITECTURE = (0xC000003E, 0xC00000B7)
_SOCKET = (41, 198)
_SCHED_SETAFFINITY = (203, 122)
_REFUSED = {
    # These could take over the first process, whose death ties the sandbox to its worker.
    "ptrace": ((101, 117), errno.EPERM),
    "process_vm_writev": ((311, 271), errno.EPERM),
    # The worker's keyring is inherited, and shared by all its sandboxes.
    "add_key": ((248, 217), errno.ENOSYS),
    "request_key": ((249, 218), errno.ENOSYS),
    "keyctl": ((250, 219), errno.ENOSYS),
    # These make memory that no process is charged for.
    "shmget": ((29, 194), errno.ENOSYS),
    "msgget": ((68, 186), errno.ENOSYS),
    # This fills a disk faster than the watchdog checks it. The C library falls back to writing.
    "fallocate": ((285, 47), errno.EOPNOTSUPP),
    # This does the work of other calls, unseen by the filter.
    "io_uring_setup": ((425, 425), errno.ENOSYS),
}
# A network namespace confines these families. It does not confine others, such as AF_VSOCK.
_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK)

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER_AT, _ARCHITECTURE_AT, _FIRST_ARGUMENT_AT = 0, 4, 16
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_X32_CALLS = 0x40000000

# A container also must not make a user namespace, nor reach these parts of the kernel.
_REFUSED_IN_CONTAINERS = ("clone3", "bpf", "perf_event_open", "userfaultfd", "syslog")
_NEW_USER_NAMESPACE = 0x10000000


def profile(*, pinned: bool) -> dict[str, object]:
    """Return the filter in the form that a Docker engine takes."""

    def refuse(name: str, error: int, **first_argument: int | str) -> dict[str, object]:
        conditions = [{"index": 0, **first_argument}] if first_argument else []
        return {"names": [name], "action": "SCMP_ACT_ERRNO", "errnoRet": error, "args": conditions}

    rules = [refuse(name, error) for name, (_, error) in _REFUSED.items()]
    rules += [refuse(name, errno.ENOSYS) for name in _REFUSED_IN_CONTAINERS]
    rules += [refuse("sched_setaffinity", errno.EPERM)] if pinned else []
    for name in ("clone", "unshare"):
        flag = _NEW_USER_NAMESPACE
        # ENOSPC is the error that the kernel gives under bubblewrap.
        rules.append(refuse(name, errno.ENOSPC, op="SCMP_CMP_MASKED_EQ", value=flag, valueTwo=flag))
    rules.append(refuse("socket", errno.EAFNOSUPPORT, op="SCMP_CMP_GT", value=max(_FAMILIES)))
    for family in sorted(set(range(max(_FAMILIES))) - set(_FAMILIES)):
        rules.append(refuse("socket", errno.EAFNOSUPPORT, op="SCMP_CMP_EQ", value=family))
    return {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules}


@cache
def program(*, pinned: bool) -> bytes:
    """Return the filter as classic BPF. A `pinned` command also can't move to other CPUs."""
    machine = MACHINES.index(platform.machine())
    refused = [*_REFUSED.values(), *([(_SCHED_SETAFFINITY, errno.EPERM)] if pinned else [])]
    # Each step is (operation, steps to skip if true, steps to skip if false, operand).
    steps = [
        (_LOAD, 0, 0, _ARCHITECTURE_AT),
        (_IF_EQUAL, 0, 2, _ARCHITECTURE[machine]),
        (_LOAD, 0, 0, _NUMBER_AT),
        (_IF_AT_LEAST, 0, 1, _X32_CALLS),
        (_RETURN, 0, 0, _FAIL | errno.ENOSYS),
    ]
    for numbers, error in refused:
        steps += [(_IF_EQUAL, 0, 1, numbers[machine]), (_RETURN, 0, 0, _FAIL | error)]
    steps += [
        (_IF_EQUAL, 1, 0, _SOCKET[machine]),
        (_RETURN, 0, 0, _ALLOW),
        (_LOAD, 0, 0, _FIRST_ARGUMENT_AT),
    ]
    for family in _FAMILIES:
        steps += [(_IF_EQUAL, 0, 1, family), (_RETURN, 0, 0, _ALLOW)]
    steps.append((_RETURN, 0, 0, _FAIL | errno.EAFNOSUPPORT))
    return b"".join(struct.pack("=HBBI", *step) for step in steps)
