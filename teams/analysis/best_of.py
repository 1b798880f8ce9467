"""These formulas give the best of N draws from a pool, sorted upward with higher better."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from teams.analysis.special import bdtr

Floats = NDArray[np.float64]
Ranks = NDArray[np.int64]

TAIL = 0.05  # on each side of the 90% interval
_DECAY = 40  # exp(-40) is less than a float's precision


def expected_best(scores: Floats) -> Floats:
    """Return the expected best of N (U_N) for each N up to the pool's size M, in O(M log M).

    The best of N falls short of the pool's best by each gap between neighbours that it lies below.
    """
    gaps = np.diff(scores)
    shortfalls = [chances @ gaps[len(gaps) - len(chances) :] for chances in below_gaps(len(scores))]
    return np.asarray(scores[-1] - np.array(shortfalls))


def below_gaps(size: int) -> Iterator[Floats]:
    """Yield, for each N, the chances C(i, N) / C(M, N) that N draws all lie below gap i.

    Only the highest gaps are kept. A chance is at most exp(-N (M - i) / M), so what is dropped is
    under exp(-40) of the pool's range.
    """
    ranks = np.arange(1.0, size)
    chances = np.ones(size - 1)
    for n in range(1, size + 1):
        kept = min(size - n, _DECAY * size // n)
        factors = (ranks[len(ranks) - kept :] - (n - 1)) / (size - n + 1)
        chances = chances[len(chances) - kept :] * factors
        yield chances


def all_among_lowest(size: int, n: int) -> Floats:
    """Return the chance that n <= size draws are all among the lowest r, for r from 0 to size."""
    ranks = np.arange(size, 0, -1)
    return np.append(np.cumprod(np.maximum(ranks - n, 0) / ranks)[::-1], 1.0)


def median_best(scores: Floats, n: Ranks) -> Floats:
    """Return the median best of n, which is the pool's quantile at 0.5^(1/n)."""
    place = len(scores) * 0.5 ** (1 / n)
    below = np.ceil(place).astype(np.int64) - 1
    above = np.minimum(place.astype(np.int64), len(scores) - 1)
    return np.asarray((scores[below] + scores[above]) / 2)


def median_ranks(size: int, n: Ranks) -> tuple[Ranks, Ranks]:
    """Return the ranks, from 1, that bound the median best of n. 0 and size + 1 are open ends."""
    share = 0.5 ** (1 / n)
    return _binomial_quantile(TAIL, size, share), _binomial_quantile(1 - TAIL, size, share) + 1


def _binomial_quantile(level: float, size: int, share: Floats) -> Ranks:
    # By Cantelli's inequality the quantile is within this of the mean, so the bisection is short.
    reach = np.sqrt(size * share * (1 - share) / TAIL) + 1
    low = np.maximum(size * share - reach, 0).astype(np.int64)
    high = np.minimum(size * share + reach, size).astype(np.int64)
    while len(unsettled := np.flatnonzero(low < high)):
        middle = (low[unsettled] + high[unsettled]) // 2
        reached = bdtr(middle, size, share[unsettled]) >= level
        high[unsettled[reached]] = middle[reached]
        low[unsettled[~reached]] = middle[~reached] + 1
    return np.asarray(low)
