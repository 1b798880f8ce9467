"""This module says what a planned comparison can show. It uses closed forms, so it is quick."""

import math
from collections.abc import Sequence

_LEVEL = 0.05
_Z_LEVEL, _Z_POWER = 1.645, 0.842  # one-sided at 5%, found four times in five


def outlook(arms: Sequence[tuple[int, int]]) -> list[str]:
    """Say in a sentence or two what these arms can show. Each is (team size, teams)."""
    arms = [(size, teams) for size, teams in arms if size > 0 and teams > 0]
    if not arms:
        return []
    if len(arms) == 1:
        return ["One arm shows how its best score grows with the budget, but compares nothing."]
    reach, largest = min(size * teams for size, teams in arms), max(size for size, _ in arms)
    if reach < largest:
        budgets = f"The smallest arm has fewer agents than one team of {largest:,}."
    else:
        agents = "1 agent" if reach == 1 else f"{reach:,} agents"
        budgets = f"The arms can be compared at up to {agents} without extrapolating."
    solos = max((teams for size, teams in arms if size == 1), default=0)
    grouped = [(size, teams) for size, teams in arms if size > 1]
    if not grouped:
        return [budgets]
    if not solos:
        return ["With no solos, this can't show whether talking helps.", budgets]
    size, teams = max(grouped, key=lambda arm: detectable_chance(arm[0], arm[1], solos) or 2)
    return [_lift(size, teams, solos), budgets]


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


def _lift(size: int, teams: int, solos: int) -> str:
    plan = (
        f"{teams:,} team{'s' * (teams > 1)} of {size:,} against {solos:,} solo{'s' * (solos > 1)}"
    )
    chance = detectable_chance(size, teams, solos)
    if chance is None:
        return (
            f"{plan} can't show that talking helps, whatever the scores: that takes about "
            f"{max(teams, 4):,} teams and {max(solos, 4 * size):,} solos."
        )
    return (
        f"{plan} will likely show that talking helps if a team beats the best of {size:,} solos "
        f"at least {min(round(100 * chance), 99)}% of the time (50% is no help)."
    )
