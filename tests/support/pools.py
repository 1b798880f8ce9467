"""This module simulates agents' scores from several distributions, to test the statistics."""

import numpy as np
from scipy.special import ndtri

from teams.analysis import intervals
from teams.analysis.apart import Apart
from teams.analysis.gaps import Yardstick
from teams.analysis.intervals import Estimate
from teams.analysis.pools import Attempt, Comparison, Pool
from teams.analysis.rank_tests import LEVEL, lift_test, mixed_lift_test
from teams.analysis.ranking import Ranking
from teams.analysis.report import build
from verifiers.config import Direction

# Each maps a quantile to its score.
SHAPES = {
    "normal": ndtri,
    "skewed": lambda share: np.exp(1.5 * ndtri(share)),
    "many failures": lambda share: np.where(share < 0.7, 0, 50 + 10 * ndtri(share)),
}
# Each maps the quantile of a search score to a confirmed score.
RELATIONS = {
    "noisy": lambda share, random: ndtri(share) + random.normal(size=len(share)),
    "unrelated": lambda share, random: random.normal(size=len(share)),
    "the best overfit": lambda share, random: (
        np.where(share < 0.9, 1, -1) * ndtri(share) + random.normal(0, 0.3, len(share))
    ),
    "a third fail": lambda share, random: np.where(random.random(len(share)) < 1 / 3, 0, share),
}


def draw(random, shape, teams, team_size=1, gain=0.0):
    """Draw teams that are the best of their members by search, and add `gain` to their value."""
    shares = np.sort(random.random((teams, team_size)).max(axis=1))
    if shape in SHAPES:
        return Ranking.of(SHAPES[shape](shares) + gain)
    return Ranking.of(ndtri(shares), RELATIONS[shape](shares, random) + gain)


def says_teams_help(shape, solos, teams, team_size, *, trials, gain=0.0):
    """Return the share of simulated experiments in which the lift test says that teams help."""
    random = np.random.default_rng(1)
    p_values = [
        lift_test(
            draw(random, shape, teams, team_size, gain), draw(random, shape, solos), team_size
        ).p_value
        for _ in range(trials)
    ]
    return np.mean(np.array(p_values) <= LEVEL)


def says_mixed_teams_help(shape, teams, strong, weak, *, trials, gain=0.0):
    """Do as `says_teams_help`, for teams of one strong and three weak agents, and solos of each.

    A strong agent is as good as the best of five weak ones.
    """
    random = np.random.default_rng(5)

    def p_value():
        apart = Apart.of([(draw(random, shape, strong, 5), 1), (draw(random, shape, weak), 3)])
        return mixed_lift_test(draw(random, shape, teams, 5 + 3, gain), apart).p_value

    return np.mean([p_value() <= LEVEL for _ in range(trials)])


def coverage(shape, size, n, *, trials):
    """Return the share of simulated pools whose interval holds the true median best of n."""
    random = np.random.default_rng(2)
    if shape in SHAPES:
        truth = SHAPES[shape](0.5 ** (1 / n))
    else:
        truth = np.median(draw(random, shape, 200_000, n).values)
    medians = (draw(random, shape, size).medians(np.array([n])) for _ in range(trials))
    return np.mean([low <= truth <= high for _, [low], [high] in medians])


def says_clear(shape, *, trials, agents=40, sizes=(1, 2, 10)):
    """Return the share of reports that name a clear leader, where talking does nothing.

    Larger teams overfit more, which raises their search scores alone. Each agent is lost with a
    chance of 2%, at a random time, and a team is lost with its last member.
    """
    random = np.random.default_rng(3)

    def pool(size):
        lost = random.random((agents // size, size)) < 0.02
        worked = np.where(lost, random.random(lost.shape), 1)
        shares = (random.random(lost.shape) ** (1 / worked)).max(axis=1)
        search, confirmed = ndtri(shares) + np.log(size), RELATIONS[shape](shares, random)
        attempts = [
            Attempt(score, confirmed=again, lost_members=int(members))
            for score, again, members in zip(search, confirmed, lost.sum(axis=1), strict=True)
            if members < size
        ]
        return Pool(f"k{size}", size, attempts, lost=len(lost) - len(attempts))

    studies = (Comparison("p", Direction.MAXIMIZE, -9, [*map(pool, sizes)]) for _ in range(trials))
    return np.mean([build([study]).answer.certainty == "clear" for study in studies])


def false_gaps(teams, repeats, *, trials):
    """Return the share of runs with any gap, where teams are equal and scores vary by 2%."""
    random = np.random.default_rng(4)

    def has_one():
        attempts = [
            Attempt(
                search,
                confirmed=np.mean(again),
                confirmations=repeats,
                confirmed_sd=np.std(again, ddof=1) if repeats > 1 else None,
            )
            for search, *again in random.normal(50, 1, (teams, 1 + repeats))
        ]
        return any(map(Yardstick.of(attempts, 0, Direction.MAXIMIZE).has_gap, attempts))

    return np.mean([has_one() for _ in range(trials)])


def _best_of(random, shape, n):
    """Return the true expected best of n agents, where a fraction is the chance of one more."""
    fewer, more = (draw(random, shape, 100_000, int(k)).values.mean() for k in (n, np.ceil(n)))
    return fewer + n % 1 * (more - fewer)


def difference_coverage(shape, repeats, worth, pool, n, *, trials):
    """Return the share of experiments whose interval holds a schedule's true lead.

    A repeat is as good as the best of `worth` solos, and spends as much as n of the pool do.
    """
    random = np.random.default_rng(6)
    truth = _best_of(random, shape, worth) - _best_of(random, shape, n)
    found = (
        intervals.of_difference(
            Estimate.of_repeats(draw(random, shape, repeats, worth).values),
            Estimate.of_best(draw(random, shape, pool), n),
        )
        for _ in range(trials)
    )
    return np.mean([low <= truth <= high for low, high in found])
