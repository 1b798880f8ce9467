"""These functions decide which teams of an arm a backtest can replay, and say why others can't be.

They start from the teams that a report counts. A replay needs more: each team's whole curve.
"""

from collections import Counter
from dataclasses import dataclass

from teams.models import Experiment
from teams.reporting.exclusions import ENOUGH, Reason, enough_of
from teams.reporting.outcomes import Outcome
from teams.reporting.pooling import Group, RunArm

SCHEDULED = "under a schedule"
CHOSEN = "where scores decided which teams ended early"
RUNNING = "still at work or being scored"
SLOW = "out of time before the step limit"


@dataclass(frozen=True)
class WholeTeams:
    """These are the teams of a group that worked independently, and for their whole limit."""

    group: Group
    ids: list[int]
    left_out: Counter[str]  # by the reason, in words


def of_group(group: Group) -> WholeTeams:
    ids, left_out = [], Counter[str]()
    for run_arm in group.run_arms:
        members = {t.team.pk: t.members for t in run_arm.record.teams if t.team.arm is run_arm.arm}
        if reason := _against_all(run_arm):
            left_out[reason] += len(members)
            continue
        for kind, numbers in run_arm.teams.left_out.items():
            left_out[RUNNING if kind is Reason.UNSCORED else kind.value] += len(numbers)
        for team in run_arm.teams.counted:
            if reason := _against(team, max(agent.step_count for agent in members[team.team_id])):
                left_out[reason] += 1
            else:
                ids.append(team.team_id)
    return WholeTeams(group, ids, +left_out)


def _against_all(run_arm: RunArm) -> str:
    """Where patience or a target ended teams, those that were not ended are no fair sample."""
    if run_arm.arm.schedule:
        return SCHEDULED
    teams = run_arm.teams
    at_target = run_arm.arm.experiment.stop_reason in Experiment.AT_TARGET
    cut_short = teams.left_out[Reason.CUT_SHORT] or any(map(_cut_short, teams.counted))
    out_of_patience = any(team.out_of_patience for team in teams.counted)
    return CHOSEN if out_of_patience or (at_target and cut_short) else ""


def _against(team: Outcome, steps: int) -> str:
    if team.running:
        return RUNNING
    if _cut_short(team):
        return Reason.CUT_SHORT.value
    timed_out = team.seconds >= enough_of(team.arm.time_limit)
    return SLOW if timed_out and steps < ENOUGH * (team.arm.max_steps or 0) else ""


def _cut_short(team: Outcome) -> bool:
    return team.interrupted and team.progress < 1
