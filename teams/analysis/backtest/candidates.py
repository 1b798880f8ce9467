"""This module lists the ways to spend a budget on teams of one size."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from teams.analysis.backtest.pilot import Pilot
from teams.analysis.backtest.result import Halving
from teams.analysis.phrases import teams_of
from teams.analysis.schedules import DIGITS, halving_cost, halving_stages, position

MAX_AGENTS = 10_000  # that one experiment can launch
STOPS = (0.75, 0.5, 0.33, 0.25, 0.1)
MARKS = ((0.5,), (0.25,), (0.1,), (0.25, 0.5), (0.1, 0.3), (0.25, 0.5, 0.75), (0.1, 0.25, 0.5))
HALVINGS = tuple(Halving(at=at, keep=keep) for keep in (0.5, 0.33, 0.2) for at in MARKS)


@dataclass(frozen=True)
class Candidate:
    team_size: int
    teams: int
    limit: float = 1.0
    schedule: Halving | None = None

    @property
    def cost(self) -> float:
        rule = self.schedule
        spent = halving_cost(self.teams, rule.at, rule.keep) if rule else self.teams * self.limit
        return round(self.team_size * spent, DIGITS)

    @property
    def name(self) -> str:
        teams = teams_of(self.teams, self.team_size)
        if not self.schedule:
            return teams if self.limit == 1 else f"{teams}, stopped at {self.limit:.0%}"
        *first, last = (f"{share:.0%}" for share in self.schedule.at)
        marks = f"{', '.join(first)} and {last}" if first else last
        return f"halving {teams} at {marks}, keeping {self.schedule.keep:.0%}"


def candidates(pilot: Pilot, team_size: int, budget: float) -> Iterator[Candidate]:
    """Yield the plans that can be launched, each with as many teams as the budget buys.

    The plain split comes first, and then the other fixed ones. The budget must buy one team.
    """
    counts = {int(budget / team_size)}
    yield Candidate(team_size, *counts)
    for stop in STOPS:
        teams = math.floor(round(budget / team_size / stop, DIGITS))
        if teams not in counts and teams * team_size <= MAX_AGENTS and _apart(pilot, [stop]):
            counts.add(teams)
            yield Candidate(team_size, teams, limit=stop)
    for rule in HALVINGS:
        plan = _largest(team_size, rule, budget)
        at_work = [teams for _, _, teams in halving_stages(plan.teams, rule.at, rule.keep)]
        retires_at_each_mark = len(set(at_work)) == len(at_work)
        if plan.teams > min(counts) and retires_at_each_mark and _apart(pilot, rule.at):
            yield plan


def _largest(team_size: int, rule: Halving, budget: float) -> Candidate:
    def plan(teams: int) -> Candidate:
        return Candidate(team_size, teams, schedule=rule)

    counts = range(1, MAX_AGENTS // team_size + 1)
    return plan(bisect_right(counts, budget, key=lambda teams: plan(teams).cost))


def _apart(pilot: Pilot, shares: Sequence[float]) -> bool:
    """Tell whether each of the shares falls on a step of its own, after the start."""
    steps = (position(share, pilot.limit, in_steps=True) for share in (0, *shares))
    return not pilot.in_steps or all(earlier < later for earlier, later in pairwise(steps))
