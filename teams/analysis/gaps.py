"""A gap is a confirmed score clearly worse than the search score. It can change who wins."""

import bisect
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from teams.analysis.pools import Attempt
from teams.analysis.special import stdtrit
from verifiers.config import Direction

_LEVEL = 0.05  # the chance that noise alone gives any of the teams a gap
_FEWEST_FOR_A_SPREAD = 3
_SHARE_OF_SPREAD = 0.5
_SHARE_OF_SCORE = 0.01  # of a score's distance from the floor, if too few teams show a spread
_TRIMMED = 2.2  # the variance of normal errors, over that of their lowest two thirds
_MOST_DEVIATIONS = 3  # of the search scores, which hold the noise too
_LARGEST_UNMEASURED = 0.25  # of the scores' size
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Yardstick:
    """A yardstick says how far apart two scores must be to differ by more than noise."""

    sign: int
    floor: float | None
    noise: float  # what noise can add to one scoring, at _LEVEL
    scores: Sequence[float]  # the teams' search scores, sorted

    @classmethod
    def of(cls, teams: Sequence[Attempt], floor: float | None, goal: Direction) -> Self:
        passed = [team for team in teams if team.confirmed not in (None, floor)]
        level = _LEVEL / max(len(passed), 1)
        noise = _measured_noise(passed, level)
        if noise is None:
            noise = _inferred_noise(passed, level, goal.sign, floor or 0)
        return cls(goal.sign, floor, noise, sorted(t.score for t in teams if t.score is not None))

    def failed(self, team: Attempt) -> bool:
        """Return whether a valid solution failed in confirmation, which then gave it the floor."""
        return team.confirmed is not None and team.confirmed == self.floor != team.score

    def has_gap(self, team: Attempt) -> bool:
        """Return whether the team's confirmed score is clearly worse than its search score."""
        if team.score is None or team.confirmed is None:
            return False
        fall = self.sign * (team.score - team.confirmed)
        return self.failed(team) or (
            fall > self._margin(team.score, 1 + 1 / team.confirmations)
            and fall > _SHARE_OF_SPREAD * self._spread_around(team.score)
        )

    def winner(self, ranked: Sequence[Attempt]) -> int:
        """Return the winner's index among teams that are sorted by search score, the best first.

        The first team wins unless it has a gap and others confirm clearly better. The winner is
        then the first of those others that the best of them does not clearly beat, so confirmation
        changes the order no more than it must.
        """
        if not self.has_gap(ranked[0]):
            return 0
        better = [at for at, team in enumerate(ranked) if self._confirms_better(team, ranked[0])]
        if not better:
            return 0
        top = max((ranked[at] for at in better), key=lambda team: self.sign * (team.confirmed or 0))
        return next(at for at in better if not self._confirms_better(top, ranked[at]))

    def _confirms_better(self, team: Attempt, other: Attempt) -> bool:
        if team.confirmed is None or other.confirmed is None or self.failed(team):
            return False
        margin = self._margin(team.confirmed, 1 / team.confirmations + 1 / other.confirmations)
        return self.failed(other) or self.sign * (team.confirmed - other.confirmed) > margin

    def _margin(self, score: float, variance: float) -> float:
        """Return the largest difference that noise explains. One scoring has a `variance` of 1."""
        few = len(self.scores) < _FEWEST_FOR_A_SPREAD
        least = _SHARE_OF_SCORE * abs(score - (self.floor or 0)) if few else 0
        return max(self.noise * math.sqrt(variance), least, _ROUNDING * abs(score))

    def _spread_around(self, score: float) -> float:
        """Return the least that a score must move to pass a quarter of the other teams."""
        scores = self.scores
        if len(scores) < _FEWEST_FOR_A_SPREAD:
            return 0
        quarter = math.ceil((len(scores) - 1) / 4)
        places = (
            bisect.bisect_left(scores, score) + quarter,
            bisect.bisect_right(scores, score) - 1 - quarter,
        )
        return min(abs(scores[place] - score) for place in places if 0 <= place < len(scores))


def _measured_noise(teams: Sequence[Attempt], level: float) -> float | None:
    """Estimate noise from repeated confirmations. Return None if no team had several."""
    repeated = [(t.confirmations - 1, t.confirmed_sd) for t in teams if t.confirmed_sd is not None]
    if not (freedom := sum(count for count, _ in repeated)):
        return None
    return _reach(sum(count * sd**2 for count, sd in repeated) / freedom, freedom, level)


def _inferred_noise(teams: Sequence[Attempt], level: float, sign: int, floor: float) -> float:
    """Estimate noise from how far scores fell in confirmation.

    Overfitting looks like noise, so this takes the least of three estimates.
    """
    # Teams with the same two scores likely have one solution, which shows the noise only once.
    both = {(team.score, team.confirmed) for team in teams}
    pairs = [(score, again) for score, again in both if score is not None and again is not None]
    if len(pairs) < _FEWEST_FOR_A_SPREAD:
        return 0.0
    falls = sorted(sign * (score - confirmed) for score, confirmed in pairs)
    smaller = falls[: len(falls) - len(falls) // 3]
    deviation = statistics.stdev(score for score, _ in pairs)
    size = max(max(abs(score), sign * (score - floor)) for score, _ in pairs)
    of_a_fall = min(
        # This is close if most teams are honest, even where confirmation is harder for all.
        _reach(_TRIMMED * statistics.variance(smaller), len(smaller) - 1, level),
        # These are closer if most overfit.
        _MOST_DEVIATIONS * deviation * statistics.NormalDist().inv_cdf(1 - level),
        _LARGEST_UNMEASURED * size,
    )
    return of_a_fall / math.sqrt(2)


def _reach(variance: float, freedom: int, level: float) -> float:
    """Return the size that an error exceeds with chance `level`, given its estimated variance."""
    if not variance:
        return 0.0
    return float(stdtrit(freedom, 1 - level)) * math.sqrt(variance)
