"""This interval is for the lead of a schedule's repeats over another arm.

It is Welch's, made wider, as the best of many teams is skewed and often ties.
`benchmarks.statistics` measures how often it holds.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from teams.analysis.best_of import Floats, all_among_lowest
from teams.analysis.ranking import Ranking
from teams.analysis.special import stdtrit

FEWEST_UNITS = 5
_QUANTILE = 0.975  # for 90%, which 0.95 would reach only if results were normal

Interval = tuple[float, float]


@dataclass(frozen=True)
class Estimate:
    """This describes what one spend of a budget yields, from `units` independent spends."""

    mean: float
    spread: float  # the mean squared distance of one result from `mean`
    units: float

    @classmethod
    def of_repeats(cls, values: Floats) -> Self:
        return cls._weighted(values, np.full(len(values), 1 / len(values)), len(values))

    @classmethod
    def of_best(cls, pool: Ranking, n: float) -> Self:
        """Describe the best of n of the pool's teams, for any n from 1 to their number.

        2.25 teams are two teams in three runs of four, and three in the fourth. The mean over all
        subsets varies no more than one over disjoint groups would, so those are the units.
        """
        fewer, more = (all_among_lowest(len(pool), size) for size in (math.floor(n), math.ceil(n)))
        weights = np.diff(fewer + n % 1 * (more - fewer))
        return cls._weighted(pool.values, pool.shared(weights), len(pool) / n)

    @classmethod
    def _weighted(cls, values: Floats, weights: Floats, units: float) -> Self:
        # Subtracting one of the scores makes equal scores give exactly that score.
        mean = float(values[-1] + weights @ (values - values[-1]))
        return cls(mean, float(weights @ (values - mean) ** 2), units)


def of_difference(ours: Estimate, theirs: Estimate) -> Interval | None:
    """Return the 90% interval for our mean less theirs, or None if either has too few units.

    A side may have missed its rare results by luck. So it is taken to vary no less than both sides
    do together, and to have one more result, half way to the other's mean.
    """
    sides, difference = (ours, theirs), ours.mean - theirs.mean
    if min(ours.units, theirs.units) < FEWEST_UNITS:
        return None
    pooled = sum(side.spread * side.units for side in sides) / (ours.units + theirs.units)
    errors = [
        (max(side.spread, pooled) + (difference / 2) ** 2 / side.units) / (side.units - 1)
        for side in sides
    ]
    if not (variance := sum(errors)):
        return difference, difference
    shares = (
        (error / variance) ** 2 / (s.units - 1) for error, s in zip(errors, sides, strict=True)
    )
    reach = float(stdtrit(1 / sum(shares), _QUANTILE)) * math.sqrt(variance)
    return difference - reach, difference + reach
