"""These checks find what is wrong with an arm's schedule, given its limit and its problem."""

from itertools import pairwise

from teams.analysis.schedules import kept, position
from teams.spec.schedule import ScheduleSpec
from verifiers.config import Scoring
from verifiers.problem import Problem


def misfits(
    schedule: ScheduleSpec, teams: int, max_steps: int | None, problem: Problem
) -> dict[str, str]:
    """Return the faults by their keys within the arm."""
    if problem.config.scoring is Scoring.DEADLINE:
        blind = f"{problem.slug} is scored only at its deadline, so there is no score to decide by"
        return {"schedule": f"must be left out: {blind}"}
    found = {}
    if schedule.keep and teams == 1:
        found["teams"] = f'must be at least 2, as "{schedule.kind}" chooses between teams'
    elif schedule.keep and kept(teams, schedule.keep) == teams:
        found["schedule.keep"] = (
            f"keeps every team: {schedule.keep:g} of {teams:,}, rounded up, is {teams:,}. "
            "Lower it, or add teams"
        )
    if max_steps:
        shares = [0, *(schedule.at or [schedule.patience or 0])]
        for earlier, share in pairwise(shares):
            step = position(share, max_steps, in_steps=True)
            if step == position(earlier, max_steps, in_steps=True):
                cause = f"falls on the same step as {earlier:g}" if step else "is less than a step"
                key = "schedule.at" if schedule.ranks else "schedule.patience"
                found[key] = f"is too fine for {max_steps:,} steps: {share:g} {cause}"
    return found
