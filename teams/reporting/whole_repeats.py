"""These functions decide which repeats of an arm with a schedule are whole, and so count."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from teams.models import Arm, Experiment
from teams.queries import losses
from teams.reporting import outcomes
from teams.reporting.exclusions import ArmTeams, Reason, enough_of
from teams.reporting.likeness import uses_model
from teams.reporting.options import Options
from teams.reporting.outcomes import Outcome
from teams.reporting.records import Record, TeamRecord

UNFINISHED = "unfinished"
PAST_THE_CUT = "longer than the cut"


def arm_teams(arm: Arm, record: Record, drivers: Mapping[int, str], options: Options) -> ArmTeams:
    """Count the teams of the arm's whole repeats. It raises InputError for a wrong price."""
    own = [team for team in record.teams if team.team.arm is arm]
    by_repeat: dict[int, list[tuple[TeamRecord, Outcome]]] = defaultdict(list)
    for team in own:
        outcome = outcomes.outcome(team, record, drivers, options)
        if _lost(team):
            outcome = replace(outcome, lost_members=len(team.members))
        by_repeat[team.team.repeat].append((team, outcome))
    # A cut takes all repeats or none, as how long one took may depend on its scores.
    longest = max(map(_end, own), default=0)
    cut = options.cut is not None and options.cut < min(longest, arm.time_limit)
    found, enough = ArmTeams(), _enough_by_the_target(record)
    for repeat, teams in sorted(by_repeat.items()):
        if reason := PAST_THE_CUT if cut else _flaw(teams, enough):
            found.repeats_left_out[reason].append(repeat)
        else:
            found.counted += [outcome for _, outcome in teams]
    return found


def leave_out_same_seeds(arms: Sequence[ArmTeams]) -> None:
    """Leave out the repeats with no model that have an earlier repeat's seed and place.

    The arms must be alike, and come oldest first.
    """
    seen: set[tuple[int, int, int]] = set()
    for each in arms:
        if again := {team.repeat for team in each.counted if _place(team) in seen}:
            each.repeats_left_out[Reason.REPEATED] += sorted(again)
            each.counted = [team for team in each.counted if team.repeat not in again]
        seen.update(_place(team) for team in each.counted if not uses_model(team.arm))


def overturned(arm: Arm, record: Record) -> int:
    """Count the arm's decisions that rest on a score which has since been withdrawn or changed."""
    return sum(
        any(
            each.submission and record.evidence_scores.get(each.submission) != each.score
            for each in decision.standings
        )
        for decision in record.decisions
        if decision.arm_id == arm.pk
    )


def _place(team: Outcome) -> tuple[int, int, int]:
    return team.arm.experiment.seed, team.arm.index, team.repeat


def _lost(team: TeamRecord) -> bool:
    return losses.ended_lost(team.team, team.members, team.verdicts)


def _end(team: TeamRecord) -> float:
    """Return how long its repeat had run when the team ended."""
    return team.team.seconds_before + team.team.elapsed


def _enough_by_the_target(record: Record) -> float:
    """Return the time with which a repeat counts, though reaching the target cut it short.

    Leaving out successes would mislead, and so would counting them alone. So as with independent
    teams, those count that had about as long as the first team to reach it.
    """
    run = record.experiment
    target, goal = run.target_score, run.problem.goal
    if target is None or run.stop_reason not in Experiment.AT_TARGET:
        return math.inf
    bests = ((team, team.team.best_score) for team in record.teams)
    ends = [_end(team) for team, best in bests if best is not None and goal.reached(best, target)]
    return enough_of(min(ends, default=math.inf))


def _flaw(teams: Sequence[tuple[TeamRecord, Outcome]], enough: float) -> str:
    """Say why the repeat is not whole, or return "".

    It is lost only with every team that went on, as a team is lost only with every member.
    """
    if any(outcome.running for _, outcome in teams):
        return UNFINISHED
    going_on = [team for team, outcome in teams if not outcome.retired]
    if going_on and all(map(_lost, going_on)):
        return Reason.LOST
    unstarted = [team.team.started_at is None and not _lost(team) for team, _ in teams]
    if all(unstarted):
        return Reason.UNSTARTED
    stopped = any(unstarted) or any(outcome.interrupted for _, outcome in teams)
    return Reason.CUT_SHORT if stopped and max(_end(team) for team, _ in teams) < enough else ""
