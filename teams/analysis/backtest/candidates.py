"""This module lists the ways to spend a budget on teams of one size."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

from inputs.faults import all_of
from teams.analysis.backtest.pilot import Pilot
from teams.analysis.backtest.result import Halving
from teams.analysis.phrases import teams_of
from teams.analysis.reach import MAX_AGENTS
from teams.analysis.schedules import DIGITS, halving_cost, halving_stages, position

STOPS = (0.75, 0.5, 0.4, 0.33, 0.25, 0.15, 0.1)
MARKS = ((0.5,), (0.25,), (0.1,), (0.5, 0.75), (0.25, 0.5), (0.1, 0.3), (0.1, 0.25, 0.5))
HALVINGS = tuple(Halving(at=at, keep=keep) for keep in (0.5, 0.33, 0.2) for at in MARKS)
STANDARD = Halving(at=(0.25, 0.5), keep=0.5)  # it is named beforehand, so luck doesn't choose it


@dataclass(frozen=True)
class Candidate:
    team_size: int
    teams: int = 1
    limit: float = 1.0
    schedule: Halving | None = None

    @property
    def cost(self) -> float:
        rule = self.schedule
        spent = halving_cost(self.teams, rule.at, rule.keep) if rule else self.teams * self.limit
        return round(self.team_size * spent, DIGITS)

    @property
    def plain(self) -> bool:
        """Tell whether every team works for the whole limit."""
        return self.first_look == 1

    @property
    def first_look(self) -> float:
        """Return the share of the limit at which the teams' scores first matter."""
        return self.schedule.at[0] if self.schedule else self.limit

    @property
    def name(self) -> str:
        teams = teams_of(self.teams, self.team_size)
        if not self.schedule:
            return teams if self.plain else f"{teams}, stopped at {self.limit:.0%}"
        marks = all_of([f"{share:.0%}" for share in self.schedule.at])
        return f"halving {teams} at {marks}, keeping {self.schedule.keep:.0%}"

    def within(self, budget: float) -> Self:
        """Return the same plan with as many teams as the budget buys, which may be none."""
        counts = range(1, MAX_AGENTS // self.team_size + 1)
        teams = bisect_right(counts, budget, key=lambda teams: replace(self, teams=teams).cost)
        return replace(self, teams=teams)


def candidates(pilot: Pilot, team_size: int, budget: float) -> Iterator[Candidate]:
    """Yield the plans that can be launched, each with as many teams as the budget buys.

    The plain split comes first, and then the other fixed ones. The budget must buy one team.
    """
    plain = Candidate(team_size).within(budget)
    yield plain
    most = plain.teams
    for stop, earlier in pairwise([*STOPS, 0]):
        plan = Candidate(team_size, limit=stop).within(budget)
        if plan.teams > most and _apart(pilot, [earlier, stop]):
            most = plan.teams
            yield plan
    for rule in HALVINGS:
        plan = Candidate(team_size, schedule=rule).within(budget)
        at_work = [teams for _, _, teams in halving_stages(plan.teams, rule.at, rule.keep)]
        retires_at_each_mark = len(set(at_work)) == len(at_work)
        if plan.teams > plain.teams and retires_at_each_mark and _apart(pilot, [0, *rule.at]):
            yield plan


def _apart(pilot: Pilot, shares: Sequence[float]) -> bool:
    """Tell whether each of the shares falls on a step of its own."""
    steps = {position(share, pilot.limit, in_steps=True) for share in shares}
    return not pilot.in_steps or len(steps) == len(shares)
