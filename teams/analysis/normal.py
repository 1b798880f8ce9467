"""This module holds the normal model, and checks whether it suits a pool."""

import math

import numpy as np
from numpy.typing import ArrayLike

from teams.analysis.best_of import Floats, all_among_lowest
from teams.analysis.special import log_ndtr, ndtri

FEWEST_TO_CHECK = 5

_STEP = 0.1  # the integrand is smooth and vanishes at both ends, so a coarse grid is enough
_GRID = np.arange(-8, 14, _STEP)
_MOMENT = _GRID * np.exp(-(_GRID**2) / 2) * _STEP / math.sqrt(2 * math.pi)
_BATCH = 1024
_LARGEST_MISS = 1 / 3


def expected_maxima(counts: ArrayLike) -> Floats:
    """Return a_N for each N: the expected best of N standard normals, ∫ x N φ(x) Φ(x)^(N-1)."""
    n = np.asarray(counts, dtype=float)
    maxima, log_below = np.empty(len(n)), log_ndtr(_GRID)
    for start in range(0, len(n), _BATCH):
        batch = n[start : start + _BATCH]
        powers = np.maximum(np.outer(batch - 1, log_below), -200)  # underflow is slow
        maxima[start : start + _BATCH] = batch * (np.exp(powers) @ _MOMENT)
    return np.where(n == 1, 0.0, maxima)


def expected_maximum(n: int) -> float:
    return float(expected_maxima([n])[0])


def break_even(solos: int, teams: int, solo_slope: float = 1.0, team_slope: float = 1.0) -> float:
    """Return the gain in mean at which the best of the teams matches that of the solos.

    A slope is what an arm's value gains for each deviation of its search score. The slopes and the
    gain are in the solos' σ.
    """
    return solo_slope * expected_maximum(solos) - team_slope * expected_maximum(teams)


def misfit(scores: Floats, failures: int) -> str | None:
    """Return why the normal model doesn't suit these sorted scores, or None if it does."""
    size = len(scores)
    many = max(2, size / 5)
    if failures >= many:
        return f"{failures:,} of {size:,} teams failed"
    if (at_best := int(np.sum(scores == scores[-1]))) >= many:
        return f"{at_best:,} of {size:,} teams share the best score, as at a ceiling"
    if _far_from_normal(scores):
        return "the scores are skewed, clustered or have outliers"
    # Only the upper tail counts for a best, and a test of the whole shape can pass it by.
    half = (size + 1) // 2
    exact = (scores - scores.mean()) @ np.diff(all_among_lowest(size, half))
    miss = expected_maximum(half) - exact / np.std(scores, ddof=1)
    if abs(miss) > _LARGEST_MISS:
        return (
            f"it {'over' if miss > 0 else 'under'}rates the best of {half:,} by {abs(miss):.2f} σ"
        )
    return None


def confirmed_misfit(confirmed: Floats) -> str | None:
    """Return why the normal model doesn't suit these confirmed scores, or None if it does."""
    far = np.ptp(confirmed) > 0 and _far_from_normal(np.sort(confirmed))
    return "the confirmed scores are skewed, clustered or have outliers" if far else None


def _far_from_normal(scores: Floats) -> bool:
    """Apply the Shapiro-Francia test at 1% (Royston's approximation), ignoring slight misfits."""
    size = len(scores)
    quantiles = ndtri((np.arange(1, size + 1) - 0.375) / (size + 0.25))
    scaled = (scores - scores[0]) / (scores[-1] - scores[0])
    unexplained = 1 - float(np.corrcoef(scaled, quantiles)[0, 1]) ** 2
    u = math.log(size)
    v = math.log(u)
    limit = -1.2725 + 1.0521 * (v - u) + 2.326 * (1.0308 - 0.26758 * (v + 2 / u))
    return unexplained > max(0.02, math.exp(limit))
