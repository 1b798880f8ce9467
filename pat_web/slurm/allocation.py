"""A worker keeps to what its job was given, also on a cluster that does not enforce that."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

AGENTS_PER_CPU = 10
MEMORY_PER_AGENT = 200 * 10**6


@dataclass(frozen=True)
class Times:
    limit: float
    left: float

    def until_hand_over(self, margin: float) -> float:
        """Count the seconds until the worker must leave. It works for at least half its job."""
        return self.left - min(margin, self.limit / 2)


def times(description: str) -> Times:
    """Read a job's times, in seconds, from what `scontrol show job` prints."""

    def seconds(name: str) -> float:
        if not (found := re.search(rf"\b{name}=(?:(\d+)-)?(\d+):(\d+):(\d+)\s", description)):
            return math.inf  # "UNLIMITED"
        days, hours, minutes, rest = (int(part or 0) for part in found.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60 + rest

    limit, used = seconds("TimeLimit"), seconds("RunTime")
    return Times(limit, limit - (used if used < math.inf else 0))


def own_cpus(allowed: Collection[int], variables: Mapping[str, str], description: str) -> set[int]:
    """Choose the job's CPUs among those that this process may use.

    Where Slurm has not bound the job, its own numbers for them keep two jobs of a node apart.
    """
    usable = sorted(allowed)
    count = int(variables.get("SLURM_CPUS_ON_NODE") or len(usable))
    if len(usable) <= count:
        return set(usable)
    listed = re.search(r"\bCPU_IDs=([\d,-]+)", description)
    spans = re.findall(r"(\d+)(?:-(\d+))?", listed[1] if listed else "")
    given = {n for first, last in spans for n in range(int(first), int(last or first) + 1)}
    places = sorted(range(len(usable)), key=lambda place: place not in given)
    return {usable[place] for place in places[:count]}


def agent_slots(cpus: int, memory: int) -> int:
    return max(min(cpus * AGENTS_PER_CPU, memory // MEMORY_PER_AGENT), 1)
