"""When a confirmed score does not bear out the search score, and which team then wins."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from teams.analysis.pools import Attempt
from verifiers.config import Direction

_LEVEL = 0.05  # the chance that noise alone gives any of the teams a gap
_FEWEST_FOR_A_SPREAD = 3
_SHARE_OF_SPREAD = 0.5
_SHARE_OF_SCORE = 0.01  # of its distance from the floor, where too few teams show a spread
_MOST_NOISE = 3  # in deviations of the search scores
_DEVIATIONS_PER_THIRD = 3  # a third of normal errors are within 0.43 deviations; this leaves room
_DEVIATIONS_PER_MAD = 1.4826
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Yardstick:
    """How far two scores of one problem must be apart, to differ by more than noise."""

    sign: int
    floor: float | None
    noise: float  # what noise can add to one scoring, at the level above
    spread: float | None  # the deviation between teams' search scores; None with too few teams

    @classmethod
    def of(cls, teams: Sequence[Attempt], floor: float | None, goal: Direction) -> Self:
        scores = [team.score for team in teams if team.score is not None]
        passed = [team for team in teams if team.confirmed not in (None, floor)]
        level = _LEVEL / max(len(passed), 1)
        noise = _measured_noise(passed, level)
        if noise is None:
            noise = _inferred_noise(passed, level, goal.sign)
        spread = _spread(scores) if len(scores) >= _FEWEST_FOR_A_SPREAD else None
        return cls(goal.sign, floor, noise, spread)

    def has_gap(self, team: Attempt) -> bool:
        """Whether its confirmed score is clearly worse than its search score."""
        if team.score is None or team.confirmed is None:
            return False
        if team.confirmed == self.floor:  # it failed there
            return self.sign * (team.score - team.confirmed) > 0
        return self._exceeds(team.score, team.confirmed, 1 + 1 / team.confirmations)

    def winner(self, ranked: Sequence[Attempt]) -> int:
        """The place of the best among teams that come in order of search score, the best first.

        The first keeps its place unless it has a gap and others confirm clearly better. Then it
        is the first of those whom none of them clearly beats, so confirmation chooses no more
        than it must.
        """
        if not self.has_gap(ranked[0]):
            return 0
        better = [at for at, team in enumerate(ranked) if self._confirms_better(team, ranked[0])]
        if not better:
            return 0
        top = max((ranked[at] for at in better), key=lambda team: self.sign * (team.confirmed or 0))
        return next(at for at in better if not self._confirms_better(top, ranked[at]))

    def _confirms_better(self, team: Attempt, other: Attempt) -> bool:
        if team.confirmed is None or other.confirmed is None or team.confirmed == self.floor:
            return False
        if other.confirmed == self.floor:
            return self.sign * (team.confirmed - other.confirmed) > 0
        variance = 1 / team.confirmations + 1 / other.confirmations
        return self._exceeds(team.confirmed, other.confirmed, variance)

    def _exceeds(self, high: float, low: float, variance: float) -> bool:
        """`variance` is that of their difference, where one scoring has 1."""
        if self.spread is None:
            least = _SHARE_OF_SCORE * abs(high - (self.floor or 0))
        else:
            least = _SHARE_OF_SPREAD * self.spread
        margin = max(self.noise * math.sqrt(variance), least, _ROUNDING * abs(high))
        return self.sign * (high - low) > margin


def _measured_noise(teams: Sequence[Attempt], level: float) -> float | None:
    """From the deviation between repeated confirmations. None if no team had several."""
    repeated = [(t.confirmations - 1, t.confirmed_sd) for t in teams if t.confirmed_sd is not None]
    if not (freedom := sum(count for count, _ in repeated)):
        return None
    from scipy.special import stdtrit  # It is slow to import, and most runs never need it.

    variance = sum(count * sd**2 for count, sd in repeated) / freedom
    return float(stdtrit(freedom, 1 - level)) * math.sqrt(variance)


def _inferred_noise(teams: Sequence[Attempt], level: float, sign: int) -> float:
    """From how far the teams fell. Overfitting inflates each of three estimates in its own case."""
    # Teams with the same two scores likely have one solution, which shows the noise only once.
    both = {(team.score, team.confirmed) for team in teams}
    pairs = [(score, again) for score, again in both if score is not None and again is not None]
    if len(pairs) < _FEWEST_FOR_A_SPREAD:
        return 0.0
    falls = sorted(sign * (score - confirmed) for score, confirmed in pairs)
    *smaller, middle = falls[: (len(falls) + 1) // 2]
    deviation_of_a_fall = min(
        # This holds if most teams are honest, even where confirmation is harder for all.
        math.sqrt(statistics.fmean((middle - fall) ** 2 for fall in smaller)),
        # This holds if a third of them are honest.
        _DEVIATIONS_PER_THIRD * sorted(map(abs, falls))[(len(falls) - 1) // 3],
        # This holds if all overfit, as the search scores hold the noise too.
        _MOST_NOISE * statistics.stdev(score for score, _ in pairs),
    )
    return statistics.NormalDist().inv_cdf(1 - level) * deviation_of_a_fall / math.sqrt(2)


def _spread(scores: Sequence[float]) -> float:
    """A deviation that a few teams far behind can't widen."""
    middle = statistics.median(scores)
    return _DEVIATIONS_PER_MAD * statistics.median(abs(score - middle) for score in scores)
