"""This module finds what plans truly give, on fresh teams. It has a replay of its own."""

import math
from functools import cache, lru_cache

import numpy as np
from scipy.stats import spearmanr

from benchmarks.backtest.families import STEPS, Family
from teams.analysis.backtest.result import Halving, Plan
from teams.analysis.best_of import Floats, all_among_lowest
from teams.analysis.schedules import cut, position

TEAMS = 100_000
FEWEST_STEPS = 10
MULTIPLES = (0.1, 0.5, 0.8, 1, 1.3, 1.6, 2, 2.5, 3, 4, 6)  # of the budget, to interpolate between
RUNS = 10_000  # of a halving plan
COMPARED_RUNS = 2_000  # of each of two plans; a gap that so many could not show is noise


class Fresh:
    def __init__(self, family: Family, random: np.random.Generator) -> None:
        self.random = random
        self.best = family(random, TEAMS)
        gained = np.diff(self.best, prepend=0) > 0
        self.gained_at = np.maximum.accumulate(gained * np.arange(1, STEPS + 1), axis=1)
        self.ordered = np.sort(self.best.T.copy())
        # The best fixed plan is chosen on yet other teams, or it would be flattered too.
        self.others = np.sort(family(random, TEAMS).T.copy())
        self._halved = cache(self._halve)

    def value(self, plan: Plan) -> float:
        if plan.schedule:
            return self._halved(plan.teams, plan.schedule)
        return self.fixed(plan.teams, _step(plan.limit))

    def fixed(self, teams: int, steps: int) -> float:
        return float(self.ordered[steps - 1] @ _chances(teams))

    def best_fixed(self, budget: int) -> tuple[int, int]:
        """Return the teams and steps of the best fixed plan, of all that stop at a whole step."""
        plans = {budget * STEPS // steps: steps for steps in range(FEWEST_STEPS, STEPS + 1)}
        return max(plans.items(), key=lambda plan: self.others[plan[1] - 1] @ _chances(plan[0]))

    def noise(self, teams: int, steps: int) -> float:
        """Return the 95% margin of a gap between two plans that vary as this fixed one does."""
        variance = (self.ordered[steps - 1] - self.fixed(teams, steps)) ** 2 @ _chances(teams)
        return 1.96 * math.sqrt(2 * variance / COMPARED_RUNS)

    def worth(self, values: list[float], budget: int) -> Floats:
        """Return the budgets that the best fixed plan needs for them, as multiples of this one."""
        budgets = np.unique([math.ceil(budget * multiple) for multiple in MULTIPLES])
        reached = [self.fixed(*self.best_fixed(each)) for each in budgets]
        return np.asarray(np.exp(np.interp(values, reached, np.log(budgets / budget))))

    def correlation(self, share: float) -> float:
        return float(spearmanr(self.best[:, _step(share) - 1], self.best[:, -1]).statistic)

    def _halve(self, teams: int, rule: Halving) -> float:
        """Sample only what retiring teams loses, which varies less than the best score does."""
        at_work = self.random.integers(TEAMS, size=(RUNS, teams))
        unretired, best = self.best[at_work, -1].max(1), np.zeros(RUNS)
        for share in rule.at:
            column = _step(share) - 1
            scores = self.best[at_work, column]
            best = np.maximum(best, scores.max(1))
            going_on, _ = cut(scores, self.gained_at[at_work, column], rule.keep)
            at_work = np.take_along_axis(at_work, going_on, axis=1)
        best = np.maximum(best, self.best[at_work, -1].max(1))
        return self.fixed(teams, STEPS) - float(np.mean(unretired - best))


def _step(share: float) -> int:
    return int(position(share, STEPS, in_steps=True))


@lru_cache(maxsize=400)
def _chances(teams: int) -> Floats:
    """Return the chance of each fresh team, from the worst up, to be the best of so many."""
    return np.diff(all_among_lowest(TEAMS, teams))
