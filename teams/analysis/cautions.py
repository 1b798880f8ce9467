"""This module writes the warnings that the scores themselves call for."""

from collections.abc import Iterator, Sequence

import numpy as np

from teams.analysis import phrases
from teams.analysis.answer import FEW_TEAMS
from teams.analysis.pools import Axis, Score
from teams.analysis.samples import SUPERSEDED, Sample, solos_for

_OUTLIER_SDS = 3
_MOST_UNSPENT = 0.1


def cautions(samples: Sequence[Sample], budget: float | None, axis: Axis) -> list[str]:
    return [*_of_scores(samples)] + [
        f"“{sample.pool.name}” {caution}"
        for sample in samples
        for caution in (
            *_of_missing(sample),
            *_of_pool(sample),
            *_of_baseline(sample, samples),
            *_of_budget(sample, budget, axis),
        )
    ]


def _of_scores(samples: Sequence[Sample]) -> Iterator[str]:
    if any(attempt.superseded for sample in samples for attempt in sample.counted):
        yield f"These are search scores, as {SUPERSEDED}."
    for sample in samples:
        if sample.confirmed_floor != sample.floor and (
            sample.failures or sample.failed_confirmations
        ):
            yield (
                f"Most confirmed scores are worse than the floor, {sample.floor:g}. So that "
                "failing does not win, failures count as the worst confirmed score, "
                f"{sample.confirmed_floor:g}."
            )
            return


def _of_missing(sample: Sample) -> Iterator[str]:
    attempts = sample.pool.attempts
    if lost := sample.pool.lost:
        yield (
            f"lost {phrases.counted(lost, 'team')} of {lost + len(attempts):,} to faults of the "
            "system or the provider. Lost teams are left out."
        )
    if short := sum(bool(attempt.lost_members) for attempt in sample.counted):
        yield (
            f"has {short:,} of {sample.size:,} teams that lost a member to a fault of the system "
            "or the provider. They count, with what they handed in."
        )
    if failed := sample.failed_confirmations:
        yield f"has {failed:,} of {sample.size:,} teams whose best failed in confirmation."
    if unconfirmed := len(attempts) - sample.size:
        yet = " yet" if any(attempt.awaited for attempt in attempts) else ""
        yield (
            f"has {unconfirmed:,} of {len(attempts):,} teams with no confirmed score{yet}. They "
            "are left out here, and count in a report of search scores."
        )


def _of_pool(sample: Sample) -> Iterator[str]:
    if not sample.size:
        yield "has no results."
    elif sample.size < FEW_TEAMS:
        yield f"has only {phrases.counted(sample.size, 'team')}, so its figures are rough."
    elif _carried_by_one(sample):
        *others, top = sample.ranking.values.tolist()
        best, second = phrases.scores_apart(sample.shown(top), sample.shown(max(others)))
        yield f"has one outlier that carries its curve: it scored {best}, and the next {second}."
    if sample.gaps:
        advice = "" if sample.score is Score.CONFIRMED else " These search scores overrate them."
        yield (
            f"has a gap: {sample.gaps:,} of {sample.size:,} teams did clearly worse when their "
            f"best was scored again.{advice}"
        )
    if sample.misfit:
        yield f"fits the normal model badly: {sample.misfit}."


def _of_baseline(sample: Sample, samples: Sequence[Sample]) -> Iterator[str]:
    alike = [s for s in samples if s.solo and s.size and s.pool.driver == sample.pool.driver]
    if not sample.solo and len(alike) > 1 and (solos := solos_for(sample, samples)):
        yield (
            f"has its lift over “{solos.pool.name}”, one of {len(alike)} arms of solos. If they "
            "are different models, name each row's in a column called driver."
        )


def _carried_by_one(sample: Sample) -> bool:
    """Return whether the top score is an outlier. Failures, which would hide it, are left out.

    Some are kept if too few valid scores would remain.
    """
    values = sample.ranking.values[min(sample.failures, sample.size - FEW_TEAMS) :]
    others = values[:-1]
    return bool(values[-1] - others.max() > _OUTLIER_SDS * np.std(others - others[0], ddof=1))


def _of_budget(sample: Sample, budget: float | None, axis: Axis) -> Iterator[str]:
    if not sample.size:
        return
    cost = sample.cost(axis)
    if cost is None:
        yield f"has no known spend in {axis.replace('_', '-')}, so it is left out on that axis."
    if cost is None or budget is None:
        return
    n, whole = sample.bought(budget, axis), phrases.amount(budget, axis)
    if n > sample.size > 1 and not sample.trusts_normal:
        yield f"is held at its best team's score at {whole}, as the normal model doesn't suit it."
    if not n:
        yield f"is left out at {whole}, as one team takes {phrases.amount(cost, axis)}."
    elif n > 1 and sample.sd is None:
        yield f"is left out at {whole}, as one team can't show what the best of {n:,} would reach."
    elif n * cost < (1 - _MOST_UNSPENT) * budget:
        yield f"uses only {phrases.amount(n * cost, axis)} of {whole}, as teams come whole."
