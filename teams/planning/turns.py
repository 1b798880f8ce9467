"""This rule says which waiting teams start next. Admission applies it, and estimates replay it.

A team starts whole or not at all. Arms take turns, and slots go first to the person who has fewest.
"""

import math
from collections import Counter, deque
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Self

from teams.models import Worker


class Slots:
    """This counts the free agent slots of each worker, whose resources decide who may use them."""

    def __init__(self, workers: Mapping[Hashable, tuple[Collection[str], int]]) -> None:
        # Those with the fewest resources are filled first, to leave the others to who needs them.
        self._workers = dict(sorted(workers.items(), key=lambda item: len(item[1][0])))
        self.free = Counter({worker: slots for worker, (_, slots) in workers.items()})

    @classmethod
    def of(cls, workers: Iterable[Worker]) -> Self:
        return cls({worker.pk: (worker.resources, worker.slots) for worker in workers})

    def total(self, needs: Collection[str]) -> int:
        """Count the slots, free or not, of the workers that have all these resources."""
        return sum(self._workers[worker][1] for worker in self._suiting(needs))

    def take(self, needs: Collection[str], count: int) -> bool:
        """Take that many free slots with these resources, or none if there are not enough."""
        suiting = self._suiting(needs)
        if sum(self.free[worker] for worker in suiting) < count:
            return False
        for worker in suiting:
            taken = min(max(self.free[worker], 0), count)
            self.free[worker] -= taken
            count -= taken
        return True

    def keep(self, needs: Collection[str]) -> None:
        """Set aside every free slot with these resources."""
        for worker in self._suiting(needs):
            self.free[worker] = 0

    def _suiting(self, needs: Collection[str]) -> list[Hashable]:
        return [worker for worker, (has, _) in self._workers.items() if set(needs) <= set(has)]


@dataclass(frozen=True, order=True)
class WaitingTeam:
    """Teams sort by their turn, so that each arm is always the same share of the way through."""

    share_before: Fraction  # of its arm's teams
    arm_index: int
    size: int
    pk: int = 0


@dataclass(eq=False)
class Line:
    """A line holds the teams of one run that wait to start, in their turns."""

    teams: deque[WaitingTeam]
    needs: Collection[str] = ()  # the resources that its agents' workers must have
    most_running: int | None = None
    running: int = 0
    run_id: int = 0
    owner_id: int = 0
    lacks_slots: bool = False  # `next_teams` sets this if only free slots hold it up

    @cached_property
    def largest(self) -> int:
        return max(team.size for team in self.teams)

    def too_large(self, slots: Slots) -> int:
        """Give the size of a team that could not start even if every slot were free, or else 0.

        A run with such a team does not begin, as its arms could never be compared.
        """
        size = self.teams[0].size if self.running else self.largest
        return size if size > slots.total(self.needs) else 0


def next_teams(
    lines: Iterable[Line], slots: Slots, running_by_owner: Counter[int]
) -> Iterator[tuple[Line, WaitingTeam]]:
    """Take the teams that start now off their lines, and their slots from those that are free."""
    waiting = [line for line in lines if line.teams]
    while waiting:
        line = min(waiting, key=lambda it: (running_by_owner[it.owner_id], it.running, it.run_id))
        size = line.teams[0].size
        if line.too_large(slots) or line.running + size > (line.most_running or math.inf):
            waiting.remove(line)
        elif not slots.take(line.needs, size):
            # Smaller teams don't slip past, or a large one might never start.
            slots.keep(line.needs)
            line.lacks_slots = True
            waiting.remove(line)
        else:
            line.running += size
            running_by_owner[line.owner_id] += size
            yield line, line.teams.popleft()
            if not line.teams:
                waiting.remove(line)
