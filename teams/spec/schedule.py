"""A schedule says how an arm's budget moves between its teams during a run."""

from enum import StrEnum
from itertools import pairwise
from typing import Annotated

from pydantic import AfterValidator, Field

from inputs.faults import all_of
from inputs.schemas import Strict

MAX_MARKS = 20
MAX_REPEATS = 1_000
LEAST_PATIENCE = 0.01


class ScheduleKind(StrEnum):
    HALVING = "halving"
    FORK = "fork"
    RESTART = "restart"


def _marks(shares: list[float]) -> list[float]:
    for share in shares:
        if not 0 < share < 1:
            raise ValueError(
                f"must hold shares of the limit between 0 and 1, such as 0.25, not {share:g}"
            )
    for earlier, later in pairwise(shares):
        if later <= earlier:
            raise ValueError(f"must be in rising order, but {later:g} follows {earlier:g}")
    return shares


def _keep(share: float) -> float:
    if not 0 < share < 1:
        kept = "no team" if share <= 0 else "every team"
        raise ValueError(
            f"must be a share of the teams between 0 and 1, such as 0.5; {share:g} keeps {kept}"
        )
    return share


def _patience(share: float) -> float:
    if not LEAST_PATIENCE <= share < 1:
        raise ValueError(
            f"must be a share of the limit, at least {LEAST_PATIENCE} and below 1, not {share:g}"
        )
    return share


Marks = Annotated[list[float], Field(min_length=1, max_length=MAX_MARKS), AfterValidator(_marks)]


class ScheduleSpec(Strict):
    """`at` and `patience` are shares of the arm's `max_steps`, or else of its `time_limit`."""

    kind: ScheduleKind
    at: Marks | None = None
    keep: Annotated[float, AfterValidator(_keep)] | None = None
    patience: Annotated[float, AfterValidator(_patience)] | None = None

    @property
    def ranks(self) -> bool:
        """Tell whether it ranks teams at marks, and does not judge each by its own gains."""
        return self.kind is not ScheduleKind.RESTART

    @property
    def replaces(self) -> bool:
        """Tell whether a new team takes the place of each retired one."""
        return self.kind is not ScheduleKind.HALVING

    @property
    def label(self) -> str:
        """Describe it as in "halving at 25% and 50%, keeping 50%"."""
        if not self.ranks:
            return f"restart after {_percent(self.patience)} with no gain"
        marks = all_of([_percent(share) for share in self.at or [0.0]])
        return f"{self.kind} at {marks}, keeping {_percent(self.keep)}"

    def misfits(self) -> dict[str, str]:
        """Find the keys that it lacks, and those that its kind has no use for."""
        examples = {"at": "[0.25, 0.5]", "keep": "0.5", "patience": "0.2"}
        needed, found = ("at", "keep") if self.ranks else ("patience",), {}
        for key, example in examples.items():
            if key in needed and getattr(self, key) is None:
                found[key] = f'is required for "{self.kind}", such as {example}'
            elif key not in needed and getattr(self, key) is not None:
                found[key] = f'must be left out, as "{self.kind}" takes {" and ".join(needed)}'
        return found


def _percent(share: float | None) -> str:
    return f"{100 * (share or 0):.3g}%"
