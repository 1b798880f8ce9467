"""These are the special functions that pat takes from scipy, which is imported at first use.

It takes a quarter of a second and 15 MB, and most processes that import the statistics call none.
"""

from typing import Any

from numpy.typing import ArrayLike


def bdtr(successes: ArrayLike, trials: ArrayLike, chance: ArrayLike) -> Any:
    """Return the binomial chance of at most this many successes."""
    return _scipy().bdtr(successes, trials, chance)


def log_ndtr(x: ArrayLike) -> Any:
    """Return the logarithm of the standard normal's distribution function."""
    return _scipy().log_ndtr(x)


def ndtri(share: ArrayLike) -> Any:
    """Return the standard normal's quantile."""
    return _scipy().ndtri(share)


def stdtrit(freedom: ArrayLike, share: ArrayLike) -> Any:
    """Return the quantile of Student's t."""
    return _scipy().stdtrit(freedom, share)


def _scipy() -> Any:
    from scipy import special

    return special
