"""A report is made from these values, whether they come from stored runs or from a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from teams.analysis.warning import RunWarning
from verifiers.config import Direction

STEPS = "steps"  # a unit in which schedules are compared, besides the axes


class Axis(StrEnum):
    """An axis is the unit that a budget is counted in."""

    AGENTS = "agents"
    AGENT_HOURS = "agent_hours"
    TOKENS = "tokens"
    DOLLARS = "dollars"


class Score(StrEnum):
    """This says which score values a team. It is always the search score that chooses one."""

    CONFIRMED = "confirmed"
    SEARCH = "search"


@dataclass(frozen=True, kw_only=True)
class Share:
    """A share is what the agents of one driver spent and did in one mixed team."""

    driver: str
    lead: bool  # a lead hands in nothing, so it has a share of its own
    outside: bool  # they are seats
    had_forum: bool
    agents: int
    spent: Mapping[Axis, float]  # on each known axis but AGENTS
    steps: int
    hand_ins: int
    gains: int
    found_best: bool
    posts: int
    built_on_by: Mapping[str, int]  # how often their posts were, by the reader's driver
    copied_by: Mapping[str, int]


@dataclass(frozen=True)
class Attempt:
    """An attempt is one team's outcome."""

    score: float | None  # None with no valid submission, which counts as the floor
    spent: Mapping[Axis, float] = field(default_factory=dict)  # on each known axis but AGENTS
    name: str = ""
    url: str = ""
    confirmed: float | None = None  # its best submission, scored afresh
    confirmations: int = 1  # `confirmed` is the mean of this many
    confirmed_sd: float | None = None  # the deviation of those, if several and all valid
    awaited: bool = False  # its confirmation is still to come
    superseded: bool = False  # the report's cut counts an earlier solution than the confirmed one
    ended_with_gap: bool = False  # that later one did clearly worse in confirmation
    lost_members: int = 0  # members lost through pat's fault or the provider's
    shares: Sequence[Share] = ()  # only a mixed team has them
    steps: float | None = None  # of all its members, if its arm has a step limit
    retired: bool = False  # by its arm's schedule


@dataclass(frozen=True)
class Pool:
    """A pool holds the teams of one arm, or of like arms in several experiments."""

    name: str
    team_size: int
    attempts: Sequence[Attempt]
    lost: int = 0  # teams lost through pat's fault or the provider's; they are not attempts
    driver: str = ""  # its harness and model, in words. Lift is over solos with the same driver
    colour: int = 0  # from 0, as on the experiment's own page
    members: Mapping[str, int] = field(default_factory=dict)  # if mixed, each driver's count
    seats: int = 0  # outside agents in a team
    short: int = 0  # attempts that are still at work or were stopped, well before their limit


@dataclass(frozen=True)
class Repeat:
    """A repeat is one whole run of a schedule, with every team that it had."""

    name: str
    attempts: Sequence[Attempt]


@dataclass(frozen=True)
class ScheduledPool:
    """This holds an arm with a schedule. Its teams were cut short and chosen, so it is no Pool."""

    name: str
    schedule: str  # in words, which begin with its kind
    team_size: int
    repeats: Sequence[Repeat]
    left_out: Mapping[str, int] = field(default_factory=dict)  # repeats that are not whole, by why
    driver: str = ""
    colour: int = 0
    doubt: str = ""  # why no lead can be called clear, if none can
    stopped: int = 0  # repeats that count, though reaching the target cut them short

    @property
    def forks(self) -> bool:
        return self.schedule.lower().startswith("fork")

    @property
    def attempts(self) -> list[Attempt]:
        return [attempt for repeat in self.repeats for attempt in repeat.attempts]


@dataclass(frozen=True)
class Comparison:
    """A comparison holds the pools of one problem."""

    name: str
    direction: Direction
    floor: float | None  # None only if every attempt has a score
    pools: Sequence[Pool]
    warnings: Sequence[RunWarning] = ()  # confounds that the scores alone don't show
    doubt: str = ""  # why no lead can be called clear, if none can
    scheduled: Sequence[ScheduledPool] = ()

    @property
    def attempts(self) -> list[Attempt]:
        """Return the independent teams, which are those under no schedule."""
        return [attempt for pool in self.pools for attempt in pool.attempts]

    @property
    def _telling(self) -> list[Attempt]:
        """Return the teams that choose the score. A schedule never changes it for other arms."""
        return self.attempts or [attempt for pool in self.scheduled for attempt in pool.attempts]

    @property
    def has_two_scores(self) -> bool:
        return any(each.confirmed is not None or each.superseded for each in self._telling)

    def score(self, asked: Score | None) -> Score:
        """Return the kind of score to report, which is the one asked for if that is possible.

        The default is the confirmed score, once as many teams have one as wait for one. If any
        team's best is superseded, it is the search score, as leaving out teams that improved would
        mislead.
        """
        confirmed = sum(attempt.confirmed is not None for attempt in self._telling)
        awaited = sum(attempt.awaited for attempt in self._telling)
        if not confirmed or any(attempt.superseded for attempt in self._telling):
            return Score.SEARCH
        return asked or (Score.CONFIRMED if confirmed >= awaited else Score.SEARCH)
