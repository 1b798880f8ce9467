"""These functions decide which teams of a problem can be compared, and why others are left out."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from teams.models import Arm
from teams.queries import losses
from teams.queries.treatment import LEAST_SECONDS
from teams.reporting import outcomes
from teams.reporting.likeness import uses_model
from teams.reporting.options import Options
from teams.reporting.outcomes import Outcome
from teams.reporting.records import Record
from verifiers.verdict import within_limit

ENOUGH = 0.9  # of what the others had


class Reason(StrEnum):
    LOST = "lost"
    UNSTARTED = "not started"
    UNSCORED = "with no score yet"  # which is no failure
    CUT_SHORT = "cut short from outside"
    REPEATED = "repeating the seed of an earlier run"


@dataclass
class ArmTeams:
    """This sorts the teams of one experiment's arm into those that count and those left out."""

    counted: list[Outcome] = field(default_factory=list)
    left_out: dict[Reason, list[int]] = field(default_factory=lambda: defaultdict(list))  # numbers
    shortest_cut: float | None = None  # the least time that a team had which was cut short
    # Under a schedule, whole repeats are left out in place of teams. These are their numbers.
    repeats_left_out: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    def leave_out(self, reason: Reason, applies: Callable[[Outcome], bool]) -> list[Outcome]:
        gone = [team for team in self.counted if applies(team)]
        numbers = {team.number for team in gone}
        self.counted = [team for team in self.counted if team.number not in numbers]
        self.left_out[reason] += sorted(numbers)
        return gone


def arm_teams(arm: Arm, record: Record, drivers: Mapping[int, str], options: Options) -> ArmTeams:
    """Sort an arm's teams, before they are compared with those of other arms.

    It raises InputError for a wrong price.
    """
    found = ArmTeams()
    for team in (team for team in record.teams if team.team.arm is arm):
        if losses.ended_lost(team.team, team.members, team.verdicts):
            found.left_out[Reason.LOST].append(team.team.number)
        elif team.team.started_at is None:
            found.left_out[Reason.UNSTARTED].append(team.team.number)
        else:
            found.counted.append(outcomes.outcome(team, record, drivers, options))
    found.leave_out(Reason.UNSCORED, lambda team: team.running and team.score is None)
    return found


def leave_out_short(arms: Sequence[ArmTeams]) -> None:
    """A team that was cut short from outside counts only if it had about as much as the others.

    So a run that was stopped can be reported alone, but does not join runs that were not. A
    team that reached the target counts, as leaving out successes would mislead.
    """
    teams = [team for each in arms for team in each.counted]
    used_up = {_limits(team) for team in teams if team.progress >= ENOUGH and not team.interrupted}
    longest = max((team.seconds for team in teams), default=0)

    def too_short(team: Outcome) -> bool:
        if not team.interrupted or team.reached_target or team.progress >= ENOUGH:
            return False
        return _limits(team) in used_up or team.seconds < enough_of(longest)

    for each in arms:
        gone = each.leave_out(Reason.CUT_SHORT, too_short)
        each.shortest_cut = min((team.seconds for team in gone), default=None)


def _limits(team: Outcome) -> tuple[float, int | None]:
    return team.arm.time_limit, team.arm.max_steps


def enough_of(seconds: float) -> float:
    """Return the least time on a team's clock that counts as much the same as `seconds`."""
    return min(seconds * ENOUGH, seconds - LEAST_SECONDS)


def leave_out_repeats(arms: Sequence[ArmTeams]) -> None:
    """Leave out the teams with no model that repeat an earlier team's seed and place.

    Those two fix all of such a team's moves. The arms must be alike, and come oldest first.
    """
    seen: set[tuple[int, int, int]] = set()
    for each in arms:
        each.leave_out(Reason.REPEATED, lambda team: _place(team) in seen)
        seen.update(_place(team) for team in each.counted if not uses_model(team.arm))


def _place(team: Outcome) -> tuple[int, int, int]:
    return team.arm.experiment.seed, team.arm.index, team.number


def blame_crashes(arms: Sequence[ArmTeams]) -> None:
    """A scorer that confirmed in one run works, so its crashes in another are the solutions'."""
    teams = (team for each in arms for team in each.counted)
    working = {t.arm.experiment.problem.blob_id for t in teams if t.confirmed is not None}

    def blamed(team: Outcome) -> Outcome:
        problem = team.arm.experiment.problem
        to_blame = team.crashed_in_confirmation and problem.blob_id in working
        return replace(team, confirmed=within_limit(problem.floor)) if to_blame else team

    for each in arms:
        each.counted = list(map(blamed, each.counted))
