import numpy as np
import pytest

from teams.analysis.gaps import Yardstick
from teams.analysis.pools import Attempt
from tests.support.pools import false_gaps
from verifiers.config import Direction


def measure(pairs, *, sign=1, floor=0, **repeats):
    teams = [Attempt(sign * score, confirmed=sign * again, **repeats) for score, again in pairs]
    goal = Direction.MAXIMIZE if sign > 0 else Direction.MINIMIZE
    return teams, Yardstick.of(teams, sign * floor, goal)


def gaps(pairs, **terms):
    teams, yardstick = measure(pairs, **terms)
    return [yardstick.has_gap(team) for team in teams]


def winner(pairs, **terms):
    teams, yardstick = measure(pairs, **terms)
    return yardstick.winner(teams)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        ([(0.9945, 0.9758)], [True]),
        ([(0.9945, 0.9758), (0.9941, 0.9761), (0.9950, 0.9755)], [True] * 3),
        ([(0.9945, 0.9758), (0.991, 0.992), (0.990, 0.989), (0.5, 0.5)], [True, *[False] * 3]),
        ([(0.9945, 0.9758), *((s, s) for s in (0.99, 0.95, 0.9, 0.88))], [True, *[False] * 4]),
        ([(1000.9945, 1000.9758), (1000.991, 1000.992), (1000.99, 1000.99)], [True, False, False]),
        ([(1, 0.36), (1, 0.5), (1, 0.6), (0.96, 0.96)], [True, True, True, False]),
        ([(100, 97), (70, 67), (40, 38), (10, 9.5)], [False] * 4),  # small beside the spread
        ([*[(88.5, 89.9)] * 6, (68.5, 66.35), (100, 48.75)], [*[False] * 7, True]),
        ([(90, 60), (80, 0), (1, 0)], [True] * 3),  # two failed in confirmation
        ([(0.3, 0.3), (0.1 + 0.2, 0.3), (0.3, 0.3)], [False] * 3),
    ],
)
def test_a_gap_is_a_fall_beyond_the_noise_and_the_spread_between_teams(pairs, expected, sign):
    assert gaps(pairs, sign=sign) == expected


def test_repeated_confirmations_measure_the_noise():
    pairs = [(52, 47), (51, 46), (50, 45)]
    assert gaps(pairs, confirmations=5, confirmed_sd=0.1) == [True] * 3
    assert gaps(pairs, confirmations=5, confirmed_sd=4) == [False] * 3


@pytest.mark.parametrize(("teams", "repeats", "most"), [(10, 3, 0.08), (10, 1, 0.15), (4, 1, 0.15)])
def test_noise_alone_seldom_gives_any_team_a_gap(teams, repeats, most):
    assert false_gaps(teams, repeats, trials=300) < most


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        ([(1, 0.36), (0.96, 0.989)], 1),
        ([(100, 36), (80, 90)], 1),
        ([(1, 0.36), (1, 0.5), (1, 0.6), (0.96, 0.95)], 3),
        ([(1, 0.36), (0.9, 0.5), (0.7, 0.69)], 2),
        ([(1, 0.36), (0.9, 0.85), (0.8, 0.45), (0.7, 0.5), (0.6, 0.2)], 1),
        ([(1, 0.7), (0.93, 0.93), (0.6, 0.6), (0.3, 0.3), (0.2, 0.2)], 1),
        ([(90, 0), (80, 0), (10, 10)], 2),
        ([(90, 0), (10, -5)], 1),  # it works, however poorly
        ([(1, 0.97), (0.99, 0.971), (0.98, 0.969)], 0),
        ([(1, 0.97), (0.99, 0.971)], 0),  # no better beyond noise
        ([(0.97, 0.97), (0.96, 0.99)], 0),  # not refuted
        ([(1, 0.36)], 0),
        ([(1, 0.36), (0.9, 0.2)], 0),
        # The best by search of those that are as good as any, so the test set chooses little.
        ([(1, 0.36), (0.97, 0.9890), (0.96, 0.9891), (0.95, 0.985), (0.94, 0.97)], 1),
    ],
)
def test_a_refuted_winner_gives_way_to_a_team_that_confirms_clearly_better(pairs, expected, sign):
    assert winner(pairs, sign=sign) == expected


def test_a_lucky_winner_among_equals_usually_stays():
    random = np.random.default_rng(1)
    replaced = 0
    for _ in range(200):
        search = np.sort(random.normal(50, 5, (10, 20)).max(axis=1))[::-1]
        pairs = zip(search.tolist(), random.normal(50, 5 / 5**0.5, 10).tolist(), strict=True)
        replaced += winner(list(pairs), confirmations=5, confirmed_sd=5) != 0
    assert replaced <= 16  # 5% and two standard errors
