"""An arm works in stages, from each mark of its schedule to the next. With no marks, it has one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

from inputs.faults import all_of
from inputs.quantities import format_duration
from teams.planning.stints import LIMIT, Stint, marks_of, stints_of
from teams.planning.work import TeamWork, Work
from teams.spec.schema import ArmSpec

Measure = Callable[[Work, float], float]
"""This says how much of something, such as dollars, an agent uses in its first so many seconds."""


def hours(_: Work, seconds: float) -> float:
    return seconds / 3_600


@dataclass(frozen=True)
class Stage:
    team: TeamWork
    start: float
    end: float
    stints: list[Stint]  # of those teams of a repeat that work in it

    @cached_property
    def teams(self) -> int:
        return sum(stint.teams for stint in self.stints)

    @cached_property
    def seconds(self) -> float:
        return self.team.seconds_at(self.end) - self.team.seconds_at(self.start)

    def used(self, measure: Measure, seconds: float) -> float:
        """Give what one of its teams uses on average, in the stage's first so many seconds."""
        return sum(self.used_by(work, measure, seconds) for work in self.team.works) / self.teams

    def used_by(self, work: Work, measure: Measure, seconds: float) -> float:
        """Give what the agents of a kind use in all its teams. Later steps cost more than early."""
        start, total = work.seconds_at(self.start), 0.0
        length = min(seconds, work.seconds_at(self.end) - start)
        for stint in self.stints:
            age = start - work.seconds_at(stint.began)
            total += stint.teams * (measure(work, age + length) - measure(work, age))
        return work.kind.spec.count * total


@dataclass(frozen=True)
class ArmWork:
    """This describes the work of a whole arm."""

    team: TeamWork

    @property
    def spec(self) -> ArmSpec:
        return self.team.arm.spec

    def with_teams(self, teams: int) -> Self:
        resized = replace(self.team.arm, spec=self.spec.model_copy(update={"teams": teams}))
        return replace(self, team=replace(self.team, arm=resized))

    @cached_property
    def marks(self) -> list[float]:
        return marks_of(self.spec, self.team.arm.time_limit, self.team.arm.max_steps)

    @cached_property
    def reached(self) -> list[float]:
        """Return the marks that teams get to. Their time may end before a mark in steps."""
        return [mark for mark in self.marks if self.team.seconds_at(mark) < self.team.seconds]

    @cached_property
    def stints(self) -> list[Stint]:
        """Return those of one repeat. Under `restart`, they are the most that there can be."""
        return stints_of(self.spec, self.reached)

    @cached_property
    def stages(self) -> list[Stage]:
        """Under `restart` no team waits for another, and one that is never replaced costs most."""
        marks = self.reached if self.spec.schedule and self.spec.schedule.ranks else []
        stints = stints_of(self.spec, marks)
        return [
            Stage(self.team, start, end, [it for it in stints if it.began <= start < it.ended])
            for start, end in pairwise([0, *marks, LIMIT])
        ]

    def used(self, measure: Measure) -> float:
        return sum(self.used_by(work, measure) for work in self.team.works)

    def used_by(self, work: Work, measure: Measure) -> float:
        each = sum(stage.used_by(work, measure, stage.seconds) for stage in self.stages)
        return self.spec.repeats * each

    @property
    def course(self) -> str | None:
        """Say what the schedule does in one repeat, as in "12 → 6 → 3 teams at 3h and 6h"."""
        schedule, teams = self.spec.schedule, self.spec.teams
        if not schedule:
            return None
        if not self.reached:
            return "no team is retired"
        if not schedule.ranks:
            most, wait = sum(stint.teams for stint in self.stints), self._length(self.marks[0])
            return (
                f"up to {most:,} teams, {teams:,} at a time, each until it gains nothing for {wait}"
            )
        if schedule.replaces:
            forks = self.stints[0].teams
            verb = "is replaced by a fork" if forks == 1 else "are replaced by forks"
            return f"{forks:,} of {teams:,} teams {verb} at {self._places(self.reached)}"
        counts = " → ".join(f"{stage.teams:,}" for stage in self.stages)
        return f"{counts} teams at {self._places(self.reached)}"

    @property
    def missed(self) -> str | None:
        """Warn if the time limit is likely to end the teams before they get to a mark."""
        if not self.spec.schedule or not self.team.arm.max_steps or self.reached == self.marks:
            return None
        if self.reached and not self.spec.schedule.ranks:
            return None
        mark, limit = self.marks[len(self.reached)], format_duration(self.team.arm.time_limit)
        return (
            f"In “{self.spec.label}”, the time limit of {limit} would end teams before "
            f"{self._places([mark])}, where its schedule acts. Give more time, or fewer steps."
        )

    def _length(self, length: float) -> str:
        if self.team.arm.max_steps:
            return f"{length:,.0f} step{'s' * (length != 1)}"
        return format_duration(length)

    def _places(self, marks: list[float]) -> str:
        in_steps = bool(self.team.arm.max_steps)
        listed = all_of([f"{mark:,.0f}" if in_steps else format_duration(mark) for mark in marks])
        return f"step{'s' * (len(marks) > 1)} {listed}" if in_steps else listed
