"""Whether one pool beats another by more than chance.

Both tests look at ranks alone. If a team is just the best of several rivals, ranks fall the same
way for every continuous distribution, so normal scores can stand in for the real ones. Where one
score chooses and another values, the ranks also depend on how the two are related. The p-value is
then the largest under several relations: from the same order to the opposite one, and a cliff past
which a better search score means a worse value.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from teams.analysis.best_of import Floats, all_among_lowest
from teams.analysis.ranking import Ranking

LEVEL = 0.05
SEED = 0

_SCORES_DRAWN = 1_000_000
_BEYOND_ANY_DRAW = 100


class _Relation(NamedTuple):
    correlation: float
    cliff: float = 1.0  # the share of the rival's winners whose search score is below it


_SAME = (_Relation(1),)
_UNKNOWN = (*_SAME, _Relation(0), _Relation(-1), _Relation(1, 0.25), _Relation(1, 0.5))


@dataclass(frozen=True)
class Evidence:
    chance: float  # of winning, with a tie as half
    p_value: float  # one-sided


def lift_test(teams: Ranking, solos: Ranking, team_size: int) -> Evidence:
    """Does a team beat the best of `team_size` solos? Needs at least that many solos."""
    shape = (len(teams), len(solos), team_size)
    nulls = [_lift_null(*shape, each) for each in _relations(teams, solos)]
    return _weigh(teams, solos, *_lift_weights(*shape), nulls)


def lead_test(leader: Ranking, n: int, rival: Ranking, rival_n: int) -> Evidence:
    """Does the best of n draws from the leader beat the best of `rival_n` from the rival?"""
    shape = (len(leader), n, len(rival), rival_n)
    nulls = [_lead_null(*shape, each) for each in _relations(leader, rival)]
    return _weigh(leader, rival, *_lead_weights(*shape), nulls)


def draws_for(scores: int) -> int:
    """How many times to simulate this many scores: fewer for more, to bound the work."""
    return min(max(_SCORES_DRAWN // scores, 399), 3999)


def correlated(search: Floats, correlation: float, random: np.random.Generator) -> Floats:
    """Standard normal values that have this correlation with standard normal search scores."""
    if abs(correlation) >= 1:
        return correlation * search
    rest = random.standard_normal(search.shape)
    return np.asarray(correlation * search + np.sqrt(1 - correlation**2) * rest)


def _relations(ours: Ranking, theirs: Ranking) -> tuple[_Relation, ...]:
    return _SAME if ours.one_score and theirs.one_score else _UNKNOWN


def _lift_weights(teams: int, solos: int, team_size: int) -> tuple[Floats, Floats]:
    """The chance that each team, and each solo, is the one compared, in order of search score."""
    return np.full(teams, 1 / teams), np.diff(all_among_lowest(solos, team_size))


def _lead_weights(size: int, n: int, rivals: int, rival_n: int) -> tuple[Floats, Floats]:
    # With replacement: otherwise, at n = size, only the two best scores would count.
    ours, theirs = np.linspace(0, 1, size + 1) ** n, np.linspace(0, 1, rivals + 1) ** rival_n
    return np.diff(ours), np.diff(theirs)


@lru_cache(maxsize=512)
def _lift_null(teams: int, solos: int, team_size: int, relation: _Relation) -> Floats:
    return _simulate(*_lift_weights(teams, solos, team_size), 1, team_size, relation)


@lru_cache(maxsize=512)
def _lead_null(size: int, n: int, rivals: int, rival_n: int, relation: _Relation) -> Floats:
    return _simulate(*_lead_weights(size, n, rivals, rival_n), n, rival_n, relation)


def _simulate(
    weights: Floats, rival_weights: Floats, n: int, rival_n: int, relation: _Relation
) -> Floats:
    """Chances of winning in experiments where n teams are just as good as `rival_n` rivals."""
    random = np.random.default_rng(SEED)
    size, rivals = len(weights), len(rival_weights)
    draws = draws_for(size + rivals)
    batch = max(1, _SCORES_DRAWN // (size + rivals))

    def values(shares: Floats) -> Floats:
        related = correlated(ndtri(shares.clip(1e-16, 1 - 1e-16)), relation.correlation, random)
        return np.where(shares**rival_n > relation.cliff, -related - _BEYOND_ANY_DRAW / 4, related)

    chances = []
    for start in range(0, draws, batch):
        row = np.arange(min(batch, draws - start))[:, None]
        # Each experiment gets a range of its own, so that one search ranks them all.
        apart = _BEYOND_ANY_DRAW * row
        theirs = values(np.sort(random.random((len(row), rivals)))) + apart
        ours = values(np.sort(random.random((len(row), size))) ** (n / rival_n)) + apart
        order = np.argsort(theirs)
        wins = np.hstack([np.zeros((len(row), 1)), rival_weights[order].cumsum(axis=1)])
        below = np.searchsorted(theirs[row, order].ravel(), ours) - rivals * row
        chances.append(wins[row, below] @ weights)
    return np.concatenate(chances)


def _weigh(
    ours: Ranking, theirs: Ranking, weights: Floats, rival_weights: Floats, nulls: list[Floats]
) -> Evidence:
    order = np.argsort(theirs.values)
    wins = np.append(0, theirs.shared(rival_weights)[order].cumsum())
    below = np.searchsorted(theirs.values[order], ours.values, "left")
    not_above = np.searchsorted(theirs.values[order], ours.values, "right")
    chance = min(1.0, float((wins[below] + wins[not_above]) @ ours.shared(weights)) / 2)
    as_high = max(int(np.sum(null >= chance - 1e-12)) for null in nulls)
    return Evidence(chance, (1 + as_high) / (1 + len(nulls[0])))
