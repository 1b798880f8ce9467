"""A warning tells a reader what could mislead in a run or a report."""

from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Annotated, Self

from pydantic import PlainSerializer, WithJsonSchema


class WarningKind(StrEnum):
    # These say that the arms were not treated alike.
    HELD_UP = auto()
    UNEQUAL_LIMITS = auto()
    CUT_SHORT = auto()
    NO_GAIN = auto()
    STUCK = auto()
    POLICY = auto()
    NO_SHOW = auto()
    KEPT_WAITING = auto()
    UNSTARTED = auto()
    LOST_TEAMS = auto()
    LOST_MEMBERS = auto()
    PARTIAL_REPEATS = auto()
    # These say how the runs were set up, or what a person did to them.
    EXPOSED_SCORER = auto()
    OTHER_TERMS = auto()
    UNLIKE_VERSIONS = auto()
    UNLIKE_PROMPTS = auto()
    UNLIKE_ADDRESSES = auto()
    OUTSIDE_SEATS = auto()
    OPEN_NETWORK = auto()
    FORKED = auto()
    SCHEDULED = auto()
    UNREAD_COUNTED = auto()
    REPEATED_SEED = auto()
    EARLIER_START = auto()
    PERSON_POSTED = auto()
    RESCORED = auto()
    ADDED_TEAMS = auto()
    DISQUALIFIED = auto()
    OVERTURNED = auto()
    # These come from the scores.
    SEARCH_SCORES = auto()
    FLOOR = auto()
    REFUTED = auto()
    FAILED_CONFIRMATION = auto()
    UNCONFIRMED = auto()
    GAP = auto()
    FEW_TEAMS = auto()
    OUTLIER = auto()
    LEAP = auto()
    MISFIT = auto()
    UNCLEAR_BASELINE = auto()
    # These are about spending.
    UNKNOWN_SPEND = auto()
    ESTIMATED_SPEND = auto()
    JUDGE_SPEND = auto()
    POOR_CACHE = auto()
    BUDGET = auto()
    # These come from the checks of the models and the settings before a launch.
    MODEL_CHECK = auto()
    NO_EFFECT = auto()
    # This one says how a table of scores was read.
    TABLE = auto()


@dataclass(frozen=True)
class RunWarning:
    """Code chooses among warnings by their kind. The text is only for people to read."""

    kind: WarningKind
    text: str
    field: str = ""  # of the spec, if it is about one; the text then begins with it

    def __str__(self) -> str:
        return self.text

    @property
    def beside_field(self) -> str:
        """Word it for a reader who sees it next to its field."""
        return self.text.replace(self.field, "This", 1)

    def prefixed(self, words: str) -> Self:
        return replace(self, text=f"{words} {self.text}")


# A JSON answer gives a warning as its text.
PublishedWarning = Annotated[
    RunWarning, PlainSerializer(str, return_type=str), WithJsonSchema({"type": "string"})
]
