"""A pilot is what the backtest replays, whether it comes from stored runs or from a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from teams.analysis.schedules import Curve
from verifiers.config import Direction


@dataclass(frozen=True)
class PilotTeam:
    size: int
    curve: Curve  # its scores are negated if the problem is minimised

    @classmethod
    def of(cls, size: int, hand_ins: Iterable[tuple[float, float]], direction: Direction) -> Self:
        """Make it of the position and the score, as it is shown, of each valid hand-in."""
        return cls(size, Curve.of((at, direction.sign * score) for at, score in hand_ins))


@dataclass(frozen=True, kw_only=True)
class Pilot:
    """Its teams worked apart, each with the whole limit. Those of one size were run alike."""

    teams: Sequence[PilotTeam]
    limit: float  # in the unit of the curves' positions
    in_steps: bool = False  # positions are whole steps
    floor: float | None = None  # as it is shown; None only if every team has a score
    direction: Direction = Direction.MAXIMIZE
    notes: Sequence[str] = ()  # on how it was read; the result repeats them

    @property
    def fair_floor(self) -> float | None:
        """Return the floor, unless it beats a team's best, so that failing would be advised."""
        bests = (team.curve.scores[-1] for team in self.teams if team.curve.scores)
        if self.floor is None or any(best < self.direction.sign * self.floor for best in bests):
            return None
        return self.floor
