"""This module adds up a table's rows, to tell whether another row holds their sum or their mean."""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

_MOST_ROUNDING = 0.05  # that of a number with one decimal


class Line(NamedTuple):
    """A line is as much of a row as its sums need."""

    number: int
    problem: str
    arm: str
    team: str
    extent: float | None  # the team's size, or the time of a hand-in
    score: float | None

    @property
    def home(self) -> tuple[str, str, float | None]:
        return self.problem, self.arm, self.extent

    @property
    def groups(self) -> list[Hashable]:
        """Return the sets of rows that it may sum up, if it is a summary."""
        problem, arm, extent = self.problem, self.arm, self.extent
        return [(), (problem,), (problem, arm), (problem, extent), (problem, arm, extent)]


@dataclass(slots=True)
class Tally:
    rows: int = 0
    extent: float = 0
    scored: int = 0
    score: float = 0
    rounding: float = 0  # how far the sum of the scores as written may be from the true one
    least: float = math.inf
    most: float = -math.inf

    def add(self, line: Line, rounding: float) -> None:
        self.rows += 1
        self.extent += line.extent or 0
        if (score := line.score) is not None:
            self.scored += 1
            self.score += score
            self.rounding += rounding
            if not self.least <= score <= self.most:
                self.least, self.most = min(self.least, score), max(self.most, score)

    def sums_to(self, score: float | None) -> bool:
        """A sum that is one of its own terms, as among zeros, shows nothing."""
        if score is None or abs(score - self.score) > abs(score) / 500 + _MOST_ROUNDING:
            return False  # as nearly all are, and a table may have many
        if score in (self.least, self.most) or self.scored < 2:
            return False
        return _near(score, self.score, min(self.rounding, abs(score) / 1_000))

    def averages(self, score: float | None) -> bool:
        if score is None or self.scored < 2:
            return False
        means = (self.score / self.scored, self.score / self.rows)
        return any(_near(score, mean, self.rounding / self.scored) for mean in means)


class Tallies:
    """These hold the lines so far: all, those since the last summary, and those of each group."""

    def __init__(self) -> None:
        self._groups: dict[Hashable, Tally] = defaultdict(Tally)
        self._by_home: dict[Hashable, list[Tally]] = {}
        self._block = Tally()

    def add(self, line: Line) -> None:
        rounding = _rounding(line.score or 0)
        for tally in self.around(line):
            tally.add(line, rounding)

    def end_block(self) -> None:
        self._block = Tally()

    def around(self, line: Line) -> list[Tally]:
        if (home := line.home) not in self._by_home:
            self._by_home[home] = [self._groups[group] for group in line.groups]
        return [self._block, *self._by_home[home]]


def _near(written: float, exact: float, slack: float) -> bool:
    return math.isclose(written, exact, rel_tol=1e-9, abs_tol=_rounding(written) + slack)


def _rounding(number: float) -> float:
    """Return half a unit of the last decimal. A whole number is taken as exact."""
    return 0.5 * 10.0 ** int(Decimal(repr(number)).as_tuple().exponent) if number % 1 else 0
