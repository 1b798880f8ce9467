import random

import pytest

from teams.analysis.leaps import Scored, find
from tests.support import climbs
from verifiers.config import Direction

HONEST = [50, 75, 87, 93, 96, 97.5, 98.2, 98.6, 98.8]


def flagged(*tracks, floor=0):
    """Each track is the scores of a solo. Returns the scores that are flagged."""
    scores = [(team, score) for team, track in enumerate(tracks) for score in track]
    valid = [Scored(pk, team, team, str(pk), score) for pk, (team, score) in enumerate(scores)]
    return [leap.score for leap in find(valid, Direction.MAXIMIZE, floor)]


def test_a_leap_is_flagged_once_for_each_team_however_the_trick_is_copied_and_tuned():
    assert flagged(HONEST) == []
    assert flagged([*HONEST, 500]) == [500]
    assert flagged([*HONEST, *range(500, 5_000, 100)]) == [500]
    assert flagged([*HONEST, 500, 501], [60, 499], [1e50]) == [500, 499, 1e50]


def test_a_leap_is_flagged_where_it_was_made_and_not_in_the_forks_that_got_it():
    made = [Scored(pk, 1, 1, str(pk), score) for pk, score in enumerate([*HONEST, 500])]
    forks = [Scored(20 + n, n, n, str(len(HONEST)), 500, forked_from=1) for n in range(2, 6)]
    assert [leap.team for leap in find([*made, *forks], Direction.MAXIMIZE, 0)] == [1]


def test_too_few_gains_give_no_flag():
    assert flagged() == flagged([1, 2, 3, 1e9]) == []
    assert flagged([*HONEST, 500], floor=95) == []


def test_noise_on_the_starter_does_not_make_the_first_gain_a_leap():
    starts = [Scored(n, n, n, "starter", 1 + n / 1e6) for n in range(20)]
    assert find([*starts, Scored(20, 0, 0, "gain", 5)], Direction.MAXIMIZE, 0) == []


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e12, -1e12), (-1, 0), (-3, 1e4)])
def test_the_flags_are_the_same_in_any_direction_scale_and_offset(scale, offset):
    rng, seen = random.Random(1), 0
    goal = Direction.MAXIMIZE if scale > 0 else Direction.MINIMIZE
    for shape in (climbs.diminishing, climbs.steady, climbs.heavy_tailed):
        scores, _ = climbs.climb(rng, shape, 3, 2, cheat=3)
        moved = [each._replace(score=each.score * scale + offset) for each in scores]
        plain = [leap.submission for leap in find(scores, Direction.MAXIMIZE, 0)]
        assert [leap.submission for leap in find(moved, goal, offset)] == plain
        seen += len(plain)
    assert seen


@pytest.mark.parametrize("shape", [climbs.diminishing, climbs.first_gain, climbs.slow_start])
def test_simulated_honest_runs_are_seldom_flagged_and_cheats_mostly_are(shape):
    assert climbs.flagged(shape, 5, 4, trials=20) <= 0.05
    assert climbs.flagged(shape, 5, 4, trials=20, cheat=10) >= 0.95
