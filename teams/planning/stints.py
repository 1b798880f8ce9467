"""These functions foresee how many teams a schedule makes, and how long each of them works.

Positions are in steps if the arm has a step limit, and else in seconds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from teams.analysis.schedules import DIGITS, kept, position
from teams.spec.schema import ArmSpec, ExperimentSpec

LIMIT = math.inf  # the position at which a team ends if it is never retired


@dataclass(frozen=True)
class Stint:
    """So many teams of a repeat begin at one position, and end at another."""

    began: float
    ended: float
    teams: int


def marks_of(arm: ArmSpec, time_limit: float, max_steps: int | None) -> list[float]:
    """Return where teams are retired. Under `restart`, that is if none of them ever gains."""
    schedule, limit, in_steps = arm.schedule, max_steps or time_limit, bool(max_steps)
    if not schedule:
        return []
    if not schedule.patience:
        return [position(share, limit, in_steps=in_steps) for share in schedule.at or ()]
    patience = position(schedule.patience, limit, in_steps=in_steps)
    share = patience / limit if in_steps else schedule.patience
    return [count * patience for count in range(1, math.ceil(round(1 / share, DIGITS)))]


def stints_of(arm: ArmSpec, marks: Sequence[float]) -> list[Stint]:
    """Return the stints of one repeat, if its teams are retired at these marks.

    Under `fork` the same teams are kept each time. That costs most, as their contexts are longest.
    """
    schedule, left, stints = arm.schedule, arm.teams, []
    if schedule and schedule.replaces:
        left = kept(arm.teams, schedule.keep) if schedule.keep else 0
        stints = [Stint(*ends, arm.teams - left) for ends in pairwise([0, *marks, LIMIT])]
    elif schedule and schedule.keep:
        for mark in marks:
            retired = left - kept(left, schedule.keep)
            stints.append(Stint(0, mark, retired))
            left -= retired
    return [stint for stint in (*stints, Stint(0, LIMIT, left)) if stint.teams]


def most_teams(arm: ArmSpec, spec: ExperimentSpec) -> int:
    """Count the teams that the arm can come to in this run, with all its replacements."""
    time_limit = arm.time_limit or spec.time_limit or 0
    marks = marks_of(arm, time_limit, arm.max_steps or spec.max_steps)
    return arm.repeats * sum(stint.teams for stint in stints_of(arm, marks))


def most_agents(spec: ExperimentSpec) -> int:
    """Count the agents that one problem's run can come to."""
    return sum(arm.team_size * most_teams(arm, spec) for arm in spec.arms)
