"""This module finds a plan's expected best on recorded teams. Higher scores are better here."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from teams.analysis.backtest.candidates import Candidate
from teams.analysis.backtest.result import Halving
from teams.analysis.best_of import Floats, all_among_lowest
from teams.analysis.schedules import NO_SCORE, Curve, cut, kept, position

Indices = NDArray[np.intp]

MOST_RUNS, FEWEST_RUNS = 64, 8  # of a schedule, in each group
DRAWS = 3_000  # of teams for those runs, so that large plans take no longer than small ones


class Recording:
    """A recording tells where each team of one size stood at any share of the limit."""

    def __init__(self, curves: Sequence[Curve], limit: float, in_steps: bool, floor: float) -> None:
        self.curves, self.limit, self.in_steps, self.floor = curves, limit, in_steps, floor
        self._standings: dict[float, Floats] = {}

    def __len__(self) -> int:
        return len(self.curves)

    def standings(self, share: float) -> Floats:
        """Return two rows: each team's best score by then, and the position of its hand-in."""
        if share not in self._standings:
            mark = position(share, self.limit, in_steps=self.in_steps) if share < 1 else self.limit
            self._standings[share] = np.array([c.best_by(mark) for c in self.curves], float).T
        return self._standings[share]

    def scored(self, share: float) -> int:
        return int(np.sum(self.standings(share)[0] > NO_SCORE))

    def values(self, share: float) -> Floats:
        """Return what each team counts as if it ends there."""
        scores = self.standings(share)[0]
        return np.where(scores > NO_SCORE, scores, self.floor)


class Replay:
    """A replay runs plans within each of many groups of recorded teams, a row of `groups` each.

    A run draws its teams from one group. With `redraw`, it may draw a team again, and so can be
    larger than the group. Without, a plan that is larger runs with the whole group.
    """

    def __init__(self, recording: Recording, groups: Indices, *, redraw: bool) -> None:
        self.recording, self.groups, self.redraw = recording, groups, redraw
        self.size = groups.shape[1]
        self._rankings: dict[float, tuple[Indices, NDArray[np.int32]]] = {}

    def expected_best(self, plan: Candidate) -> Floats:
        """Return it for each group. It is exact for a fixed plan.

        For a schedule it is that of its teams if none were retired, less what retiring them loses
        in sampled runs. So only that loss has any error of sampling.
        """
        teams = plan.teams if self.redraw else min(plan.teams, self.size)
        values = self.recording.values(plan.limit)[self.groups]
        ordered = np.sort(values)
        best = ordered[:, -1] - np.diff(ordered) @ self._all_among_lowest(teams)
        if plan.schedule:
            runs = self._runs(teams)
            best -= (values[:, runs].max(-1) - self.halved(runs, plan.schedule)).mean(-1)
        return np.asarray(best)

    def halved(self, runs: Indices, rule: Halving) -> Floats:
        """Return the best score of each run in each group. A run is a row of places in a group."""
        # Places are counted through all the groups, so that one flat lookup serves them all.
        at_work = runs + self.size * np.arange(len(self.groups))[:, None, None]
        best = np.full(at_work.shape[:2], NO_SCORE)
        for share in rule.at:
            order, ranks = self._ranking(share, rule.keep)
            ranked = order.take(np.sort(ranks.take(at_work)))
            at_work, retired = np.split(ranked, [kept(ranked.shape[-1], rule.keep)], axis=-1)
            best = np.maximum(best, self._best_of(retired, share))
        return np.asarray(np.maximum(best, self._best_of(at_work, 1.0)))

    def _best_of(self, places: Indices, share: float) -> Floats:
        values = self.recording.values(share)[self.groups]
        return np.asarray(values.take(places).max(-1, initial=NO_SCORE))

    def _ranking(self, share: float, keep: float) -> tuple[Indices, NDArray[np.int32]]:
        """Return the places in the order that `cut` puts each group in, and each place's rank.

        Any of a group's teams stand in that same order, so its runs need only sort their ranks.
        """
        if share not in self._rankings:
            scores, positions = self.recording.standings(share)[:, self.groups]
            within = np.concatenate(cut(scores, positions, keep), axis=-1)
            order = (within + self.size * np.arange(len(self.groups))[:, None]).ravel()
            self._rankings[share] = order, np.argsort(order).astype(np.int32)
        return self._rankings[share]

    def _all_among_lowest(self, teams: int) -> Floats:
        if self.redraw:
            return np.asarray((np.arange(1, self.size) / self.size) ** teams)
        return all_among_lowest(self.size, teams)[1:-1]

    def _runs(self, teams: int) -> Indices:
        """Draw the runs. Plans share their first draws, so that chance treats them alike."""
        count = min(max(DRAWS // teams, FEWEST_RUNS), MOST_RUNS)
        if self.redraw:
            return np.random.default_rng(0).integers(self.size, size=(teams, MOST_RUNS)).T[:count]
        return self._shuffles[:count, :teams]

    @cached_property
    def _shuffles(self) -> Indices:
        return shuffles(self.size, MOST_RUNS, np.random.default_rng(0))


def shuffles(size: int, count: int, random: np.random.Generator) -> Indices:
    """Return `count` rows, each with the numbers below `size` in a random order."""
    return random.permuted(np.tile(np.arange(size), (count, 1)), axis=1)
