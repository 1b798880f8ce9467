"""The best of many plans on one pilot is flattered, so the choice is judged on other teams."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from teams.analysis.backtest.candidates import Candidate
from teams.analysis.backtest.replay import Recording, Replay, shuffles
from teams.analysis.backtest.result import HeldOut
from teams.analysis.best_of import Floats

SPLITS = 100  # each cut of the pilot into halves gives two, as the halves swap their roles
LEVEL = 0.8


class Trial:
    """A trial replays every plan on many halves of the pilot.

    Plans of both kinds draw with replacement. One with more teams than a half has would only find
    that half's best again and again, so then every plan is run at half its cost.
    """

    def __init__(self, plans: Sequence[Candidate], recordings: Mapping[int, Recording]) -> None:
        random = np.random.default_rng(1)
        replays = {size: _halves(recording, random) for size, recording in recordings.items()}
        outgrown = any(plan.teams > replays[plan.team_size].size for plan in plans)
        self.scale = 0.5 if outgrown and all(p.within(p.cost / 2).teams for p in plans) else 1
        self.bests = {p: _at_cost(p, self.scale * p.cost, replays[p.team_size]) for p in plans}

    def best_stop(self, team_size: int) -> Candidate:
        """Return the size's best fixed plan over the halves.

        On the whole pilot, a plan that takes nearly all its teams is ruled by the best one or two.
        """
        fixed = [plan for plan in self.bests if plan.team_size == team_size and not plan.schedule]
        return max(fixed, key=lambda plan: self.bests[plan].mean())

    def held_out(self, budget: float, schedules: Sequence[Candidate]) -> HeldOut:
        """Choose one of the schedules and a fixed plan on each half, and compare them on the other.

        A mean of half the teams varies between splits as much as that of all varies between
        pilots, which is why the spread over the splits stands for the noise.
        """
        fixed = [plan for plan in self.bests if not plan.schedule]
        gains = self._chosen(schedules) - self._chosen(fixed)
        low, high = np.quantile(gains, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
        return HeldOut(
            gain=gains.mean(),
            low=low,
            high=high,
            level=LEVEL,
            budget=self.scale * budget,
            splits=SPLITS,
            wins=int(np.sum(gains > 0)),
            schedules=len(schedules),
        )

    def _chosen(self, plans: Sequence[Candidate]) -> Floats:
        """Return what each half's best of these plans gives on the other half."""
        bests = np.array([self.bests[plan] for plan in plans])
        return np.asarray(bests[bests.argmax(0), np.roll(np.arange(SPLITS), SPLITS // 2)])


def _halves(recording: Recording, random: np.random.Generator) -> Replay:
    """Make groups of the first halves of the cuts, and then of their second halves."""
    orders = shuffles(len(recording), SPLITS // 2, random)
    half = max(len(recording) // 2, 1)  # a size's only team stands on both sides
    return Replay(recording, np.concatenate([orders[:, :half], orders[:, -half:]]), redraw=True)


def _at_cost(plan: Candidate, cost: float, replay: Replay) -> Floats:
    """Interpolate between whole numbers of teams, so that rounding favours no plan."""
    below = plan.within(cost)
    above = replace(plan, teams=below.teams + 1)
    best = replay.expected_best(below)
    if share := (cost - below.cost) / (above.cost - below.cost):
        best += share * (replay.expected_best(above) - best)
    return best
