"""A job has needs, and a worker makes an offer. This one rule says whether the two match."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from rich.filesize import decimal


@dataclass(frozen=True)
class Needs:
    """This is what an agent, an evaluation or a check needs of its worker, apart from a slot."""

    resources: frozenset[str] = frozenset()
    docker: bool = False
    cpus: int = 0
    memory: int = 0  # in bytes
    data: frozenset[tuple[str, str]] = frozenset()  # the name and the path of each
    makes_do: bool = False  # with fewer CPUs or less memory, if no worker has enough

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        resources, data = stored.get("resources", ()), stored.get("data", {})
        return cls(**{**stored, "resources": frozenset(resources), "data": frozenset(data.items())})

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"resources": sorted(self.resources), "data": dict(sorted(self.data))}

    @property
    def paths(self) -> set[str]:
        return {path for _, path in self.data}

    @property
    def in_full(self) -> Self:
        return replace(self, makes_do=False)

    def sized(self, cpus: int | None, memory: int | None) -> Self:
        """Add the CPUs and the memory that an arm asks for, if it does."""
        return replace(self, cpus=cpus or 0, memory=memory or 0)


@dataclass(frozen=True)
class Offer:
    """This is what a worker has. A size or a path that it has not stated counts in its favour."""

    resources: Collection[str] = ()
    docker: bool = False
    cpus: int | None = None
    memory: int | None = None
    data: Mapping[str, bool] = field(default_factory=dict)  # whether it has each path
    fault: str = ""  # why it can start no sandbox

    @classmethod
    def meeting(cls, every: Collection[Needs]) -> Self:
        """Return the offer of an imagined worker that can run all of these."""
        return cls({name for needs in every for name in needs.resources}, docker=True)

    @property
    def worth(self) -> tuple[int, ...]:
        """Offers sort by this, with those that the fewest jobs depend on first."""
        has_data = sum(self.data.values())
        return len(self.resources), self.docker, has_data, self.cpus or 0, self.memory or 0

    def lacks(self, needs: Needs) -> list[str]:
        """Name what it lacks for such a job. Data is named without its path, which is private."""
        lacked = ["a working sandbox"] if self.fault else []
        lacked += sorted(needs.resources.difference(self.resources))
        if needs.docker and not self.docker:
            lacked.append("Docker")
        if not needs.makes_do and needs.cpus > (self.cpus or needs.cpus):
            lacked.append(f"{needs.cpus} CPUs")
        if not needs.makes_do and needs.memory > (self.memory or needs.memory):
            lacked.append(f"{decimal(needs.memory)} of memory")
        absent = sorted(name for name, path in needs.data if self.data.get(path) is False)
        return lacked + [f"the data “{name}”" for name in absent]

    def meets(self, needs: Needs) -> bool:
        return not self.lacks(needs)

    def should_take(self, needs: Needs, every: Collection["Offer"]) -> bool:
        """Tell whether the job may come here, as no job makes do while a worker has it all."""
        if self.meets(needs.in_full):
            return True
        return self.meets(needs) and not any(offer.meets(needs.in_full) for offer in every)


def lacked_by_all(needs: Needs, offers: Collection[Offer]) -> str:
    """Name what keeps such a job from every one of these workers, or return "" if one can run it.

    If each thing is to be had but on no one worker, all that any of them lacks is named. With no
    worker at all, it is what the plainest one could lack, which may be nothing.
    """
    plainest = Offer(cpus=1, memory=1, data=dict.fromkeys(needs.paths, False))
    lacks = [offer.lacks(needs) for offer in offers or [plainest]]
    if not all(lacks):
        return ""
    by_any = dict.fromkeys(name for names in lacks for name in names)
    by_all = [name for name in by_any if all(name in names for names in lacks)]
    return " and ".join(by_all or by_any)
