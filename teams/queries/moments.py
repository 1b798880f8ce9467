"""A moment is an earlier time in a run, with what its schedules had decided by then.

A run's time is that of its lanes: a team's clock, plus what was used in its lane before it began.
Teams reach a mark in steps at different times. Its decision then belongs to the time of the last
of them, and the others stand at the mark until then, as they did in the run.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from django.db.models import Expression, FloatField, Func, JSONField, Min, Q, TextField, Value
from django.db.models.functions import Cast, Coalesce

from teams.models import Arm, Decision, Experiment, Step, Team, TeamStatus
from teams.models.teams import TeamStop
from teams.queries.standings import team_totals

NOT_BEGUN = -1.0  # the clock of a replacement whose decision is still to come


@dataclass(frozen=True)
class Moment:
    """Teams and decisions are named by their ids."""

    at: float
    clocks: Mapping[int, float] = field(default_factory=dict)  # those that did not show `at`
    decided: frozenset[int] = frozenset()
    retired: frozenset[int] = frozenset()
    waiting: frozenset[int] = frozenset()  # for a decision that has since been made
    sealed: bool = False  # no score shows until its team has ended

    def clock(self, team: Team) -> float:
        return self.clocks.get(team.pk, self.at)

    def had_begun(self, team: Team) -> bool:
        return self.clock(team) != NOT_BEGUN

    def having_begun(self, team: Team, at: float) -> "Moment":
        """Give a replacement's own pages its own clock, though the run still awaited a mark."""
        return self if self.had_begun(team) else replace(self, clocks={**self.clocks, team.pk: at})

    def had_ended(self, team: Team) -> bool:
        if team.status not in Team.ENDED or team.status == TeamStatus.UNSTARTED:
            return False
        if team.stop_reason == TeamStop.RETIRED:
            return team.pk in self.retired
        return min(team.elapsed, team.time_limit) <= self.clock(team)

    def seals(self, team: Team) -> bool:
        """Tell whether the team's scores were still to come, at its deadline."""
        return self.sealed and not self.had_ended(team)

    def until(self, team: str) -> Expression:
        """Give `clock` as SQL. `team` is the path to the team."""
        return by_team(self.clocks, team, self.at)


def by_team(numbers: Mapping[int, float], team: str, otherwise: float) -> Expression:
    """Look up a team's number by its id, in SQL. `team` is the path to the team."""
    if not numbers:
        return Value(float(otherwise))
    table, key = Value(numbers, JSONField()), Cast(team, TextField())
    found = Func(table, key, function="jsonb_extract_path_text", output_field=TextField())
    return Coalesce(Cast(found, FloatField()), Value(float(otherwise)))


def in_run(experiment: Experiment, at: float) -> Moment | None:
    """Work out that moment of a run. Return None if it had ended by then, or is not there yet."""
    reached = team_totals(experiment)["clock"]
    if at > reached or (at == reached and not experiment.live):
        return None
    scheduled = [arm for arm in experiment.arms.all() if arm.schedule]
    moment = _moment(scheduled, at) if scheduled else Moment(at)
    return replace(moment, sealed=experiment.problem.at_deadline)


def _moment(arms: Sequence[Arm], at: float) -> Moment:
    scope = Q(arm__in=arms)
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
