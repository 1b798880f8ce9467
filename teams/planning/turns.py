"""This rule says which waiting teams start next. Admission applies it, and estimates replay it.

A team starts whole or not at all. Arms take turns, and slots go first to the person who has fewest.
A study counts as one run, and works through its problems in order. If each had a turn, the first
arm would run on all of them before the second ran on any.
"""

import math
from collections import Counter, deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

from teams.planning.slots import Slots
from teams.spec.memory import Programs
from teams.spec.needs import Needs

Shape = tuple[Needs, int, Programs]


@dataclass(frozen=True, order=True)
class WaitingTeam:
    """Teams sort by their turn, so that each arm is always the same share of the way through."""

    share_before: Fraction  # of its arm's teams
    arm_index: int
    size: int
    pk: int = 0
    programs: Programs = ()  # of those of its agents that run one
    needs: Needs = field(default=Needs(), compare=False)

    @property
    def shape(self) -> Shape:
        return self.needs, self.size, self.programs


@dataclass(eq=False)
class Line:
    """A line holds the teams of one run that wait to start, in their turns."""

    teams: deque[WaitingTeam]
    most_running: int | None = None
    running: int = 0
    run_id: int = 0
    owner_id: int = 0
    study: Hashable = None  # is equal for the runs of one study, and differs for all others
    place: int = 0  # is equal for a study's runs on one problem, and lower for earlier problems
    lacks_slots: bool = False  # `next_teams` sets this if only free slots hold it up
    lacks_memory: bool = False  # and this, if only the memory for its programs does

    @cached_property
    def shapes(self) -> list[Shape]:
        """Give each shape that its teams have, the largest first."""
        shapes = dict.fromkeys(team.shape for team in self.teams)
        return sorted(shapes, key=lambda shape: shape[1:], reverse=True)

    def too_large(self, slots: Slots) -> str:
        """Say why a team could not start even if all the workers were idle, or return "".

        A run with such a team does not begin, as its arms could never be compared.
        """
        shapes = [self.teams[0].shape] if self.running else self.shapes
        return next(filter(None, (slots.why_too_large(*it) for it in shapes)), "")


def next_teams(
    lines: Iterable[Line], slots: Slots, by_owner: Counter[int], by_study: Counter[Hashable]
) -> Iterator[tuple[Line, WaitingTeam]]:
    """Take the teams that start now off their lines, and their slots from those that are free.

    The counters hold the agents that are running.
    """

    def turn(line: Line) -> tuple[int, ...]:
        return by_owner[line.owner_id], by_study[line.study], line.place, line.running, line.run_id

    waiting = [line for line in lines if line.teams]
    while waiting:
        line = min(waiting, key=turn)
        needs, size, programs = line.teams[0].shape
        if line.too_large(slots) or line.running + size > (line.most_running or math.inf):
            waiting.remove(line)
        elif not slots.take(needs, size, programs):
            _hold_room(line, slots)
            waiting.remove(line)
        else:
            line.running += size
            by_owner[line.owner_id] += size
            by_study[line.study] += size
            yield line, line.teams.popleft()
            if not line.teams:
                waiting.remove(line)


def _hold_room(line: Line, slots: Slots) -> None:
    """Keep smaller teams from slipping past the line's first, which might else never start.

    One that waits only for memory keeps its own slots, and holds up no team that runs no program.
    """
    first = line.teams[0]
    if slots.lacks_only_memory(*first.shape):
        slots.keep_memory(first.needs)
        slots.take(first.needs, first.size)
        line.lacks_memory = True
    else:
        slots.keep(first.needs)
        line.lacks_slots = True
