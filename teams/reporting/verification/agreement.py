"""Whether a stored score is one that the scorer gives. None stands for an invalid solution."""

import math
import statistics
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

ROUNDING = 1e-12  # of the score's size
FIRST_SCORINGS, FIRST_DEVIATIONS = 5, 3.0
# The second look is the wider, as each of an export's many scores is a chance of a false alarm, and
# as a team's best is the luckiest of its submissions.
MORE_SCORINGS, MORE_DEVIATIONS = 15, 5.0
AT_ONCE = 4


@dataclass(frozen=True)
class Comparison:
    stored: float | None
    fresh: float | None  # the mean, if it varies
    agrees: bool
    scorings: int = 1
    noisy: bool = False
    margin: float = 0.0  # how far from `fresh` the stored score may lie


def compare(stored: float | None, score: Callable[[], float | None]) -> Comparison:
    """Scores once. If that differs, it scores again to learn whether the scorer repeats itself."""
    fresh = [score()]
    if same(stored, fresh[0]):
        return Comparison(stored, fresh[0], agrees=True)
    fresh += [score() for _ in range(FIRST_SCORINGS - 1)]
    if all(same(each, fresh[0]) for each in fresh):
        return Comparison(stored, fresh[0], agrees=False, scorings=len(fresh))
    if (first_look := _against_the_spread(stored, fresh, FIRST_DEVIATIONS)).agrees:
        return first_look
    # A run is scored on a busy machine, so timings taken on an idle one would spread too little.
    with ThreadPoolExecutor(AT_ONCE) as pool:
        fresh += pool.map(lambda _: score(), range(MORE_SCORINGS))
    return _against_the_spread(stored, fresh, MORE_DEVIATIONS)


def same(a: float | None, b: float | None) -> bool:
    return a is b if a is None or b is None else math.isclose(a, b, rel_tol=ROUNDING)


def in_digits(score: float | None) -> str:
    """With enough digits to show any difference that is more than rounding."""
    return "none" if score is None else f"{score:.14g}"


def _against_the_spread(
    stored: float | None, fresh: Sequence[float | None], deviations: float
) -> Comparison:
    if stored is None and None in fresh:
        return Comparison(None, None, agrees=True, scorings=len(fresh), noisy=True)
    valid = [each for each in fresh if each is not None]
    mean = statistics.mean(valid)
    margin = deviations * statistics.stdev(valid) if len(valid) > 1 else 0.0
    agrees = stored is not None and (same(stored, mean) or abs(stored - mean) <= margin)
    return Comparison(stored, mean, agrees, len(fresh), noisy=True, margin=margin)
