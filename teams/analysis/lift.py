"""Lift sets an arm's teams against the best of the same agents, working alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from teams.analysis import members, phrases
from teams.analysis.apart import Apart
from teams.analysis.rank_tests import Evidence, lift_test, mixed_lift_test
from teams.analysis.samples import Sample, solos_of, tied


@dataclass(frozen=True)
class Lift:
    against: str | None = None
    solos: Sample | None = None  # the one pool that a plain arm is set against
    gain: float | None = None
    evidence: Evidence | None = None
    why_none: str | None = None


def lift(sample: Sample, samples: Sequence[Sample]) -> Lift:
    if sample.solo:
        return Lift()
    if not sample.size:
        return Lift(why_none="It has no results.")
    return _of_mixed(sample, samples) if sample.pool.members else _of_plain(sample, samples)


def _of_plain(sample: Sample, samples: Sequence[Sample]) -> Lift:
    size = sample.pool.team_size
    if not (alike := solos_of(sample.pool.driver, samples)):
        return Lift(why_none="No solos with the same harness and model have a result.")
    solos = alike[0]
    if solos.size < size:
        return Lift(solos.pool.name, solos, why_none=_too_few(solos, size))
    gain = _gain(sample, float(solos.expected[size - 1]))
    return Lift(solos.pool.name, solos, gain, lift_test(sample.ranking, solos.ranking, size))


def _of_mixed(sample: Sample, samples: Sequence[Sample]) -> Lift:
    """Solos of any one driver would count a stronger or weaker member as the effect of talking."""
    alike = {driver: solos_of(driver, samples) for driver in sample.pool.members}
    if missing := " or ".join(driver for driver in alike if not alike[driver]):
        why = f"Lift needs solos of each kind of member, and none of {missing} have a result."
        return Lift(why_none=why)
    draws = {alike[driver][0]: count for driver, count in sample.pool.members.items()}
    against = members.written({solos.pool.name: count for solos, count in draws.items()})
    if short := [_too_few(solos, count) for solos, count in draws.items() if solos.size < count]:
        return Lift(against, why_none=" ".join(short))
    apart = Apart.of([(solos.ranking, count) for solos, count in draws.items()])
    gain = _gain(sample, apart.expected)
    return Lift(against, None, gain, mixed_lift_test(sample.ranking, apart))


def _gain(sample: Sample, alone: float) -> float:
    return 0.0 if tied(sample.mean, alone) else sample.mean - alone


def _too_few(solos: Sample, needed: int) -> str:
    least = phrases.counted(needed, "solo")
    return f"Lift needs at least {least}, and “{solos.pool.name}” has {solos.size:,}."
