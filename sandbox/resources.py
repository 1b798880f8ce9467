"""A resource is something that one command holds alone, such as a GPU or a core for timing.

Leases are file locks, so they bind every process of a machine that shares the cache folder, need no
database, and end with their holder. Waiters are served in the order that they came.
"""

import fcntl
import os
import re
import threading
import time
import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import IO

import psutil

from sandbox import gpus
from sandbox.protocol import CORE, GPU, SandboxError

NAME = r"[a-z][a-z0-9_]{0,31}"
MAX_UNITS = 1_024

_MEMORY_LIMITS = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # in cgroups v2 and v1
_POLL_SECONDS = 0.03
_CORE_STAYS_RESERVED = 60.0  # seconds after its last use


def parse(text: str) -> dict[str, tuple[str, ...]]:
    """Read each resource's units from text such as "gpu=0,1 core=3", or raise ValueError."""
    before, *parts = re.split(r"(\w+)\s*=", text.lower())
    found = {
        name: tuple(dict.fromkeys(re.findall(r"[^\s,;]+", units)))
        for name, units in zip(parts[::2], parts[1::2], strict=True)
    }
    every = [unit for units in found.values() for unit in units]
    sound = all(re.fullmatch(NAME, name) for name in found) and len(every) <= MAX_UNITS
    plain = [unit for name, units in found.items() for unit in units if name != GPU]
    sound = sound and all(re.fullmatch(r"\w{1,32}", unit) for unit in plain)
    if before.strip() or not sound:
        raise ValueError('must be names with their units, such as "gpu=0,1" or "gpu=0 core=7"')
    if not all(re.fullmatch(gpus.NAME, unit) for unit in found.get(GPU, ())):
        raise ValueError("must give gpu as the numbers or the UUIDs that `nvidia-smi -L` lists")
    cpus = sorted(os.sched_getaffinity(0))
    if not set(found.get(CORE, ())) <= set(map(str, cpus)):
        raise ValueError(f"must give core as numbers of CPUs, from {cpus[0]} to {cpus[-1]}")
    return found


def usable_memory(root: Path = Path("/")) -> int:
    """Return this machine's memory, or the limit of the container or job that this runs in."""
    limits = [psutil.virtual_memory().total, *_slurms_limit()]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, own = line.split(":", 2)
            if name := _MEMORY_LIMITS.get(controller):
                for group in (Path(own), *Path(own).parents):
                    folder = root / "sys/fs/cgroup" / controller / group.relative_to("/")
                    with suppress(OSError, ValueError):  # It has no limit, or is out of sight.
                        limits.append(int((folder / name).read_text()))
    return min(limits)


def _slurms_limit() -> list[int]:
    """Give the memory of this Slurm job, if it has a limit. A cluster need not enforce that."""
    whole, each, cpus = (
        int(text) if (text := os.environ.get(f"SLURM_{name}", "")).isdecimal() else 0
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    return [mebibytes * 2**20] if (mebibytes := whole or each * cpus) else []


@cache
def _this_boot() -> str:
    """Name the running kernel, which containers share, and the nodes of a cluster don't."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return ""


@dataclass(frozen=True)
class Resources:
    cache_dir: Path
    named: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def units(self) -> dict[str, tuple[str, ...]]:
        """Return each resource's units. The defaults are every visible GPU, and the last CPU."""
        usual = {GPU: gpus.usual_units(), CORE: (str(max(os.sched_getaffinity(0))),)}
        found = {**usual, **self.named}
        return {name: units for name, units in found.items() if units}

    @property
    def cpus(self) -> int:
        """Count the CPUs that a command can have when it holds no core of its own."""
        every = os.sched_getaffinity(0)
        return len(every - set(map(int, self.named.get(CORE, ()))) or every)

    @cached_property
    def memory(self) -> int:
        return usable_memory()

    def lacking(self, names: Collection[str]) -> str:
        """Explain which of these resources this machine lacks, or return "" if it has them all."""
        for name in sorted(set(names) - self.units.keys() if names else ()):
            what = "an NVIDIA GPU" if name == GPU else f'the resource "{name}"'
            return f"it needs {what}, and this machine has none (see PAT_RESOURCES in the manual)"
        return ""

    def reserved_cores(self, *, in_use: bool = False) -> frozenset[int]:
        """Return the CPUs to keep off: the named cores, or else the last while timing goes on."""
        if CORE in self.named:
            return frozenset(map(int, self.named[CORE]))
        core = max(os.sched_getaffinity(0))
        with suppress(OSError), (self._folder(CORE) / f"unit-{core}").open() as lease:
            idle = time.time() - os.fstat(lease.fileno()).st_mtime
            in_use = in_use or idle < _CORE_STAYS_RESERVED or not try_lock(lease, fcntl.LOCK_SH)
        return frozenset([core] if in_use else [])

    @contextmanager
    def hold(
        self, names: Collection[str], cancel: threading.Event | None = None
    ) -> Iterator[dict[str, str]]:
        """Wait for a unit of each resource, and yield them by name. A cancel leaves some out.

        It raises SandboxError for a resource that this machine lacks.
        """
        if reason := self.lacking(names):
            raise SandboxError(f"The command can't run: {reason}.")
        cancel = cancel or threading.Event()
        with ExitStack() as leases:
            held = {}
            for name in sorted(set(names)):  # in one order, so that no two wait for each other
                with _turn(self._folder(name), cancel):
                    while not cancel.is_set() and name not in held:
                        if unit := self._take(name, leases):
                            held[name] = unit
                        else:
                            cancel.wait(_POLL_SECONDS)
            yield held

    def _take(self, name: str, leases: ExitStack) -> str | None:
        for unit in self.units[name]:
            # Two jobs of a cluster may each know a different GPU as number 0.
            gpu = gpus.find(unit) if name == GPU else None
            lasting = gpu.uuid.replace("/", "-") if gpu else unit
            lease = (self._folder(name) / f"unit-{lasting}").open("w")
            if try_lock(lease):
                leases.enter_context(lease)
                leases.callback(os.utime, lease.fileno())
                return unit
            lease.close()
        return None

    def _folder(self, name: str) -> Path:
        return self.cache_dir / "resources" / _this_boot() / name


@contextmanager
def _turn(folder: Path, cancel: threading.Event) -> Iterator[None]:
    """Take a ticket, and wait until no earlier ticket is held."""
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f"draft-{uuid.uuid4().hex}"
    with draft.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)  # before anyone can see it, or it would look abandoned
        ticket = draft.rename(folder / f"ticket-{time.monotonic_ns():024}-{draft.name}")
        try:
            for earlier in sorted(path for path in folder.glob("ticket-*") if path < ticket):
                with suppress(FileNotFoundError), earlier.open() as theirs:
                    # NFS gives no exclusive lock on a file that is open only for reading.
                    while not try_lock(theirs, fcntl.LOCK_SH):
                        if cancel.wait(_POLL_SECONDS):
                            break
                    else:
                        earlier.unlink()
            yield
        finally:
            ticket.unlink(missing_ok=True)


def try_lock(file: IO[str], kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
