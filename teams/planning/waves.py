"""This module plays admission's rule through for a planned run, as if it had the workers alone."""

import heapq
import itertools
from collections import Counter, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from rich.filesize import decimal

from teams.models import Role, Worker
from teams.planning.slots import Room, Slots
from teams.planning.stages import ArmWork, Stage
from teams.planning.turns import Line, WaitingTeam, next_teams
from teams.spec.memory import programs_of, team_programs


class Start(NamedTuple):
    at: float
    arm: int
    stage: int


@dataclass(frozen=True)
class Waves:
    starts: Counter[Start]  # of teams
    limit: str  # the clause that says why they don't all start at once
    too_large: str  # why a team could never start. The rest then assumes just enough room for it.


@dataclass
class _Repeat:
    """None of its teams passes a mark before all have reached it. One that waits holds no slot."""

    stages: list[Stage]
    stage: int = 0
    at_mark: list[WaitingTeam] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return self.stages[self.stage].seconds

    def arrive(self, team: WaitingTeam) -> list[WaitingTeam]:
        """Note that the team has ended its stage, and return those that may now begin the next."""
        if self.stage + 1 == len(self.stages):
            return []
        self.at_mark.append(team)
        if len(self.at_mark) < self.stages[self.stage].teams:
            return []
        self.stage += 1
        going_on, self.at_mark = self.at_mark[: self.stages[self.stage].teams], []
        return going_on


def play(arms: Sequence[ArmWork], most_running: int | None, needs: Collection[str]) -> Waves:
    """Work out when the teams start each of their stages."""
    repeats: list[_Repeat] = []  # a team's `pk` is the index of its own
    teams = []
    for index, arm in enumerate(arms):
        spec, programs = arm.spec, team_programs(arm.spec)
        for before in range(spec.launched_teams):
            if before % spec.teams == 0:
                repeats.append(_Repeat(arm.stages))
            turn = Fraction(before, spec.launched_teams)
            teams.append(WaitingTeam(turn, index, spec.team_size, len(repeats) - 1, programs))
    line = Line(deque(sorted(teams)), needs, most_running)
    idle = Slots.of(Worker.objects.taking(Role.AGENTS))
    if not idle.total(needs):  # This machine's workers may be yet to start.
        idle = Slots.of_this_machine(needs)
    if too_large := line.too_large(idle):
        idle = _enlarged(idle, line)

    now = 0.0
    starts: Counter[Start] = Counter()
    ends: list[tuple[float, int, WaitingTeam]] = []  # each with a serial number, to sort quickly
    running: Counter[int] = Counter()  # programs, by their memory
    serials = itertools.count()
    while line.teams or ends:
        slots = Slots(idle.rooms)
        if line.teams and slots.take(needs, line.running, programs_of(running.items())):
            for _, team in next_teams([line], slots, Counter(), Counter()):
                repeat = repeats[team.pk]
                starts[Start(now, team.arm_index, repeat.stage)] += 1
                running.update(dict(team.programs))
                heapq.heappush(ends, (now + repeat.seconds, next(serials), team))
        now, going_on = ends[0][0], []
        while ends and ends[0][0] == now:
            *_, ended = heapq.heappop(ends)
            line.running -= ended.size
            running.subtract(dict(ended.programs))
            going_on += repeats[ended.pk].arrive(ended)
        _put_back(going_on, line)
    return Waves(starts, _limit(idle, line), too_large)


def _put_back(teams: list[WaitingTeam], line: Line) -> None:
    """Give the teams their old turns, which come before those of all that have yet to start."""
    last = max(teams, default=None)
    while last and line.teams and line.teams[0] < last:
        teams.append(line.teams.popleft())
    line.teams.extendleft(sorted(teams, reverse=True))


def _enlarged(idle: Slots, line: Line) -> Slots:
    slots = max(idle.total(line.needs), *(size for size, _ in line.shapes))
    needed = (sum(each * count for each, count in programs) for _, programs in line.shapes)
    return Slots({"all": Room(line.needs, slots, max(idle.total_memory(line.needs), *needed))})


def _limit(idle: Slots, line: Line) -> str:
    if line.lacks_memory:
        memory = decimal(idle.total_memory(line.needs))
        return f"The workers have {memory} of memory for command-line agents (PAT_PROGRAM_MEMORY)"
    slots = idle.total(line.needs)
    return f"Up to {min(slots, line.most_running or slots):,} agents run at once"
