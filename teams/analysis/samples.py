"""This module makes pools ready for the formulas, and finds what a budget buys of each."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from inputs.faults import InputError
from teams.analysis import normal
from teams.analysis.best_of import Floats, Ranks
from teams.analysis.gaps import Yardstick
from teams.analysis.pools import Attempt, Axis, Comparison, Pool, Score
from teams.analysis.ranking import Ranking
from teams.analysis.schema import Split
from verifiers.verdict import LARGEST_SCORE

LARGEST_BUDGET = 1e15
_LEAST_SPEND = 1e-12
_FEWEST_TO_MOVE_THE_FLOOR = 3
SUPERSEDED = "only a team's last best is confirmed, and the cut comes before some of those"


@dataclass(frozen=True, eq=False)
class Sample:
    """A sample is a pool whose scores are multiplied by `sign`, so that higher is better."""

    pool: Pool
    sign: int
    floor: float | None  # as it is shown
    confirmed_floor: float | None  # what a failure counts as among confirmed scores
    score: Score
    labelled: bool  # the problem has both scores, so a sentence must say which it gives
    counted: Sequence[Attempt]  # those of the pool that have that score, or that failed
    spend: dict[Axis, float]  # of the mean team, on the axes known for every team
    yardstick: Yardstick

    @property
    def size(self) -> int:
        return len(self.counted)

    @property
    def solo(self) -> bool:
        return self.pool.team_size == 1

    @cached_property
    def failures(self) -> int:
        return sum(attempt.score is None for attempt in self.counted)

    @cached_property
    def gaps(self) -> int:
        return sum(map(self.yardstick.has_gap, self.counted))

    @cached_property
    def failed_confirmations(self) -> int:
        return sum(map(self.yardstick.failed, self.counted))

    @property
    def at_floor(self) -> int:
        """Count the teams that failed, in search or in the confirmation that values them."""
        return self.failures + (self.failed_confirmations if self.score is Score.CONFIRMED else 0)

    @property
    def failure_value(self) -> float:
        """Return what such a team counts as, as shown."""
        return (self.confirmed_floor if self.score is Score.CONFIRMED else self.floor) or 0.0

    def valid_in(self, score: Score) -> list[float]:
        """Return that score of each team that has it and did not fail, with higher better."""
        if score is Score.SEARCH:
            values = [attempt.score for attempt in self.counted]
        else:
            values = [a.confirmed for a in self.counted if not self.yardstick.failed(a)]
        return [self.sign * value for value in values if value is not None]

    def confirmed_of(self, attempt: Attempt) -> float | None:
        """Return the confirmed score that a team counts as, which is a floor if it failed."""
        failed = attempt.score is None or self.yardstick.failed(attempt)
        return self.confirmed_floor if failed else attempt.confirmed

    @cached_property
    def ranking(self) -> Ranking:
        return self._rankings[self.score]

    @property
    def expected(self) -> Floats:
        """Return the expected best of N teams (U_N), at index N - 1."""
        return self.ranking.expected

    @property
    def mean(self) -> float:
        return float(self.expected[0])

    @cached_property
    def sd(self) -> float | None:
        # Subtracting one of the scores makes equal scores give exactly 0.
        values = self.ranking.values
        return float(np.std(values - values[0], ddof=1)) if self.size > 1 else None

    @property
    def slope(self) -> float:
        """Return the value that a team is expected to gain per deviation of its search score."""
        return self.ranking.correlation * self.sd if self.sd else 0.0

    @cached_property
    def misfit(self) -> str | None:
        if self.size < normal.FEWEST_TO_CHECK:
            return None
        of_search = normal.misfit(self.ranking.search, self.failures)
        return of_search or normal.confirmed_misfit(self.ranking.values)

    @property
    def trusts_normal(self) -> bool:
        """Return whether to extrapolate by the normal model, and not stay at the pool's best.

        Any failure rules the model out, as failures widen σ and so would be rewarded.
        """
        return not (self.misfit or self.at_floor)

    def modelled(self, n: int) -> float:
        return self.mean + self.slope * normal.expected_maximum(n)

    def expected_in(self, score: Score, n: int) -> float | None:
        """Return that score for the best of n by search, as shown, or None if a team lacks it."""
        if not 1 <= n <= self.size or score not in self._rankings:
            return None
        return self.shown(float(self._rankings[score].expected[n - 1]))

    def shown(self, value: float) -> float:
        """Return the value in the problem's own direction, and never as -0."""
        return self.sign * value + 0.0

    def cost(self, axis: Axis) -> float | None:
        """Return what one team spends, or None if that is unknown or zero."""
        spend = self.spend.get(axis, 0.0)
        return spend if spend >= _LEAST_SPEND else None

    def bought(self, budget: float, axis: Axis) -> int:
        cost = self.cost(axis)
        return math.floor(budget / cost + 1e-9) if cost else 0

    def medians(self, n: Ranks) -> list[tuple[float, float | None, float | None]]:
        """Return the median best of each n and its interval's low and high ends, as shown."""
        median, *ends = (each.tolist() for each in self.ranking.medians(n))
        low, high = ([None if math.isinf(v) else self.shown(v) for v in end] for end in ends)
        ordered = (low, high) if self.sign > 0 else (high, low)
        return list(zip(map(self.shown, median), *ordered, strict=True))

    @cached_property
    def _rankings(self) -> dict[Score, Ranking]:
        search = [self.floor if a.score is None else a.score for a in self.counted]
        again = list(map(self.confirmed_of, self.counted))
        signed = self.sign * np.array(search, dtype=float)
        found = {Score.SEARCH: Ranking.of(signed)}
        if self.labelled and None not in again:
            found[Score.CONFIRMED] = Ranking.of(signed, self.sign * np.array(again, dtype=float))
        return found


@dataclass(frozen=True, eq=False)
class Allocation:
    """An allocation is a budget spent on `n` teams of one arm."""

    sample: Sample
    n: int
    spend: float
    value: float  # the expected best, where higher is better

    @property
    def extrapolated(self) -> bool:
        return self.n > self.sample.size

    def split(self) -> Split:
        pool, modelled = self.sample.pool, self.sample.shown(self.sample.modelled(self.n))
        median, low, high = (
            (None, None, None) if self.extrapolated else self.sample.medians(np.array([self.n]))[0]
        )
        return Split(
            arm=pool.name,
            driver=pool.driver,
            team_size=pool.team_size,
            colour=pool.colour,
            teams=self.n,
            agents=self.n * pool.team_size,
            spend=self.spend,
            expected_best=self.sample.shown(self.value),
            extrapolated=self.extrapolated,
            normal_model=modelled if self.sample.size > 1 else None,
            search_best=self.sample.expected_in(Score.SEARCH, self.n),
            confirmed_best=self.sample.expected_in(Score.CONFIRMED, self.n),
            median_best=median,
            median_low=low,
            median_high=high,
        )


def samples_of(comparison: Comparison, asked: Score | None = None) -> list[Sample]:
    """Return a sample for each pool. Raise InputError for numbers that can't be used."""
    for pool in comparison.pools:
        _check(pool, comparison)
    score = comparison.score(asked)
    yardstick = Yardstick.of(comparison.attempts, comparison.floor, comparison.direction)
    sample = partial(
        Sample,
        sign=comparison.direction.sign,
        floor=comparison.floor,
        confirmed_floor=_confirmed_floor(comparison, yardstick),
        score=score,
        labelled=comparison.has_two_scores,
        yardstick=yardstick,
    )
    counted = ((pool, _counted(pool, score)) for pool in comparison.pools)
    return [
        sample(pool, counted=own, spend=_mean_spend(own, pool.team_size)) for pool, own in counted
    ]


def _confirmed_floor(comparison: Comparison, yardstick: Yardstick) -> float | None:
    """Return the floor, or the worst confirmed score if the floor would reward failing."""
    floor, sign = comparison.floor, comparison.direction.sign
    passed = [
        (sign * each.score, sign * each.confirmed)
        for each in comparison.attempts
        if each.score is not None and each.confirmed is not None and not yardstick.failed(each)
    ]
    if floor is None or len(passed) < _FEWEST_TO_MOVE_THE_FLOOR:
        return floor
    search, confirmed = zip(*passed, strict=True)
    harder = statistics.median_high(confirmed) < sign * floor < min(search)
    return sign * min(confirmed) if harder else floor


def _check(pool: Pool, comparison: Comparison) -> None:
    def refuse(message: str) -> InputError:
        return InputError(f"“{pool.name}” on “{comparison.name}” {message}")

    if comparison.floor is None and any(attempt.score is None for attempt in pool.attempts):
        raise refuse("has a team with no score. Give a floor for it to count as.")
    numbers = (n for a in pool.attempts for n in (a.score, a.confirmed, a.confirmed_sd))
    if not all(abs(number or 0) <= LARGEST_SCORE for number in (*numbers, comparison.floor)):
        raise refuse(f"has a score or floor that is not within ±{LARGEST_SCORE:g}. Rescale them.")
    if not all(0 <= spend <= LARGEST_BUDGET for a in pool.attempts for spend in a.spent.values()):
        raise refuse(f"has a cost that is not from 0 to {LARGEST_BUDGET:g}. Correct it.")


def _counted(pool: Pool, score: Score) -> Sequence[Attempt]:
    """Return the attempts that count. If none was confirmed, failures alone must not count."""
    if score is Score.SEARCH:
        return pool.attempts
    counted = [a for a in pool.attempts if a.score is None or a.confirmed is not None]
    whole = len(counted) == len(pool.attempts)
    return counted if whole or any(a.score is not None for a in counted) else []


def _mean_spend(attempts: Sequence[Attempt], team_size: int) -> dict[Axis, float]:
    if not attempts:
        return {}
    known = (axis for axis in Axis if all(axis in attempt.spent for attempt in attempts))
    means = {axis: float(np.mean([attempt.spent[axis] for attempt in attempts])) for axis in known}
    return {Axis.AGENTS: float(team_size)} | means


def check_score(asked: Score | None, comparisons: Sequence[Comparison]) -> None:
    """Raise InputError if the confirmed score is asked for, and no problem has one."""
    if asked is not Score.CONFIRMED or any(each.score(asked) is asked for each in comparisons):
        return
    cut = any(attempt.superseded for each in comparisons for attempt in each.attempts)
    cause = SUPERSEDED if cut else "no team has a confirmed score"
    raise InputError(f"can't be confirmed, as {cause}. Use search instead.", field="score")


def check_budget(budget: float | None, axis: Axis, samples: Sequence[Sample]) -> None:
    """Raise InputError unless the budget and its axis can be used on some of the samples."""
    if budget is not None and not 0 < budget <= LARGEST_BUDGET:
        raise InputError(f"must be more than 0 and at most {LARGEST_BUDGET:g}", field="budget")
    if any(s.size for s in samples) and not any(s.cost(axis) for s in samples):
        unit = axis.replace("_", "-")
        message = f"no arm has a known spend in {unit} above 0. Count the budget in agents instead."
        raise InputError(message, field="axis")


def common_budget(samples: Sequence[Sample], axis: Axis) -> float | None:
    """Return the largest budget that all pools reach in whole teams.

    It is never less than the cost of the dearest team.
    """
    costs = [(cost, s.size) for s in samples if (cost := s.cost(axis))]
    if not costs:
        return None
    reach = min(cost * size for cost, size in costs)
    step = max(cost for cost, _ in costs)
    if axis is Axis.AGENTS and (even := math.lcm(*(int(cost) for cost, _ in costs))) <= reach:
        step = even
    return float(step * max(1, math.floor(reach / step + 1e-9)))


def allocations(samples: Sequence[Sample], budget: float, axis: Axis) -> list[Allocation]:
    """Return what the budget buys of each arm that can be judged at it, in order of team size."""
    found = []
    for sample in sorted(samples, key=lambda s: s.pool.team_size):
        n = sample.bought(budget, axis)
        if 1 <= n <= sample.size:
            value = float(sample.expected[n - 1])
        elif n and sample.sd is not None and not sample.trusts_normal:
            value = float(sample.expected[-1])
        elif n and sample.sd is not None:
            value = sample.modelled(n)
        else:
            continue
        found.append(Allocation(sample, n, n * sample.spend[axis], value))
    return found


def solos_of(driver: str, samples: Sequence[Sample]) -> list[Sample]:
    """Return the pools of solos with that harness and model. Lift is over the first."""
    alike = [s for s in samples if s.solo and s.size and s.pool.driver == driver]
    return sorted(alike, key=lambda s: -s.size)


def tied(a: float, b: float) -> bool:
    """Return whether two estimates differ by no more than rounding."""
    return math.isclose(a, b, rel_tol=1e-14)
