import math
import random

import numpy as np
import pytest

from teams.analysis import schedules
from teams.analysis.schedules import NO_SCORE, Curve


@pytest.mark.parametrize(
    ("teams", "keep", "kept"),
    [(12, 0.5, 6), (5, 0.5, 3), (30, 0.1, 3), (100, 0.07, 7), (3, 1e-12, 1)],
)
def test_the_kept_share_is_rounded_up_as_on_paper(teams, keep, kept):
    assert schedules.kept(teams, keep) == kept


def test_a_mark_in_steps_is_the_last_whole_step_as_on_paper():
    shares = (0.29, 0.57, 0.255)
    assert [schedules.position(share, 100, in_steps=True) for share in shares] == [29, 57, 25]


def test_a_curve_counts_a_hand_in_at_the_mark_and_dates_a_score_by_its_first():
    curve = Curve.of([(4, 7), (1, 2), (2, 5), (3, 5), (2, 3)])
    assert [curve.best_by(mark) for mark in (0, 2, 3, 4)] == [
        (NO_SCORE, math.inf),
        (5, 2),
        (5, 2),
        (7, 4),
    ]
    assert [schedules.patience_ends(curve, now, 10) for now in (0, 3, 9)] == [10, 12, 14]


@pytest.mark.parametrize("seed", range(5))
def test_a_batch_is_cut_as_a_plain_sort_would_cut_each_run(seed):
    rng = random.Random(seed)
    scores = np.array([[rng.choice([NO_SCORE, -1, 0, 2]) for _ in range(9)] for _ in range(20)])
    positions = np.array([[rng.randint(1, 3) for _ in range(9)] for _ in range(20)])
    for run, (kept, retired) in enumerate(zip(*schedules.cut(scores, positions, 0.4), strict=True)):
        order = sorted(zip(-scores[run], positions[run], range(9), strict=True))
        assert len(kept) == 4
        assert [*kept, *retired] == [team for *_, team in order]


def test_kept_teams_with_a_score_take_turns_as_parents():
    assert schedules.parents([9, 7, NO_SCORE], 5) == [0, 1, 0, 1, 0]
    assert schedules.parents([NO_SCORE], 2) == [None, None]


def test_a_halving_plan_pays_for_each_team_until_its_last_mark():
    assert schedules.halving_cost(20, [0.25, 0.5], 0.5) == 10
