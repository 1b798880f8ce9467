"""The best of many plans on one pilot is flattered, so the choice is judged on other teams."""

from collections.abc import Mapping, Sequence

import numpy as np

from teams.analysis.backtest.candidates import Candidate
from teams.analysis.backtest.replay import Recording, Replay, shuffles
from teams.analysis.backtest.result import HeldOut

SPLITS = 100  # each cut of the pilot into halves gives two, as the halves swap their roles
LEVEL = 0.8


def judge(plans: Sequence[Candidate], recordings: Mapping[int, Recording]) -> HeldOut:
    """Choose a schedule and a fixed plan on one half of the teams, and compare them on the other.

    A half may have fewer teams than a plan, so plans of both kinds draw with replacement. A mean
    of half the teams varies between splits as much as that of all varies between pilots, which is
    why the spread over the splits stands for the noise.
    """
    random, replays = np.random.default_rng(1), {}
    for size, recording in recordings.items():
        orders, half = shuffles(len(recording), SPLITS // 2, random), len(recording) // 2
        halves = np.concatenate([orders[:, :half], orders[:, -half:]])
        replays[size] = Replay(recording, halves, redraw=True)
    choosing = np.array([replays[plan.team_size].expected_best(plan) for plan in plans])
    judging = np.roll(choosing, SPLITS // 2, axis=1)
    scheduled = np.array([plan.schedule is not None for plan in plans])
    schedule, fixed = (
        judging[kind][choosing[kind].argmax(0), np.arange(SPLITS)]
        for kind in (scheduled, ~scheduled)
    )
    gains = schedule - fixed
    low, high = np.quantile(gains, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    wins = int(np.sum(gains > 0))
    return HeldOut(gain=gains.mean(), low=low, high=high, level=LEVEL, splits=SPLITS, wins=wins)
