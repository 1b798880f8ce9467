"""A failure counts as the floor. This module says so, and finds when that alone picks a leader."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from inputs.faults import all_of
from teams.analysis.pools import Score
from teams.analysis.samples import Allocation, Sample, tied

MOST_NAMED = 3


@dataclass(frozen=True)
class Tally:
    """A tally counts the failures among one arm's teams, or among its repeats."""

    arm: str
    failed: int
    of: int
    noun: str = "team"

    @classmethod
    def of_teams(cls, sample: Sample) -> Self:
        return cls(sample.pool.name, sample.at_floor, sample.size)

    def __str__(self) -> str:
        if self.of == 1:
            return f"the one {self.noun} in “{self.arm}”"
        which = "all" if self.failed == self.of else f"{self.failed:,} of"
        return f"{which} {self.of:,} {self.noun}s in “{self.arm}”"


def told(tallies: Sequence[Tally], counted_as: str) -> str:
    """Say in a sentence who failed and what they count as, or return "" if nobody failed."""
    failing = [tally for tally in tallies if tally.failed]
    if not failing:
        return ""
    named = list(map(str, failing[:MOST_NAMED]))
    if others := sum(tally.failed for tally in failing[MOST_NAMED:]):
        named.append(f"{others:,} in other arms")
    who, one = all_of(named), sum(tally.failed for tally in failing) == 1
    return f"{who[0].upper()}{who[1:]} failed, and {'counts' if one else 'count'} as {counted_as}."


def of_teams(samples: Sequence[Sample]) -> str:
    """Tell of the failures in these arms of one problem."""
    if not any(sample.at_floor for sample in samples):
        return ""
    floor = floor_in_words(samples[0], _worst_valid(samples, samples[0].score))
    return told(list(map(Tally.of_teams, samples)), floor)


def floor_in_words(scale: Sample, worst_valid: float | None) -> str:
    """Name what a failure counts as. In `worst_valid`, higher is better."""
    name = "the floor" if scale.failure_value == scale.floor else "the worst confirmed score"
    but = ", though that beats some valid scores" * rewards_failure(scale, worst_valid)
    return f"{name}, {scale.failure_value:,.10g}{but}"


def rewards_failure(scale: Sample, worst_valid: float | None) -> bool:
    return worst_valid is not None and scale.sign * scale.failure_value > worst_valid


def unrewarded(samples: Sequence[Sample]) -> list[Sample]:
    """Worsen the floors of these arms, if need be, so that no failure beats a valid score."""
    if not any(sample.at_floor for sample in samples):
        return list(samples)

    def lowered(floor: float | None, score: Score) -> float | None:
        sign, worst = samples[0].sign, _worst_valid(samples, score)
        return floor if floor is None or worst is None else sign * min(sign * floor, worst)

    floor = lowered(samples[0].floor, Score.SEARCH)
    confirmed_floor = lowered(samples[0].confirmed_floor, Score.CONFIRMED)
    if (floor, confirmed_floor) == (samples[0].floor, samples[0].confirmed_floor):
        return list(samples)
    return [replace(each, floor=floor, confirmed_floor=confirmed_floor) for each in samples]


def at_worst(bought: Sequence[Allocation]) -> list[Allocation]:
    """Value the leaders again, with none of their failures better than a valid score."""

    def again(allocation: Allocation, sample: Sample, leads: bool) -> Allocation:
        if sample is allocation.sample or not (leads and sample.at_floor):
            return allocation
        value = float(sample.expected[min(allocation.n, sample.size) - 1])
        return replace(allocation, sample=sample, value=value)

    samples = unrewarded([allocation.sample for allocation in bought])
    return list(map(again, bought, samples, _leaders(bought)))


def floor_decides(bought: Sequence[Allocation]) -> bool:
    """Return whether the lead depends on a floor that is better than some valid scores."""
    return _leaders(bought) != _leaders(at_worst(bought))


def _leaders(bought: Sequence[Allocation]) -> list[bool]:
    best = max((allocation.value for allocation in bought), default=0)
    return [tied(allocation.value, best) for allocation in bought]


def _worst_valid(samples: Sequence[Sample], score: Score) -> float | None:
    return min((value for sample in samples for value in sample.valid_in(score)), default=None)
