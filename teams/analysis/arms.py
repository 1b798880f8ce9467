"""This module builds an arm's part of a report: its teams, its curve and its lift over solos."""

import math
from collections.abc import Sequence

import numpy as np

from teams.analysis import credit, normal
from teams.analysis.across import Case
from teams.analysis.lift import lift
from teams.analysis.payoff import payoff
from teams.analysis.pools import Attempt, Axis, Score
from teams.analysis.samples import Sample
from teams.analysis.schema import Answer, Arm, Dot, Point, Projection

_PROJECTED_POINTS = 40


def describe(sample: Sample, case: Case, found: Answer, axis: Axis) -> Arm:
    """Describe one of the case's samples, in words that agree with the answer that was `found`."""
    pool, samples, budget = sample.pool, case.samples, case.budget
    over = lift(sample, samples)
    evidence, pays = over.evidence, payoff(sample, over.solos, case.bought, found)
    return Arm(
        name=pool.name,
        team_size=pool.team_size,
        teams=sample.size,
        mean=sample.shown(sample.mean) if sample.size else None,
        sd=sample.sd,
        search_mean=sample.expected_in(Score.SEARCH, 1),
        confirmed_mean=sample.expected_in(Score.CONFIRMED, 1),
        gaps=sample.gaps,
        lift=over.gain,
        p_value=evidence.p_value if evidence else None,
        chance=evidence.chance if evidence else None,
        against=over.against,
        no_lift=over.why_none,
        colour=pool.colour,
        driver=pool.driver,
        members=dict(pool.members),
        seats=pool.seats,
        kinds=credit.of_arm(sample.counted),
        failures=sample.failures,
        failed_confirmations=sample.failed_confirmations,
        lost=pool.lost,
        lost_a_member=sum(bool(attempt.lost_members) for attempt in sample.counted),
        unconfirmed=len(pool.attempts) - sample.size,
        mean_spend=sample.spend,
        normal_fits=sample.misfit is None if sample.size >= normal.FEWEST_TO_CHECK else None,
        normal_misfit=sample.misfit,
        break_even=pays.break_even,
        gain_seen=pays.gain_seen,
        payoff=pays.words,
        at_floor=sample.at_floor,
        dots=_dots(sample),
        curve=_curve(sample, axis) if sample.size else [],
        projection=_projection(sample, samples, budget, axis),
    )


def _dots(sample: Sample) -> list[Dot]:
    return [
        Dot(
            name=attempt.name,
            url=attempt.url,
            score=(sample.floor or 0.0) if attempt.score is None else attempt.score,
            failed=attempt.score is None,
            confirmed=None if attempt.score is None else sample.confirmed_of(attempt),
            value=_value(attempt, sample),
            gap=sample.yardstick.has_gap(attempt),
            lost_members=attempt.lost_members,
        )
        for attempt in sample.counted
    ]


def _value(attempt: Attempt, sample: Sample) -> float:
    search = sample.floor if attempt.score is None else attempt.score
    return (sample.confirmed_of(attempt) if sample.score is Score.CONFIRMED else search) or 0.0


def _curve(sample: Sample, axis: Axis) -> list[Point]:
    team_size, cost = sample.pool.team_size, sample.cost(axis)
    counts = np.arange(1, sample.size + 1)
    expected = sample.expected.tolist()
    modelled = (sample.mean + sample.slope * normal.expected_maxima(counts)).tolist()
    return [
        Point(
            n=n,
            budget=n * team_size,
            spend=n * cost if cost else None,
            expected_best=sample.shown(expected[n - 1]),
            normal_model=None if sample.sd is None else sample.shown(modelled[n - 1]),
            median_best=median,
            median_low=low,
            median_high=high,
            marginal_gain=(expected[n - 1] - expected[n - 2]) / team_size if n > 1 else None,
        )
        for n, (median, low, high) in enumerate(sample.medians(counts), 1)
    ]


def _projection(
    sample: Sample, samples: Sequence[Sample], budget: float | None, axis: Axis
) -> list[Projection]:
    """Project the curve to the budget, or to twice the largest pool's spend if that is more."""
    cost = sample.cost(axis)
    if sample.sd is None or cost is None:
        return []
    furthest = max(budget or 0, *(2 * s.size * (s.cost(axis) or 0) for s in samples))
    spaced = np.geomspace(sample.size + 1, float(sample.bought(furthest, axis)), _PROJECTED_POINTS)
    counts = sorted({math.floor(n + 0.5) for n in spaced.tolist()})
    return [
        Projection(
            n=n,
            budget=n * sample.pool.team_size,
            spend=n * cost,
            normal_model=sample.shown(sample.mean + sample.slope * maximum),
        )
        for n, maximum in zip(counts, normal.expected_maxima(counts).tolist(), strict=True)
    ]
