"""This module reports on arms with a schedule. Their unit is one whole repeat, and never a team."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from teams.analysis.best_of import Floats
from teams.analysis.intervals import Estimate
from teams.analysis.pools import STEPS, Attempt, Comparison, Pool, Repeat, ScheduledPool, Score
from teams.analysis.ranking import Ranking
from teams.analysis.samples import Sample, samples_of
from teams.analysis.schema import RepeatResult
from verifiers.config import Direction

UNCONFIRMED = "with no confirmed score"


@dataclass(frozen=True, eq=False)
class Repeats:
    """This holds the results of a scheduled arm's repeats, in the report's score."""

    pool: ScheduledPool
    scale: Sample  # whose score, floors and direction they share
    results: Sequence[RepeatResult]
    doubt: str  # why no lead can be called clear, if none can
    direction: Direction

    @cached_property
    def estimate(self) -> Estimate | None:
        """Describe the results with higher better, if there are any."""
        return Estimate.of_repeats(self.scale.sign * self._values) if self.results else None

    @property
    def median(self) -> tuple[float | None, float | None, float | None]:
        """Return their median and its 90% interval, which holds for any distribution.

        A mean has no such interval, as a few repeats may all miss a result that carries it.
        """
        if not self.results:
            return None, None, None
        found = Ranking.of(self._values).medians(np.array([1]))
        median, low, high = (None if math.isinf(each) else float(each) for [each] in found)
        return median, low, high

    @property
    def _values(self) -> Floats:
        return np.array([result.value for result in self.results], dtype=float)

    @property
    def at_floor(self) -> int:
        """Count the repeats that failed, in search or in the confirmation that values them."""
        return len(self.results) - len(self.valid)

    @cached_property
    def valid(self) -> list[float]:
        """Return the values of the other repeats, with higher better."""
        floor = self.scale.failure_value
        passed = (r for r in self.results if not (r.failed or r.value == floor != r.score))
        return [self.scale.sign * result.value for result in passed]

    @cached_property
    def spend(self) -> dict[str, float]:
        return mean_spend([result.spend for result in self.results])

    @property
    def left_out(self) -> dict[str, int]:
        unconfirmed = len(self.pool.repeats) - len(self.results)
        return dict(Counter(self.pool.left_out) + Counter({UNCONFIRMED: unconfirmed}))


def repeats_of(
    comparison: Comparison, samples: Sequence[Sample], asked: Score | None
) -> list[Repeats]:
    """Value each scheduled arm's repeats as the `samples` of the other arms are valued.

    It raises InputError for numbers that can't be used.
    """
    pools = [Pool(each.name, each.team_size, each.attempts) for each in comparison.scheduled]
    found = []
    for pool, own in zip(
        comparison.scheduled, samples_of(replace(comparison, pools=pools), asked), strict=True
    ):
        scale = samples[0] if comparison.attempts else own
        doubt = pool.doubt
        if scale.score is Score.SEARCH and own.gaps and not asked:
            doubt = f"these are search scores, and teams of “{pool.name}” confirmed clearly worse"
        found.append(Repeats(pool, scale, _results(pool, scale), doubt, comparison.direction))
    return found


def spend_of(attempt: Attempt) -> dict[str, float]:
    """Return what a team spent, in each unit that is known."""
    steps = {} if attempt.steps is None else {STEPS: attempt.steps}
    return steps | {axis.value: amount for axis, amount in attempt.spent.items()}


def mean_spend(spends: Sequence[dict[str, float]]) -> dict[str, float]:
    return {unit: total / len(spends) for unit, total in _total(spends).items()}


def _total(spends: Sequence[dict[str, float]]) -> dict[str, float]:
    known = (unit for unit in (spends[0] if spends else ()) if all(unit in s for s in spends))
    return {unit: sum(spend[unit] for spend in spends) for unit in known}


def _results(pool: ScheduledPool, scale: Sample) -> list[RepeatResult]:
    """If no repeat's best was confirmed, the failures alone must not count."""
    results = [result for repeat in pool.repeats if (result := _result(repeat, scale))]
    whole = len(results) == len(pool.repeats)
    return results if whole or not all(result.failed for result in results) else []


def _result(repeat: Repeat, scale: Sample) -> RepeatResult | None:
    """Choose by search score. Teams that tie on it share their mean, as in a pool."""
    scores = [team.score for team in repeat.attempts if team.score is not None]
    best = max(scores, key=lambda score: scale.sign * score, default=None)
    winners = [team for team in repeat.attempts if team.score == best]
    search = (scale.floor or 0.0) if best is None else best
    values = [search] if scale.score is Score.SEARCH else list(map(scale.confirmed_of, winners))
    if not (known := [value for value in values if value is not None]):
        return None
    return RepeatResult(
        name=repeat.name,
        winner=None if best is None else winners[0].name,
        url="" if best is None else winners[0].url,
        winner_retired=best is not None and winners[0].retired,
        score=search,
        failed=best is None,
        value=statistics.mean(known),
        teams=len(repeat.attempts),
        retired=sum(team.retired for team in repeat.attempts),
        lost_members=sum(team.lost_members for team in repeat.attempts),
        spend=_total(list(map(spend_of, repeat.attempts))),
    )
