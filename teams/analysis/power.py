"""This module says what a planned comparison can show. It uses closed forms, so it is quick."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from teams.analysis.equal_spend import ALIKE, NEARLY_WHOLE
from teams.analysis.intervals import FEWEST_UNITS

_LEVEL = 0.05
_Z_LEVEL, _Z_POWER = 1.645, 0.842  # one-sided at 5%, found four times in five


@dataclass(frozen=True)
class Planned:
    """This is an arm before its launch."""

    members: Mapping[Hashable, int]  # each driver's count in a team
    teams: int  # or its repeats, if it has a schedule
    name: str = ""
    agent_hours: float = 0
    scheduled: bool = False

    @property
    def size(self) -> int:
        return sum(self.members.values())


def outlook(arms: Sequence[Planned]) -> list[str]:
    """Say in a few sentences what these arms can show."""
    arms = [arm for arm in arms if arm.size > 0 and arm.teams > 0]
    if len(arms) == 1 and arms[0].scheduled:
        return ["To learn whether the schedule helps, add an arm without one."]
    if len(arms) == 1:
        return ["One arm shows how its best score grows with the budget, but compares nothing."]
    fixed = [arm for arm in arms if not arm.scheduled]
    scheduled = [arm for arm in arms if arm.scheduled]
    return [
        *(_of_fixed(fixed) if len(fixed) > 1 else ()),
        *(_of_scheduled(scheduled, fixed) if scheduled else ()),
    ]


def _of_scheduled(arms: Sequence[Planned], fixed: Sequence[Planned]) -> Iterator[str]:
    """Their teams are cut short and chosen, so they are neither samples nor a pool of solos."""
    yield "An arm with a schedule is compared with the others at equal spend, by whole repeats."
    if any(arm.size == 1 for arm in arms):
        yield "Its teams don't count as solos."
    if few := [f"“{arm.name}”" for arm in arms if arm.teams < FEWEST_UNITS]:
        has = "have" if len(few) > 1 else "has"
        yield f"{' and '.join(few)} {has} too few repeats to tell: that takes {FEWEST_UNITS}."
    spends = [arm.agent_hours / arm.teams for arm in arms]
    for rival in (each for each in fixed if _bought(each, min(spends)) < 1 - NEARLY_WHOLE):
        yield f"One team of “{rival.name}” spends more than a repeat, so those can't be compared."
    lacking = [
        f"about {needed:,} teams in “{rival.name}”"
        for rival in fixed
        if rival.teams < (needed := _to_match(rival, max(spends)))
    ]
    if lacking:
        yield f"The comparison needs {' and '.join(lacking)}."
    if not math.isclose(min(spends), max(spends), rel_tol=ALIKE):
        yield f"To compare two schedules, their spends for a repeat must be within {ALIKE:.0%}."


def _to_match(rival: Planned, agent_hours: float) -> int:
    """Count the teams that an arm needs for an interval of its best at that spend."""
    return math.ceil(round(FEWEST_UNITS * max(_bought(rival, agent_hours), 1), 6))


def _bought(rival: Planned, agent_hours: float) -> float:
    return agent_hours / rival.agent_hours * rival.teams


def _of_fixed(arms: Sequence[Planned]) -> list[str]:
    reach, largest = min(arm.size * arm.teams for arm in arms), max(arm.size for arm in arms)
    if reach < largest:
        budgets = f"The smallest arm has fewer agents than one team of {largest:,}."
    else:
        agents = "1 agent" if reach == 1 else f"{reach:,} agents"
        budgets = f"The arms can be compared at up to {agents} without extrapolating."
    solos: Counter[Hashable] = Counter()
    for arm in arms:
        if arm.size == 1:
            solos |= Counter(dict.fromkeys(arm.members, arm.teams))
    grouped = [arm for arm in arms if arm.size > 1]
    if not grouped:
        return [budgets]
    if not solos:
        return ["With no solos, this can't show whether talking helps.", budgets]
    if not (matched := [arm for arm in grouped if _usable(arm, solos)]):
        needs = "that takes solos of each model and harness that a team has"
        return [f"This can't show whether talking helps: {needs}.", budgets]
    best = max(matched, key=lambda arm: _chance(arm, solos) or 2)
    return [_lift(best, solos), budgets]


def detectable_chance(team_size: int, teams: int, solos: int) -> float | None:
    """Return how often a team must beat the best of as many solos for the lift test to see it.

    The result is None if even a clean sweep would not be significant.
    """
    if solos < team_size or _sweep_by_luck(teams, solos / team_size) > _LEVEL:
        return None
    sd = math.sqrt(1 / (12 * teams) + team_size**2 / (4 * (4 * team_size - 1) * solos))
    # The spread narrows as the chance c nears 1, so solve c = ½ + a + b √(4c(1 - c)).
    a, b = min(_Z_LEVEL * sd, 0.5), _Z_POWER * sd
    return 0.5 + (a + b * math.sqrt(1 + 4 * b**2 - 4 * a**2)) / (1 + 4 * b**2)


def _sweep_by_luck(teams: int, groups: float) -> float:
    """Return the chance that every team beats every solo, when talking does nothing."""
    return math.exp(
        math.lgamma(groups + 1) + math.lgamma(teams + 1) - math.lgamma(groups + teams + 1)
    )


def _usable(arm: Planned, solos: Counter[Hashable]) -> int:
    """Count the solos that can be drawn in the shares of the arm's members, as its lift does."""
    return min(solos[driver] * arm.size // count for driver, count in arm.members.items())


def _chance(arm: Planned, solos: Counter[Hashable]) -> float | None:
    return detectable_chance(arm.size, arm.teams, _usable(arm, solos))


def _lift(arm: Planned, solos: Counter[Hashable]) -> str:
    size, teams, alike = arm.size, arm.teams, sum(solos[driver] for driver in arm.members)
    plan = (
        f"{teams:,} team{'s' * (teams > 1)} of {size:,} against {alike:,} solo{'s' * (alike > 1)}"
    )
    shares = ", in the same mix as a team" * (len(arm.members) > 1)
    if (chance := _chance(arm, solos)) is None:
        return (
            f"{plan} can't show that talking helps, whatever the scores: that takes about "
            f"{max(teams, 4):,} teams and {max(_usable(arm, solos), 4 * size):,} solos{shares}."
        )
    return (
        f"{plan} will likely show that talking helps if a team beats the best of {size:,} solos"
        f"{shares}{',' * bool(shares)} at least {min(round(100 * chance), 99)}% of the time "
        "(50% is no help)."
    )
