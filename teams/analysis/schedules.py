"""These are the rules of schedules. A live run and the backtest both decide by them.

A position is a point on the way to an arm's limit, in steps or in seconds. Higher scores are
better here, so a caller negates those of a problem that is minimised.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

NO_SCORE = -math.inf
DIGITS = 9  # of a product that are kept, so that 0.29 of 100 is 29 and 0.1 of 30 is 3


@dataclass(frozen=True)
class Curve:
    """A curve holds a team's gains in their order: the hand-ins that beat all its earlier ones."""

    positions: tuple[float, ...] = ()
    scores: tuple[float, ...] = ()

    @classmethod
    def of(cls, hand_ins: Iterable[tuple[float, float]]) -> Self:
        """Make it of the position and the score of each valid hand-in, in any order."""
        gains: dict[float, float] = {}
        best = NO_SCORE
        for position, score in sorted(hand_ins):
            if score > best:
                gains[position] = best = score
        return cls(tuple(gains), tuple(gains.values()))

    @property
    def best(self) -> tuple[float, float]:
        return self.best_by(math.inf)

    def best_by(self, mark: float) -> tuple[float, float]:
        """Return the best score up to and at the mark, and the position of its hand-in."""
        made = bisect_right(self.positions, mark)
        return (self.scores[made - 1], self.positions[made - 1]) if made else (NO_SCORE, math.inf)


def position(share: float, limit: float, *, in_steps: bool = False) -> float:
    """Return where a share of the limit lies. In steps, it is the last whole step by then."""
    exact = round(share * limit, DIGITS)
    return math.floor(exact) if in_steps else exact


def kept(teams: int, keep: float) -> int:
    """Return how many of so many teams go on at a mark."""
    return min(max(math.ceil(round(teams * keep, DIGITS)), 1), teams)


def cut(
    scores: ArrayLike, positions: ArrayLike, keep: float
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the indices of the teams that go on, and of those that are retired, best first.

    The arguments hold each team's `Curve.best_by` the mark along their last axis, so one call can
    decide many runs. The earlier hand-in wins a tie, and then the team that is listed first.
    """
    order = np.lexsort((np.asarray(positions, float), -np.asarray(scores, float)), axis=-1)
    going_on = kept(order.shape[-1], keep)
    return order[..., :going_on], order[..., going_on:]


def parents(kept_scores: Sequence[float], forks: int) -> list[int | None]:
    """Give each fork its parent, as an index of the kept teams, which are listed best first.

    They take turns. One with no score has nothing to pass on, and if all are so, forks start fresh.
    """
    able = sum(score > NO_SCORE for score in kept_scores)
    return [index % able if able else None for index in range(forks)]


def patience_ends(curve: Curve, now: float, patience: float) -> float:
    """Return where a team's patience runs out, by its gains until now. It is retired there."""
    score, gained_at = curve.best_by(now)
    return (gained_at if score > NO_SCORE else 0) + patience


def halving_stages(teams: int, at: Sequence[float], keep: float) -> list[tuple[float, float, int]]:
    """Return each stretch between marks, as shares of the limit, with the teams at work in it."""
    stages = []
    for start, end in zip([0.0, *at], [*at, 1.0], strict=True):
        stages.append((start, end, teams))
        teams = kept(teams, keep)
    return stages


def halving_cost(teams: int, at: Sequence[float], keep: float) -> float:
    """Return what a halving plan spends, in teams that each work for the whole limit."""
    spent = sum((end - start) * count for start, end, count in halving_stages(teams, at, keep))
    return round(spent, DIGITS)
