"""A completion is what a model answered to one request, whichever wire carried it."""

from dataclasses import dataclass, field

from llm.usage import Usage


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # as the model wrote them, so not always JSON


@dataclass(frozen=True)
class Completion:
    text: str = ""
    reasoning: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    wire: str = ""  # the items to send back to the model, as JSON
    usage: Usage = field(default_factory=Usage)
    estimated: bool = False  # whether the usage is an estimate, because the model reported none
    cut_off: bool = False  # whether the reply reached the output limit
