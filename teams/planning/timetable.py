"""A timetable says when the teams of a run work, and what they have used by a given time."""

from collections import Counter
from dataclasses import dataclass

from teams.planning.stages import ArmWork, Stage, hours
from teams.planning.waves import Start
from teams.planning.work import Work


@dataclass(frozen=True)
class Timetable:
    arms: list[ArmWork]
    starts: Counter[Start]  # of teams
    judging: list[float]  # the cost of scoring all that an arm hands in, by its index

    @property
    def seconds(self) -> float:
        return max(start.at + self._stage(start.arm, start.stage).seconds for start in self.starts)

    def cost(self, until: float) -> float:
        """Give the dollars spent by then. An arm's judging is spread over its agent-hours."""
        rates = [
            judging and judging / arm.used(hours)
            for arm, judging in zip(self.arms, self.judging, strict=True)
        ]
        return sum(
            teams * (stage.used(Work.cost, seconds) + rates[arm] * stage.used(hours, seconds))
            for arm, stage, seconds, teams in self._worked(until)
        )

    def agent_hours(self, until: float) -> float:
        worked = self._worked(until)
        return sum(teams * stage.used(hours, seconds) for _, stage, seconds, teams in worked)

    def time_to_spend(self, dollars: float) -> float:
        early, late = 0.0, self.seconds
        for _ in range(24):
            middle = (early + late) / 2
            early, late = (middle, late) if self.cost(middle) < dollars else (early, middle)
        return late

    def unstarted(self, at: float) -> int:
        """Count the agents of the launch that have not started by then."""
        later = (start for start in self.starts if start.at >= at and not start.stage)
        return sum(self.starts[start] * self.arms[start.arm].spec.team_size for start in later)

    def _worked(self, until: float) -> list[tuple[int, Stage, float, int]]:
        """List how many teams have worked how long by then, each with an arm's index and stage."""
        worked: Counter[tuple[int, int, float]] = Counter()
        for (at, arm, stage), teams in self.starts.items():
            if at < until:
                length = self._stage(arm, stage).seconds
                worked[arm, stage, length if at + length <= until else until - at] += teams
        return [
            (arm, self._stage(arm, stage), seconds, teams)
            for (arm, stage, seconds), teams in worked.items()
        ]

    def _stage(self, arm: int, index: int) -> Stage:
        return self.arms[arm].stages[index]
