"""These functions tell whether the scorer gives a stored score. None means an invalid solution."""

import math
import statistics
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

ROUNDING = 1e-12  # of the score's size
FIRST_SCORINGS, FIRST_DEVIATIONS = 5, 3.0
# The second look is the wider, as each of an export's many scores is a chance of a false alarm, and
# as a team's best is the luckiest of its submissions.
MORE_SCORINGS, MORE_DEVIATIONS = 15, 5.0
BUSY_SCORINGS, AT_ONCE = 16, 4


@dataclass(frozen=True)
class Comparison:
    stored: float | None
    fresh: float | None  # the mean, if it varies
    agrees: bool
    scorings: int = 1
    noisy: bool = False
    spread: tuple[float, float] = (0.0, 0.0)  # in which a noisy scorer's stored score must lie


def compare(stored: float | None, score: Callable[[], float | None]) -> Comparison:
    """Score the solution once. If that differs, score it again to learn how noisy the scorer is."""
    fresh = [score()]
    if same(stored, fresh[0]):
        return Comparison(stored, fresh[0], agrees=True)
    fresh += [score() for _ in range(FIRST_SCORINGS - 1)]
    if all(same(each, fresh[0]) for each in fresh):
        return Comparison(stored, fresh[0], agrees=False, scorings=len(fresh))
    found = _against_the_spread(stored, fresh, FIRST_DEVIATIONS)
    if not found.agrees:
        fresh += [score() for _ in range(MORE_SCORINGS)]
        found = _against_the_spread(stored, fresh, MORE_DEVIATIONS)
    return found if found.agrees else _on_a_busy_machine(found, score)


def same(a: float | None, b: float | None) -> bool:
    return a is b if a is None or b is None else math.isclose(a, b, rel_tol=ROUNDING)


def in_digits(score: float | None) -> str:
    """Write a score with enough digits to show any difference that is more than rounding."""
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
    spread = mean - margin, mean + margin
    return Comparison(stored, mean, agrees, len(fresh), noisy=True, spread=spread)


def _on_a_busy_machine(idle: Comparison, score: Callable[[], float | None]) -> Comparison:
    """Score under load, as a run scores while its agents work, which slows timings.

    The spread grows only as far as a busy scoring reached, so load never excuses a faster time.
    """
    with ThreadPoolExecutor(AT_ONCE) as pool:
        busy = list(pool.map(lambda _: score(), range(BUSY_SCORINGS)))
    reached = [*idle.spread, *(each for each in busy if each is not None)]
    low, high = min(reached), max(reached)
    agrees = None in busy if idle.stored is None else low <= idle.stored <= high
    fresh = None if agrees and idle.stored is None else idle.fresh
    scorings = idle.scorings + len(busy)
    return replace(idle, fresh=fresh, agrees=agrees, scorings=scorings, spread=(low, high))
