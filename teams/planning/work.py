"""These classes say how long the agents and teams of a plan work, and what that costs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from llm.model import ModelSpec
from llm.tariffs import MILLION
from teams.planning.paces import SLICES, Pace
from teams.planning.plans import ArmPlan, KindPlan


@dataclass(frozen=True)
class Work:
    """This describes the work of one agent of a kind."""

    arm: ArmPlan
    kind: KindPlan
    model: ModelSpec | None
    pace: Pace

    @property
    def steps(self) -> float:
        if not self.arm.max_steps:
            return max(self.pace.steps_in(self.arm.time_limit), 1)
        return min(max(self.arm.time_limit / self.pace.seconds, 1), self.arm.max_steps)

    @property
    def seconds(self) -> float:
        for_steps = self.steps * self.pace.seconds if self.arm.max_steps else math.inf
        return min(for_steps, self.arm.time_limit)

    def seconds_at(self, position: float) -> float:
        """Give how long the agent has worked when it gets to that position of a schedule."""
        return min(position * (self.pace.seconds if self.arm.max_steps else 1), self.seconds)

    def steps_in(self, seconds: float) -> float:
        return self.steps * seconds / self.seconds

    def cost(self, seconds: float) -> float:
        """Give the cost of the agent's first so many seconds."""
        if not self.model or not seconds:
            return 0
        price, share = self.model.price, min(seconds / self.seconds, 1)
        hourly = price.per_agent_hour if price else None
        tokens = self._token_cost(self.model, self.steps * share, self.seconds * share)
        return tokens + (hourly or 0) * self.seconds * share / 3_600

    def _token_cost(self, model: ModelSpec, steps: float, seconds: float) -> float:
        tokens, now = self.pace.usage(steps, model).by_rate, timezone.now()
        written = tokens.pop("output")
        lengths = self.pace.lengths(steps, model.context_window)
        total, dollars = sum(lengths) or 1, 0.0
        for index, length in enumerate(lengths):
            at = now + timedelta(seconds=seconds * (index + 0.5) / SLICES)
            if band := self.kind.tariff.band(int(length), at):
                reading = sum(n * getattr(band, name) for name, n in tokens.items())
                dollars += reading * length / total + written * band.output / SLICES
        return dollars / MILLION


@dataclass(frozen=True)
class TeamWork:
    """This describes the work of one team of an arm, with a work for each kind of its members."""

    arm: ArmPlan
    works: list[Work]

    @property
    def seconds(self) -> float:
        return max(work.seconds for work in self.works)

    def seconds_at(self, position: float) -> float:
        return max(work.seconds_at(position) for work in self.works)

    def cost(self, seconds: float) -> float:
        """Give the cost of the team's first so many seconds."""
        return sum(work.kind.spec.count * work.cost(seconds) for work in self.works)


def team_work(arm: ArmPlan, slugs: tuple[str, ...], pace: Callable[..., Pace]) -> TeamWork:
    works, solo = [], arm.spec.team_size == 1
    for kind in arm.kinds:
        model = kind.model.spec if kind.model else None
        known = pace(model.name if model else None, kind.spec.harness, slugs, solo)
        works.append(Work(arm, kind, model, known))
    return TeamWork(arm, works)
