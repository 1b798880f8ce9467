"""These functions say how many times the steps a fixed split needs to match a schedule.

A pool is an array with a row for each team, which holds its best score by each of its steps. Pools
are keyed by their team size, and higher scores are better.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from teams.analysis.best_of import Floats, expected_best

DRAWS = 1_000
TAIL = 0.025  # on each side of the interval
REACH = 2  # fixed splits are measured up to so many times the budget
FEWEST = 5  # repeats, or teams of a pool, from which an interval is given


@dataclass(frozen=True)
class Split:
    team_size: int
    teams: int
    steps: int  # of each agent
    expected_best: float

    @property
    def cost(self) -> int:
        return self.team_size * self.teams * self.steps


@dataclass(frozen=True)
class Worth:
    """Each figure is infinite if it lies beyond `REACH`."""

    times: float
    interval: tuple[float, float] | None

    @property
    def verdict(self) -> str:
        low, high = self.interval or (0, math.inf)
        return "won" if low > 1 else "lost" if high < 1 else "too few repeats to tell"


def splits(pools: Mapping[int, Floats], most: int) -> list[Split]:
    """Return each team size, count and stopping step that costs at most so many steps."""
    return [
        Split(size, teams, steps, float(best))
        for size, pool in pools.items()
        for steps, scores in enumerate(np.sort(pool, axis=0).T[: most // size], 1)
        for teams, best in enumerate(expected_best(scores)[: most // (size * steps)], 1)
    ]


def frontier(options: list[Split]) -> list[Split]:
    """Return the corners of the lowest curve over all splits that is concave in the log of cost.

    The curve stands in for the team sizes that were not run. Steps between the sizes that were
    would credit a schedule that barely beats one size with the whole cost of the next.
    """

    def slope(start: Split, end: Split) -> float:
        return (end.expected_best - start.expected_best) / math.log(end.cost / start.cost)

    corners: list[Split] = []
    for split in sorted(options, key=lambda each: (each.cost, -each.expected_best)):
        if corners and split.expected_best <= corners[-1].expected_best:
            continue
        while len(corners) > 1 and slope(corners[-2], corners[-1]) <= slope(corners[-1], split):
            corners.pop()
        corners.append(split)
    return corners


def steps_to_reach(score: float, corners: list[Split]) -> float:
    scores, costs = [each.expected_best for each in corners], [each.cost for each in corners]
    return math.exp(np.interp(score, scores, np.log(costs), right=math.inf))


def worths(
    results: Mapping[str, Floats],
    pools: Mapping[int, Floats],
    budget: int,
    among: Callable[[Split], bool] = lambda _: True,
    draws: int = DRAWS,
) -> dict[str, Worth]:
    """Value each schedule by the best scores of its repeats, each of which spent the budget.

    The interval is a percentile bootstrap. Each draw resamples the repeats and every pool's teams,
    and finds the best fixed splits anew, among those that are allowed.
    """
    random = np.random.default_rng(0)

    def measure(results: Mapping[str, Floats], pools: Mapping[int, Floats]) -> list[float]:
        corners = frontier(list(filter(among, splits(pools, REACH * budget))))
        return [steps_to_reach(each.mean(), corners) / budget for each in results.values()]

    resampled = [
        measure(
            {name: random.choice(each, len(each)) for name, each in results.items()},
            {size: random.choice(pool, len(pool)) for size, pool in pools.items()},
        )
        for _ in range(draws)
    ]
    bounds = np.quantile(resampled, [TAIL, 1 - TAIL], axis=0, method="nearest").T.tolist()
    smallest_pool = min(map(len, pools.values()))
    return {
        name: Worth(times, (low, high) if min(len(each), smallest_pool) >= FEWEST else None)
        for (name, each), times, (low, high) in zip(
            results.items(), measure(results, pools), bounds, strict=True
        )
    }
