"""A moment is an earlier time in a run, with what its schedules had decided by then.

A run's time is that of its lanes: a team's clock, plus what was used in its lane before it began.
Teams reach a mark in steps at different times. Its decision then belongs to the time of the last
of them, and the others stand at the mark until then, as they did in the run.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from django.db.models import Expression, FloatField, Func, JSONField, Min, Q, TextField, Value
from django.db.models.functions import Cast, Coalesce

from teams.models import Arm, Decision, Step, Team

NOT_BEGUN = -1.0  # the clock of a replacement whose decision is still to come


@dataclass(frozen=True)
class Moment:
    """Teams and decisions are named by their ids."""

    at: float
    clocks: Mapping[int, float] = field(default_factory=dict)  # those that did not show `at`
    decided: frozenset[int] = frozenset()
    retired: frozenset[int] = frozenset()
    waiting: frozenset[int] = frozenset()  # for a decision that has since been made

    def clock(self, team: Team) -> float:
        return self.clocks.get(team.pk, self.at)

    def had_begun(self, team: Team) -> bool:
        return self.clock(team) != NOT_BEGUN

    def until(self, team: str) -> Expression:
        """Give `clock` as SQL. `team` is the path to the team."""
        if not self.clocks:
            return Value(self.at)
        clocks, key = Value(self.clocks, JSONField()), Cast(team, TextField())
        found = Func(clocks, key, function="jsonb_extract_path_text", output_field=TextField())
        return Coalesce(Cast(found, FloatField()), Value(self.at))


def in_run(arms: Iterable[Arm], at: float) -> Moment:
    """Work out that moment of a run. It takes no query unless an arm has a schedule."""
    scheduled = [arm for arm in arms if arm.schedule]
    return _moment(scheduled, Q(arm__in=scheduled), at) if scheduled else Moment(at)


def in_repeat(team: Team, at: float) -> Moment:
    """Work out the moment in a team's repeat at which its own clock showed that time."""
    return _moment([team.arm], Q(arm=team.arm, repeat=team.repeat), team.seconds_before + at)


def _moment(arms: Sequence[Arm], scope: Q, at: float) -> Moment:
    # Decisions are read first, so that every team that they name is found.
    decisions = list(Decision.objects.filter(scope).order_by("arm", "repeat", "mark", "pk"))
    teams = Team.objects.filter(scope).only("seconds_before", "steps_before", "elapsed").in_bulk()
    in_steps = {arm.pk for arm in arms if arm.in_steps}
    resumed = _resumed([each for each in decisions if each.arm_id in in_steps], teams)
    clocks = {
        pk: max(at - team.seconds_before, 0) for pk, team in teams.items() if team.seconds_before
    }
    decided: set[int] = set()
    retired: set[int] = set()
    waiting: set[int] = set()

    def arrival(team: int, decision: Decision) -> float:
        """Return the run's time at which the team stood where the decision judged it."""
        if decision.arm_id not in in_steps:
            return decision.position
        own = resumed.get((team, decision.position), teams[team].elapsed)
        return teams[team].seconds_before + own

    for _, of_repeat in groupby(decisions, lambda each: (each.arm_id, each.repeat)):
        held = False  # at an earlier mark
        for decision in of_repeat:
            arrivals = {each.team: arrival(each.team, decision) for each in decision.standings}
            if not held and max(arrivals.values(), default=0) <= at:
                decided.add(decision.pk)
                retired.update(each.team for each in decision.standings if not each.kept)
                continue
            clocks |= {
                each.replaced_by: NOT_BEGUN for each in decision.standings if each.replaced_by
            }
            if decision.mark and not held:
                held = True
                for team in (team for team, arrived in arrivals.items() if arrived <= at):
                    waiting.add(team)
                    if went_on := resumed.get((team, decision.position)):
                        clocks[team] = math.nextafter(went_on, 0)
    return Moment(at, clocks, frozenset(decided), frozenset(retired), frozenset(waiting))


def _resumed(
    decisions: Sequence[Decision], teams: Mapping[int, Team]
) -> dict[tuple[int, float], float]:
    """Map a team and a mark in steps to the time on its clock of its first step past the mark."""
    numbers = {
        int(decision.position) - teams[each.team].steps_before + 1
        for decision in decisions
        for each in decision.standings
        if each.kept
    }
    steps = Step.objects.filter(
        agent__team__arm__in={decision.arm_id for decision in decisions},
        agent__team__repeat__in={decision.repeat for decision in decisions},
        number__in=numbers,
    )
    firsts = steps.values_list("agent__team", "number").annotate(Min("at")).order_by()
    return {
        (team, teams[team].steps_before + number - 1): at
        for team, number, at in firsts
        if team in teams
    }
