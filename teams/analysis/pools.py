"""What a report is made from, whether that is stored runs or a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from verifiers.config import Direction


class Axis(StrEnum):
    """What a budget is counted in."""

    AGENTS = "agents"
    AGENT_HOURS = "agent_hours"
    TOKENS = "tokens"
    DOLLARS = "dollars"


class Score(StrEnum):
    """Which score values a team. It is always the search score that chooses one."""

    CONFIRMED = "confirmed"
    SEARCH = "search"


@dataclass(frozen=True)
class Attempt:
    """One team's outcome."""

    score: float | None  # None with no valid submission, which counts as the floor
    spent: Mapping[Axis, float] = field(default_factory=dict)  # the axes known, bar AGENTS
    name: str = ""
    url: str = ""
    confirmed: float | None = None  # its best submission, scored afresh
    confirmations: int = 1  # `confirmed` is the mean of this many
    confirmed_sd: float | None = None  # between them; None unless there were several, all valid
    awaited: bool = False  # its confirmation is still to come
    superseded: bool = False  # a cut counts an earlier solution than the one that was confirmed
    ended_with_gap: bool = False  # that later one did clearly worse in confirmation
    lost_members: int = 0  # to our fault or the provider's


@dataclass(frozen=True)
class Pool:
    """The teams of one arm, or of like arms in several experiments."""

    name: str
    team_size: int
    attempts: Sequence[Attempt]
    lost: int = 0  # to our fault or the provider's, and not among the attempts
    driver: str = ""  # its harness and model, in words. Lift is over solos with the same driver
    colour: int = 0  # from 0, as on the experiment's own page


@dataclass(frozen=True)
class Comparison:
    """The pools of one problem."""

    name: str
    direction: Direction
    floor: float | None  # None only if every attempt has a score
    pools: Sequence[Pool]
    warnings: Sequence[str] = ()  # confounds that the scores alone don't show
    doubt: str = ""  # why no lead can be called clear, if none can

    @property
    def attempts(self) -> list[Attempt]:
        return [attempt for pool in self.pools for attempt in pool.attempts]

    @property
    def has_two_scores(self) -> bool:
        return any(each.confirmed is not None or each.superseded for each in self.attempts)

    def score(self, asked: Score | None) -> Score:
        """Unless asked, it is the confirmed one once as many teams have one as wait for it.

        It can't be if a best is superseded, as leaving out the teams that improved would mislead.
        """
        confirmed = sum(attempt.confirmed is not None for attempt in self.attempts)
        awaited = sum(attempt.awaited for attempt in self.attempts)
        if not confirmed or any(attempt.superseded for attempt in self.attempts):
            return Score.SEARCH
        return asked or (Score.CONFIRMED if confirmed >= awaited else Score.SEARCH)
