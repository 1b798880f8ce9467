"""A figure is one measurement that a part reports."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    most: float | None = None  # the target, if it has one

    @property
    def missed(self) -> bool:
        return self.most is not None and self.value > self.most


def percentile(values: Iterable[float], share: float) -> float:
    ordered = sorted(values)
    return ordered[min(int(len(ordered) * share), len(ordered) - 1)]
