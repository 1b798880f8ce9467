"""These are the words that models' settings, providers and wires share."""

from enum import StrEnum
from typing import Any

Item = dict[str, Any]
"""An item is a JSON object of a request or a reply."""


class Api(StrEnum):
    CHAT = "chat"
    RESPONSES = "responses"
    MESSAGES = "messages"

    @property
    def label(self) -> str:
        return "Chat Completions" if self is Api.CHAT else self.capitalize()


class ToolCalls(StrEnum):
    NATIVE = "native"
    JSON = "json"


class Effort(StrEnum):
    """An effort says how hard a model should think before it answers."""

    NONE = "none"
    MINIMAL = "minimal"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    XHIGH = "xhigh"
    MAX = "max"


def table(value: object) -> Item:
    """Return the value if it is a JSON object, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[Item]:
    """Return the JSON objects in a list, and none for any other value."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
