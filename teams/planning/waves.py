"""This module plays admission's rule through for a planned run, as if it had the workers alone."""

import heapq
import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from rich.filesize import decimal

from teams.models import Role, Worker
from teams.planning.slots import Room, Slots
from teams.planning.stages import ArmWork, Stage
from teams.planning.turns import Line, WaitingTeam, next_teams
from teams.spec.memory import programs_of, team_programs
from teams.spec.needs import Needs, Offer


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


def play(arms: Sequence[ArmWork], most_running: int | None, of_problem: Needs) -> Waves:
    """Work out when the teams start each of their stages."""
    repeats: list[_Repeat] = []  # a team's `pk` is the index of its own
    teams = []
    for index, arm in enumerate(arms):
        spec, programs = arm.spec, team_programs(arm.spec)
        needs = of_problem.sized(spec.cpus, spec.memory)
        for before in range(spec.launched_teams):
            if before % spec.teams == 0:
                repeats.append(_Repeat(arm.stages))
            turn = Fraction(before, spec.launched_teams)
            teams.append(
                WaitingTeam(turn, index, spec.team_size, len(repeats) - 1, programs, needs)
            )
    line = Line(deque(sorted(teams)), most_running)
    every = sorted({needs for needs, _, _ in line.shapes}, key=lambda it: (-it.cpus, -it.memory))
    idle = Slots.of(Worker.objects.taking(Role.AGENTS))
    if not all(map(idle.total, every)):  # The workers may be yet to start.
        idle = Slots.of_this_machine(Offer.meeting(every))
    if too_large := line.too_large(idle):
        idle = _enlarged(idle, line, of_problem)

    now = 0.0
    starts: Counter[Start] = Counter()
    ends: list[tuple[float, int, WaitingTeam]] = []  # each with a serial number, to sort quickly
    busy: Counter[Needs] = Counter()  # agents
    running: dict[Needs, Counter[int]] = defaultdict(Counter)  # programs, by their memory
    serials = itertools.count()
    while line.teams or ends:
        slots = Slots(idle.rooms)
        placed = (slots.take(it, busy[it], programs_of(running[it].items())) for it in every)
        if line.teams and all(placed):
            for _, team in next_teams([line], slots, Counter(), Counter()):
                repeat = repeats[team.pk]
                starts[Start(now, team.arm_index, repeat.stage)] += 1
                busy[team.needs] += team.size
                running[team.needs].update(dict(team.programs))
                heapq.heappush(ends, (now + repeat.seconds, next(serials), team))
        now, going_on = ends[0][0], []
        while ends and ends[0][0] == now:
            *_, ended = heapq.heappop(ends)
            line.running -= ended.size
            busy[ended.needs] -= ended.size
            running[ended.needs].subtract(dict(ended.programs))
            going_on += repeats[ended.pk].arrive(ended)
        _put_back(going_on, line)
    return Waves(starts, _limit(idle, line, of_problem), too_large)


def _put_back(teams: list[WaitingTeam], line: Line) -> None:
    """Give the teams their old turns, which come before those of all that have yet to start."""
    last = max(teams, default=None)
    while last and line.teams and line.teams[0] < last:
        teams.append(line.teams.popleft())
    line.teams.extendleft(sorted(teams, reverse=True))


def _enlarged(idle: Slots, line: Line, needs: Needs) -> Slots:
    slots = max(idle.total(needs), *(size for _, size, _ in line.shapes))
    needed = (sum(each * count for each, count in programs) for _, _, programs in line.shapes)
    memory = max(idle.total_memory(needs), *needed)
    return Slots({"all": Room(Offer.meeting([needs]), slots, memory)})


def _limit(idle: Slots, line: Line, needs: Needs) -> str:
    if line.lacks_memory:
        memory = decimal(idle.total_memory(needs))
        return f"The workers have {memory} of memory for command-line agents (PAT_PROGRAM_MEMORY)"
    slots = idle.total(needs)
    return f"Up to {min(slots, line.most_running or slots):,} agents run at once"
