"""These are the statistics by which the benchmark of schedules values one."""

import math
from itertools import combinations

import numpy as np
import pytest

from benchmarks.schedules import worth
from benchmarks.schedules.worth import Split


def climbs(teams, steps, noise=0.0):
    """Make a pool that gains 1 for each doubling of its steps."""
    offsets = np.random.default_rng(1).normal(0, noise, (teams, 1))
    return np.log2(np.arange(1, steps + 1)) + offsets


def test_splits_cover_every_size_count_and_stop_that_is_affordable():
    random = np.random.default_rng(0)
    pools = {size: random.random((5, 4)).cumsum(axis=1) for size in (1, 3)}
    expected = {
        (size, teams, steps): np.mean([max(c) for c in combinations(pool[:, steps - 1], teams)])
        for size, pool in pools.items()
        for teams in range(1, 6)
        for steps in range(1, 5)
        if size * teams * steps <= 10
    }
    found = {(s.team_size, s.teams, s.steps): s.expected_best for s in worth.splits(pools, 10)}
    assert found == pytest.approx(expected)


def test_a_score_between_two_team_sizes_is_not_credited_with_the_larger():
    small, poor, large = Split(4, 1, 8, 10.0), Split(1, 6, 8, 10.1), Split(8, 1, 8, 12.0)
    corners = worth.frontier([large, Split(1, 5, 8, 9.0), poor, small])
    assert corners == [small, large]
    assert worth.steps_to_reach(11, corners) == pytest.approx(32 * math.sqrt(2))
    assert worth.steps_to_reach(12.1, corners) == math.inf


def test_a_schedule_is_worth_the_steps_that_the_fixed_split_needs():
    results = {"half": np.full(5, 2.0), "more": np.full(5, math.log2(12)), "far": np.full(5, 4.1)}
    found = worth.worths(results, {1: climbs(5, 40)}, budget=8, draws=10)
    assert [each.times for each in found.values()] == pytest.approx([0.5, 1.5, math.inf])
    assert [each.verdict for each in found.values()] == ["lost", "won", "won"]


def test_only_the_splits_that_are_allowed_are_rivals():
    results, pools = {"fork": np.full(5, 3.5)}, {1: climbs(5, 16)}
    found = worth.worths(results, pools, 8, among=lambda split: split.steps <= 8, draws=1)
    assert found["fork"].times == math.inf


@pytest.mark.parametrize(
    ("bests", "pool"),
    [
        ([2.2, 2.7, 3.2, 3.7, 4.2], climbs(5, 16)),
        ([3.2] * 5, climbs(5, 16, noise=0.6)),
        ([3.9] * 4, climbs(5, 16)),
        ([3.9] * 5, climbs(4, 16)),
    ],
    ids=["noisy repeats", "a noisy pool", "few repeats", "a small pool"],
)
def test_no_win_is_claimed_from_noise_or_from_too_little(bests, pool):
    found = worth.worths({"fork": np.array(bests)}, {1: pool}, budget=8, draws=100)["fork"]
    assert found.verdict == "too few repeats to tell"
