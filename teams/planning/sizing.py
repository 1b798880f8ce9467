"""Sizing finds the most teams of an arm that fit a budget, by the figures of the estimate."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from inputs.faults import InputError
from teams.planning import schedules
from teams.planning.estimates import in_agent_hours
from teams.planning.judging import Judging
from teams.planning.paces import pace_of
from teams.planning.plans import Outline
from teams.planning.stages import ArmWork, hours
from teams.planning.work import Work, team_work
from teams.spec.schema import MAX_AGENTS, MAX_STUDY_AGENTS, ExperimentSpec

ROUNDING = 1e-9  # by which a sum may pass a budget that it meets exactly


@dataclass(frozen=True)
class Budget:
    amount: float
    in_dollars: bool  # or else in agent-hours

    def __str__(self) -> str:
        if self.in_dollars:
            return f"${self.amount:,.{4 if self.amount < 0.1 else 2}f}"
        return in_agent_hours(self.amount)


@dataclass(frozen=True)
class Fit:
    teams: int  # of each repeat, at its start
    used: Budget
    at_limit: bool  # the limit on agents holds it back, and not the budget


def fit(outlines: Sequence[Outline], index: int, budget: Budget) -> Fit:
    """Size the arm at that index, or raise an InputError that says why no size fits.

    The budget covers all the arm's repeats on all the problems, and in dollars its judging too.
    """
    first, slugs = outlines[0], tuple(each.problem.slug for each in outlines)
    arm = ArmWork(team_work(first.arms[index], slugs, cache(pace_of)))
    judged = [Judging.of(each, each.judge) for each in outlines if each.judge]

    def used(teams: int) -> Budget:
        sized = arm.with_teams(teams)
        if not budget.in_dollars:
            return Budget(len(outlines) * sized.used(hours), in_dollars=False)
        judging = arm.spec.repeats * sum(each.cost(sized) for each in judged)
        return Budget(len(outlines) * sized.used(Work.cost) + judging, in_dollars=True)

    def too_dear(teams: int) -> bool:
        return used(teams).amount > budget.amount * (1 + ROUNDING)

    def too_many(teams: int) -> bool:
        arms = list(first.spec.arms)
        arms[index] = arm.with_teams(teams).spec
        return _over_a_limit(first.spec.model_copy(update={"arms": arms}), len(outlines))

    fewest = schedules.fewest_teams(arm.spec.schedule.keep if arm.spec.schedule else None)
    if budget.in_dollars and (why := _no_dollars(arm, judged, used(fewest))):
        raise InputError(f"must be in agent-hours, such as 100h, as {why}")
    if too_dear(fewest):
        raise InputError(f"is too small: {_smallest(arm, fewest, len(outlines))} {used(fewest)}")
    sizes = range(fewest + 1, MAX_AGENTS + 1)
    teams = fewest + bisect_left(sizes, True, key=lambda teams: too_many(teams) or too_dear(teams))
    return Fit(teams, used(teams), at_limit=not too_dear(teams + 1))


def _over_a_limit(spec: ExperimentSpec, problems: int) -> bool:
    at_start = spec.agents > MAX_AGENTS or problems * spec.agents > MAX_STUDY_AGENTS
    return at_start or bool(schedules.crowding(spec, problems))


def _no_dollars(arm: ArmWork, judged: Sequence[Judging], least: Budget) -> str:
    """Say why dollars can't size the arm, or return "" if they can."""
    unpriced = [work for work in arm.team.works if not work.kind.priced]
    names = [work.model.name for work in unpriced if work.model]
    if names := names + [each.name for each in judged if not each.priced]:
        return f"{names[0]} has no prices"
    if unpriced:
        return "the cost of an external agent is unknown"
    return "" if least.amount else "this arm costs nothing"


def _smallest(arm: ArmWork, teams: int, problems: int) -> str:
    repeats = f" in each of {arm.spec.repeats:,} repeats" * (arm.spec.repeats > 1)
    where = repeats + f" on {problems:,} problems" * (problems > 1)
    if teams == 1:
        return f"one team{where} takes about"
    return f"the schedule needs at least {teams:,} teams, which{where} take about"
