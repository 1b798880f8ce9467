"""These functions write scores for people to read."""

import math
from collections.abc import Iterable

from verifiers.config import Direction

DIGITS = 7
MOST_DIGITS = 17  # tells any two floats apart
LEADERS = 5


def written(score: float, digits: int = DIGITS) -> str:
    """Write the score to that many significant digits. Trailing zeros stay, so columns line up."""
    if score == 0:
        return "0"
    magnitude = math.floor(math.log10(abs(score)))
    if not -5 <= magnitude < 15:
        return f"{score:.{digits - 1}e}"
    return f"{score:,.{max(digits - 1 - magnitude, 0)}f}"


def digits_for(scores: Iterable[float | None], goal: Direction) -> int:
    """Return the fewest digits, from DIGITS up, at which the leading scores all differ."""
    distinct = {score for score in scores if score is not None}
    leaders = sorted(distinct, reverse=goal is Direction.MAXIMIZE)[:LEADERS]
    for digits in range(DIGITS, MOST_DIGITS):
        if len({written(score, digits) for score in leaders}) == len(leaders):
            return digits
    return MOST_DIGITS
