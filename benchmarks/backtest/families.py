"""Each family simulates teams: a row for each, with its best score after each of 100 steps."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from teams.analysis.backtest.pilot import Pilot, PilotTeam
from teams.analysis.best_of import Floats
from teams.analysis.schedules import Curve

STEPS = 100
TIME = np.arange(1, STEPS + 1) / STEPS

Family = Callable[[Generator, int], Floats]


def _best_so_far(random: Generator, quality: Floats, noise: float, rate: float = 0.3) -> Floats:
    """Hand in at random steps, each time with some noise. 0 stands for no score yet."""
    tries = quality + random.normal(0, noise, quality.shape)
    made = np.where(random.random(quality.shape) < rate, tries, 0)
    return np.maximum.accumulate(made.clip(0), axis=1)


def _rise(pace: Floats | float) -> Floats:
    return np.asarray(1 - np.exp(-TIME / pace))


def steady_climb(random: Generator, teams: int) -> Floats:
    """Each team rises to a ceiling of its own, at much the same pace as the others."""
    ceiling, pace = random.normal(60, 10, (teams, 1)), random.lognormal(-1.2, 0.1, (teams, 1))
    return _best_so_far(random, ceiling * _rise(pace), noise=1, rate=0.5)


def uneven_pace(random: Generator, teams: int) -> Floats:
    """Each team has a pace of its own too, so an early lead is partly only speed."""
    ceiling, pace = random.normal(60, 8, (teams, 1)), random.lognormal(-1.3, 0.3, (teams, 1))
    return _best_so_far(random, ceiling * _rise(pace), noise=1, rate=0.5)


def lucky_approach(random: Generator, teams: int) -> Floats:
    """A few teams hit on a far better approach at the start, and all go on refining theirs."""
    approach = random.lognormal(3.5, 0.35, (teams, 1))
    refining = random.exponential(1 / STEPS, (teams, STEPS)).cumsum(1)
    return _best_so_far(random, approach * (0.4 + 0.6 * refining), noise=2)


def chance_gains(random: Generator, teams: int) -> Floats:
    """Gains come by chance all the way, so a lead is only a head start."""
    gains = random.exponential(5, (teams, STEPS)) * (random.random((teams, STEPS)) < 0.12)
    return gains.cumsum(1)


def slow_starters(random: Generator, teams: int) -> Floats:
    """The higher a team's ceiling, the later it takes off."""
    depth = random.random((teams, 1))
    ceiling = 45 + 35 * depth + random.normal(0, 4, (teams, 1))
    return _best_so_far(random, ceiling / (1 + np.exp((0.1 + 0.6 * depth - TIME) / 0.08)), noise=1)


def rare_slow_starters(random: Generator, teams: int) -> Floats:
    """Nine teams in ten climb steadily. The tenth is far behind until late, and then ends best."""
    slow = random.normal(90, 8, (teams, 1)) / (1 + np.exp((0.7 - TIME) / 0.06))
    rare = random.random((teams, 1)) < 0.1
    return np.where(rare, _best_so_far(random, slow, noise=1), steady_climb(random, teams))


def late_lottery(random: Generator, teams: int) -> Floats:
    """A breakthrough in the last fifth decides the end, and has nothing to do with the start."""
    early = random.normal(25, 4, (teams, 1)) * _rise(0.2)
    broken_through = random.uniform(0.8, 0.95, (teams, 1)) < TIME
    quality = np.where(broken_through, random.normal(65, 10, (teams, 1)), early)
    return _best_so_far(random, quality, noise=1, rate=0.5)


def blind_tries(random: Generator, teams: int) -> Floats:
    """Every hand-in is a fresh draw, so all plans that spend the budget are equally good."""
    return _best_so_far(random, np.full((teams, STEPS), 40.0), noise=10)


def early_plateau(random: Generator, teams: int) -> Floats:
    """Teams are all but done after a quarter of the limit, so stopping early is what pays."""
    ceiling, pace = random.normal(60, 10, (teams, 1)), random.lognormal(-2.8, 0.3, (teams, 1))
    return _best_so_far(random, ceiling * _rise(pace), noise=1, rate=0.5)


FAMILIES: list[Family] = [
    steady_climb,
    lucky_approach,
    early_plateau,
    chance_gains,
    blind_tries,
    late_lottery,
    slow_starters,
    rare_slow_starters,
    uneven_pace,
]


def pilot_of(teams: Floats) -> Pilot:
    curves = (Curve.of((step, s) for step, s in enumerate(row, 1) if s) for row in teams.tolist())
    solos = [PilotTeam(1, curve) for curve in curves]
    return Pilot(teams=solos, limit=STEPS, in_steps=True, floor=0)
