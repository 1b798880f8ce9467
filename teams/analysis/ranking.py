"""A ranking orders a pool by the score that chooses a team, and keeps the score that values it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from teams.analysis import best_of
from teams.analysis.best_of import Floats, Ranks

_CELLS_AT_ONCE = 1_000_000
_SPARE_TEAMS = 0.4  # with none, a 90% interval held only 86% of the time in small pools


@dataclass(frozen=True, eq=False)
class Ranking:
    """Teams go from the worst search score to the best. In both arrays, higher is better."""

    search: Floats
    values: Floats  # their confirmed scores, or else `search` again

    @classmethod
    def of(cls, search: Floats, values: Floats | None = None) -> Self:
        values = search if values is None else values
        order = np.lexsort((values, search))
        return cls(search[order], values[order])

    def __len__(self) -> int:
        return len(self.search)

    @cached_property
    def one_score(self) -> bool:
        """Return whether the score that chooses is also the one that values."""
        return np.array_equal(self.search, self.values)

    def shared(self, each: Floats) -> Floats:
        """Average the last axis over teams that tie on search, as any of them may win."""
        _, starts, counts = self._ties
        if self.one_score or len(starts) == len(self):
            return each
        return np.repeat(np.add.reduceat(each, starts, axis=-1) / counts, counts, axis=-1)

    @cached_property
    def expected(self) -> Floats:
        """Return the expected value of the best of N by search, at index N - 1."""
        return best_of.expected_best(self.shared(self.values))

    @cached_property
    def correlation(self) -> float:
        """Return the correlation of the two scores, or 0 if they differ and one never varies."""
        if self.one_score:
            return 1.0
        if not (np.ptp(self.search) and np.ptp(self.values)):
            return 0.0
        scaled = [(each - each[0]) / np.ptp(each) for each in (self.search, self.values)]
        return float(np.corrcoef(*scaled)[0, 1])

    def medians(self, n: Ranks) -> tuple[Floats, Floats, Floats]:
        """Return the median best of each n, and its 90% interval. An infinite end is open."""
        if self.one_score:
            by_rank = np.concatenate([[-np.inf], self.values, [np.inf]])
            low, high = best_of.median_ranks(len(self), n)
            return best_of.median_best(self.values, n), by_rank[low], by_rank[high]
        # Each n takes a pass over the pool, so past 100 it keeps two digits.
        unit = 10 ** np.maximum(np.log10(n).astype(np.int64) - 1, 0)
        distinct, places = np.unique((n + unit // 2) // unit * unit, return_inverse=True)
        batches = np.array_split(distinct, 1 + len(distinct) * len(self) // _CELLS_AT_ONCE)
        median, lower, upper = np.hstack([self._weighted_medians(b) for b in batches])[:, places]
        return median, lower, upper

    def _weighted_medians(self, n: Ranks) -> Floats:
        """Compute `medians` with each team weighted by its chance of winning by search.

        Each end of the interval leaves out the weight that the shorter tail of the one-score
        interval does, less part of the best team's. So it holds whether a high search score is a
        good sign or not.
        """
        size, order = len(self), self._by_value
        weights = self.shared(np.diff(np.linspace(0, 1, size + 1) ** n[:, None]))[:, order]
        low, high = best_of.median_ranks(size, n)
        tail = np.minimum((low / size) ** n, 1 - ((high - 1) / size) ** n)
        tail = np.maximum(tail - _SPARE_TEAMS * (n > 1) * (1 - (1 - 1 / size) ** n), 0)

        def ends(share: Floats) -> tuple[Floats, Floats]:
            enough = share[:, None] * (1 - 1e-9)
            from_below = np.sum(weights.cumsum(axis=1) < enough, axis=1)
            from_above = np.sum(weights[:, ::-1].cumsum(axis=1) < enough, axis=1)
            return self.values[order[from_below]], self.values[order[-1 - from_above]]

        lower, upper = ends(tail)
        median = np.mean(ends(np.full(len(n), 0.5)), axis=0)
        return np.array([median, np.where(tail, lower, -np.inf), np.where(tail, upper, np.inf)])

    @cached_property
    def _ties(self) -> tuple[Floats, Ranks, Ranks]:
        return np.unique(self.search, return_index=True, return_counts=True)

    @cached_property
    def _by_value(self) -> Ranks:
        return np.argsort(self.values, kind="stable")
