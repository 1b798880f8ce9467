"""These checks find what is wrong with an arm's schedule, given its limit and its problem."""

import math
from bisect import bisect_left
from collections.abc import Collection
from itertools import pairwise

from inputs.faults import Fault
from teams.analysis.schedules import kept, position
from teams.models import Agent, Arm, Experiment
from teams.planning.stints import most_agents, most_teams
from teams.spec.schedule import ScheduleSpec
from teams.spec.schema import MAX_AGENTS, ExperimentSpec, Extension
from verifiers.config import Scoring
from verifiers.problem import Problem

MAX_AGENTS_IN_ALL = 50_000  # of a run, with every replacement that its schedules could make
MAX_STUDY_AGENTS_IN_ALL = 500_000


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


def fewest_teams(keep: float | None) -> int:
    """Return the fewest teams of which a schedule that keeps this share retires any."""
    if not keep:
        return 1
    return bisect_left(range(MAX_AGENTS), True, lo=2, key=lambda teams: kept(teams, keep) < teams)


def crowding(spec: ExperimentSpec, problems: int = 1) -> Fault | None:
    """Return the fault if replacements could make too many agents. Call it after `misfits`."""
    agents, limit, whole = most_agents(spec), MAX_AGENTS_IN_ALL, "run"
    if agents <= limit:
        agents, limit, whole = problems * agents, MAX_STUDY_AGENTS_IN_ALL, "study"
    if agents <= limit:
        return None
    added = [arm.team_size * (most_teams(arm, spec) - arm.launched_teams) for arm in spec.arms]
    index = added.index(max(added))
    schedule = spec.arms[index].schedule
    remedy = "Raise keep, or use fewer marks" if schedule and schedule.ranks else "Raise patience"
    return Fault(
        f"arms[{index}].schedule",
        f"could bring the {whole} to {agents:,} agents, with all its replacements; the limit is "
        f"{limit:,}. {remedy}, or start with fewer teams",
    )


def crowding_by(
    extension: Extension, experiment: Experiment, arms: Collection[Arm]
) -> Fault | None:
    """Return the fault if longer limits for these arms leave room for too many restarts."""
    agents, field = Agent.objects.filter(team__experiment=experiment).count(), ""
    for arm in experiment.arms.filter(schedule__isnull=False):
        schedule, added = arm.schedule_spec, extension.steps if arm.in_steps else extension.time
        if not schedule or not schedule.patience:
            continue
        limit = arm.limit
        if added and arm in arms:
            limit, field = limit + added, "steps" if arm.in_steps else "time"
        patience = arm.position(schedule.patience) or limit
        for team in arm.teams.filter(stop_reason=""):
            agents += arm.team_size * max(math.ceil((limit - team.began_at) / patience) - 1, 0)
    if not field or agents <= MAX_AGENTS_IN_ALL:
        return None
    excess = f"{agents:,} agents; the limit is {MAX_AGENTS_IN_ALL:,}. Add less"
    return Fault(field, f"would let restarts bring the run to {excess}")
