"""Every agent takes a slot on a worker. A command-line agent also takes memory for its program."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from django.conf import settings
from rich.filesize import decimal

from teams.models import Role, Worker
from teams.queries.capacity import lacking
from teams.spec.memory import MB, Programs
from teams.spec.needs import Needs, Offer


@dataclass(frozen=True)
class Room:
    """This is all that one worker has for agents."""

    offer: Offer
    slots: int
    memory: int = 0  # for programs, in bytes


class Slots:
    """This counts what is free on each worker, whose offer decides who may use it."""

    def __init__(self, rooms: Mapping[Hashable, Room]) -> None:
        # Those that offer least are filled first, to leave the others to who needs them.
        self.rooms = dict(sorted(rooms.items(), key=lambda item: item[1].offer.worth))
        self.free = Counter({worker: room.slots for worker, room in rooms.items()})
        self._memory = Counter({worker: room.memory for worker, room in rooms.items()})
        self._fit_alone: dict[tuple[Needs, int, Programs], bool] = {}
        self._suited: dict[Needs, list[Hashable]] = {}

    @classmethod
    def of(cls, workers: Iterable[Worker]) -> Self:
        return cls({it.pk: Room(it.offer, it.slots, it.program_memory) for it in workers})

    @classmethod
    def of_this_machine(cls, offer: Offer) -> Self:
        return cls({"here": Room(offer, settings.PAT_AGENT_SLOTS, settings.PAT_PROGRAM_MEMORY)})

    def copy(self) -> Self:
        same = type(self)(self.rooms)
        same.free, same._memory = self.free.copy(), self._memory.copy()
        return same

    def total(self, needs: Needs) -> int:
        """Count the slots, free or not, of the workers that meet these needs."""
        return sum(self.rooms[worker].slots for worker in self._suiting(needs))

    def total_memory(self, needs: Needs) -> int:
        return sum(self.rooms[worker].memory for worker in self._suiting(needs))

    def occupy(self, worker: Hashable, count: int, memory: int = 0) -> None:
        """Count so many more agents on the worker, each with this much memory, or else fewer."""
        self.free[worker] -= count
        self._memory[worker] -= count * memory

    def with_room(self, needs: Needs, memory: int) -> list[Hashable]:
        """List the workers that can take one more such agent."""
        suiting = self._suiting(needs)
        return [it for it in suiting if self.free[it] > 0 and max(self._memory[it], 0) >= memory]

    def fits(self, needs: Needs, count: int, programs: Programs = ()) -> bool:
        """Tell whether there is room for so many agents, of which some run these programs."""
        return self._places(needs, count, programs, self._memory) is not None

    def take(self, needs: Needs, count: int, programs: Programs = ()) -> bool:
        """Take the room for all these agents, or none if they don't fit."""
        places = self._places(needs, count, programs, self._memory)
        for place in places or ():
            self.occupy(*place)
        return places is not None

    def lacks_only_memory(self, needs: Needs, count: int, programs: Programs) -> bool:
        """Tell whether agents that don't fit would, if no program were running."""
        whole = {worker: room.memory for worker, room in self.rooms.items()}
        return self._places(needs, count, programs, whole) is not None

    def keep(self, needs: Needs) -> None:
        """Set aside every free slot of the workers that meet these needs."""
        for worker in self._suiting(needs):
            self.free[worker] = 0

    def keep_memory(self, needs: Needs) -> None:
        """Set aside all the free memory of the workers that meet these needs."""
        for worker in self._suiting(needs):
            self._memory[worker] = 0

    def _could_hold(self, needs: Needs, size: int, programs: Programs) -> bool:
        """Tell whether a team would fit if no other agent were running."""
        key = (needs, size, programs)
        if key not in self._fit_alone:
            self._fit_alone[key] = Slots(self.rooms).fits(needs, size, programs)
        return self._fit_alone[key]

    def why_too_large(self, needs: Needs, size: int, programs: Programs) -> str:
        """Say why a team could never start, and what to do about it, or return "" if it could."""
        if self._could_hold(needs, size, programs):
            return ""
        if not self._suiting(needs):
            missing = lacking(Role.AGENTS, needs, [room.offer for room in self.rooms.values()])
            return no_team_can_start(missing or "no worker for agents is running")
        if size > (usable := self.total(needs)):
            lack = f"the workers have {usable} agent slots for it"
            remedy = f"PAT_AGENT_SLOTS={size}"
        else:
            needed = sum(memory * count for memory, count in programs)
            has = self.total_memory(needs)
            split = ", but in parts that they don't fit" if has >= needed else ""
            lack = (
                f"its command-line agents need {decimal(needed)} of memory, and the workers have "
                f"{decimal(has)} for them{split}"
            )
            remedy = f"PAT_PROGRAM_MEMORY={math.ceil(needed / MB)}MB"
        return (
            f"A team of {size} can't start: {lack}. "
            f"Start pat again with {remedy} or more, or add a worker."
        )

    def _places(
        self, needs: Needs, count: int, programs: Programs, memory: Mapping[Hashable, int]
    ) -> list[tuple[Hashable, int, int]] | None:
        """Put each agent on the first worker with room, the largest first, or return None."""
        free = {worker: self.free[worker] for worker in self._suiting(needs)}
        if sum(free.values()) < count:
            return None
        places, left = [], {worker: memory[worker] for worker in free}
        for each, waiting in (*programs, (0, count - sum(number for _, number in programs))):
            for worker in free:
                placed = min(waiting, free[worker], left[worker] // each if each else waiting)
                if placed > 0:
                    places.append((worker, placed, each))
                    free[worker] -= placed
                    left[worker] -= placed * each
                    waiting -= placed
            if waiting:
                return None
        return places

    def _suiting(self, needs: Needs) -> list[Hashable]:
        if needs not in self._suited:
            self._suited[needs] = [it for it, room in self.rooms.items() if room.offer.meets(needs)]
        return self._suited[needs]


def no_team_can_start(cause: str) -> str:
    return f"No team can start: {cause}. Add one with `pat worker`, or wait for one to join."
