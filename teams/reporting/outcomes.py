"""This module works out each team's best score and its spend, in full or up to an earlier time."""

from collections.abc import Mapping
from dataclasses import dataclass

from teams.analysis.pools import Attempt
from teams.models import AgentStop, Arm, Team, TeamStop
from teams.queries import losses
from teams.reporting import shares, spending
from teams.reporting.options import Options
from teams.reporting.records import Record, TeamRecord
from verifiers.verdict import within_limit

FROM_OUTSIDE = (AgentStop.STOPPED, AgentStop.MAX_COST, AgentStop.TARGET_SCORE)


@dataclass(frozen=True, kw_only=True)
class Outcome(Attempt):
    """An outcome is the result of a team. Outside a schedule, it started and was not lost."""

    team_id: int
    arm: Arm
    number: int
    repeat: int
    parent_id: int | None
    running: bool  # it is at work, or its scoring is not over
    seconds: float  # on its clock
    progress: float  # the share of its limit, or of the cut, that it had
    interrupted: bool  # its run ended, or was ended, while it could have gone on
    out_of_steps: bool  # a member reached the step limit
    out_of_patience: bool  # it was ended for lack of gain, by the cut if there is one
    reached_target: bool
    crashed_in_confirmation: bool  # where the run does not show that the scorer worked there
    estimated: bool
    unanswered_cost: float  # of calls with no reply, at their reservation; part of `spent`


def outcome(
    team: TeamRecord, record: Record, drivers: Mapping[int, str], options: Options
) -> Outcome:
    """Return the team's outcome, or raise InputError. `drivers` names its kinds, by their ids."""
    arm, board = team.team.arm, record.leaderboard
    best = board.by_team.get(team.team.pk)
    score, seconds = best.score if best else None, min(team.team.elapsed, team.team.time_limit)
    # A last reply may come just after the clock's end, and a cut from there on must keep it.
    cut = options.cut if options.cut and options.cut < seconds else None
    later = None  # the last best, if it came after the cut
    by_cut = team.best_by_cut and within_limit(team.best_by_cut)
    if cut and by_cut != score:
        later = None if by_cut is None else best
        score, best = by_cut, None
    target, goal = record.experiment.target_score, record.experiment.problem.goal
    spend = spending.of_team(team, options, cut)
    stops = {agent.stop_reason for agent in team.members}
    return Outcome(
        score=score,
        spent=spend.amounts,
        shares=shares.of_team(team, drivers, options, cut),
        url=f"/teams/{team.team.pk}",
        confirmed=best.confirmed if best else None,
        confirmations=best.confirmations if best else 1,
        confirmed_sd=best.confirmed_sd if best else None,
        awaited=bool(best and best.awaited),
        lost_members=losses.lost_members(team.members),
        team_id=team.team.pk,
        arm=arm,
        number=team.team.number,
        repeat=team.team.repeat,
        parent_id=team.team.parent_id,
        retired=team.team.stop_reason == TeamStop.RETIRED,
        steps=_steps(team, cut) if arm.max_steps else None,
        running=team.team.status in Team.LIVE or team.team.pk in board.being_scored,
        seconds=cut or seconds,
        progress=_progress(team, seconds, options),
        interrupted=not cut and _interrupted(team),
        out_of_steps=AgentStop.MAX_STEPS in stops,
        out_of_patience=not cut and team.team.stop_reason == TeamStop.NO_GAIN,
        superseded=bool(later and (later.confirmed is not None or later.awaited)),
        ended_with_gap=bool(later and later.gap),
        reached_target=score is not None and target is not None and goal.reached(score, target),
        crashed_in_confirmation=bool(best and best.crashed),
        estimated=team.estimated,
        unanswered_cost=spend.unanswered_cost,
    )


def _steps(team: TeamRecord, cut: float | None) -> int:
    members = team.members
    return sum(team.sums[agent.pk].steps_by_cut if cut else agent.step_count for agent in members)


def _progress(team: TeamRecord, seconds: float, options: Options) -> float:
    arm = team.team.arm
    of_time = seconds / min(arm.time_limit, options.cut or arm.time_limit)
    steps = [agent.step_count for agent in team.members if not agent.was_lost]
    of_steps = sum(steps) / len(steps) / arm.max_steps if arm.max_steps and steps else 0
    return min(max(of_time, of_steps), 1)


def _interrupted(team: TeamRecord) -> bool:
    """Tell whether the team was ended from outside while it could have gone on.

    Under `finish_by`, agents end with `time_limit` before their limit. An agent that ends because
    its teammates have ended is not interrupted.
    """
    if team.team.stop_reason:
        return False
    early = team.team.elapsed < team.team.time_limit - 1
    reasons = (*FROM_OUTSIDE, AgentStop.TIME_LIMIT) if early else FROM_OUTSIDE
    return any(
        agent.stop_reason in reasons and not agent.followed_teammates for agent in team.members
    )
