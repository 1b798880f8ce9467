"""These records make up a backtest's answer. No number is NaN or infinite.

Scores are in the problem's own units and direction. A gain is positive when it is for the better,
in either direction. A budget or a cost counts agents that each work for the whole limit.
"""

from enum import StrEnum
from typing import Literal

from teams.analysis.schema import Record
from verifiers.config import Direction


class Halving(Record):
    """This is an arm's `schedule`, with the keys of an experiment's file."""

    kind: Literal["halving"] = "halving"
    at: tuple[float, ...]
    keep: float


class Plan(Record):
    name: str  # no two plans share one
    schedule: Halving | None
    team_size: int
    teams: int  # at the start
    limit: float  # a share of the pilot's, below 1 if the teams stop early
    cost: float
    expected_best: float
    beyond_pilot: bool  # it needs more teams than the pilot has, so its figure is the pilot's best


class Foresight(Record):
    """This says how well the teams' ranks at one time predict those at the end."""

    at: float  # a share of the limit
    correlation: float | None  # Spearman's; None if all teams are tied, then or at the end
    scored: int  # teams with a valid score by then


class Size(Record):
    team_size: int
    teams: int  # in the pilot
    foresight: list[Foresight]  # empty with too few teams


class HeldOut(Record):
    """A schedule and a fixed plan are chosen on half of the teams, and compared on the others."""

    gain: float  # of the schedule, as the mean over the splits
    low: float
    high: float
    level: float  # the share of the splits that lie between `low` and `high`
    budget: float  # that each half had; it is halved if a plan needs more teams than a half has
    splits: int
    wins: int  # splits in which the schedule did better
    schedules: int  # that each half chose from


class Verdict(StrEnum):
    SCHEDULE = "schedule"  # one wins by more than the noise
    UNCLEAR = "unclear"  # none does, so a fixed plan is advised
    FIXED = "fixed"  # schedules lose by more than the noise, or have no scores to go by
    TOO_FEW = "too_few"  # the pilot can compare fixed plans, but can't judge a schedule


class Backtest(Record):
    budget: float
    advice: str  # a plan's name
    verdict: Verdict
    reason: str  # a sentence or two, to follow the advice
    best_fixed: str  # the name of the plan that is advised if no schedule is
    held_out: HeldOut | None  # None if no schedule could be judged
    plans: list[Plan]  # the best `expected_best` first
    sizes: list[Size]
    direction: Direction
    pilot_limit: float
    in_steps: bool
    notes: list[str]

    def plan(self, name: str) -> Plan:
        return next(plan for plan in self.plans if plan.name == name)

    @property
    def advised(self) -> Plan:
        return self.plan(self.advice)
