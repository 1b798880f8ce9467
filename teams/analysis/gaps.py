"""When a confirmed score does not bear out the search score, and which team then wins."""

import bisect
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
_TRIMMED = 2.2  # the variance of normal errors, over that of their lowest two thirds
_MOST_DEVIATIONS = 3  # of the search scores, which hold the noise too
_LARGEST_UNMEASURED = 0.25  # of the scores' size
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Yardstick:
    """How far two scores of one problem must be apart, to differ by more than noise."""

    sign: int
    floor: float | None
    noise: float  # what noise can add to one scoring, at the level above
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
        """Whether a valid solution failed in confirmation, which then gave it the floor."""
        return team.confirmed is not None and team.confirmed == self.floor != team.score

    def has_gap(self, team: Attempt) -> bool:
        """Whether its confirmed score is clearly worse than its search score."""
        if team.score is None or team.confirmed is None:
            return False
        fall = self.sign * (team.score - team.confirmed)
        return self.failed(team) or (
            fall > self._margin(team.score, 1 + 1 / team.confirmations)
            and fall > _SHARE_OF_SPREAD * self._spread_around(team.score)
        )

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
        if team.confirmed is None or other.confirmed is None or self.failed(team):
            return False
        margin = self._margin(team.confirmed, 1 / team.confirmations + 1 / other.confirmations)
        return self.failed(other) or self.sign * (team.confirmed - other.confirmed) > margin

    def _margin(self, score: float, variance: float) -> float:
        """What noise can make of a difference with that variance, where one scoring has 1."""
        few = len(self.scores) < _FEWEST_FOR_A_SPREAD
        least = _SHARE_OF_SCORE * abs(score - (self.floor or 0)) if few else 0
        return max(self.noise * math.sqrt(variance), least, _ROUNDING * abs(score))

    def _spread_around(self, score: float) -> float:
        """How far it must move to pass a quarter of the other teams, however far the rest are."""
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
    """From the deviation between repeated confirmations. None if no team had several."""
    repeated = [(t.confirmations - 1, t.confirmed_sd) for t in teams if t.confirmed_sd is not None]
    if not (freedom := sum(count for count, _ in repeated)):
        return None
    return _reach(sum(count * sd**2 for count, sd in repeated) / freedom, freedom, level)


def _inferred_noise(teams: Sequence[Attempt], level: float, sign: int, floor: float) -> float:
    """From how far the teams fell. Overfitting looks like noise, so it is the least of three."""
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
    """What an error exceeds with that chance, given an estimate of its variance."""
    if not variance:
        return 0.0
    from scipy.special import stdtrit  # It is slow to import, and many runs never need it.

    return float(stdtrit(freedom, 1 - level)) * math.sqrt(variance)
