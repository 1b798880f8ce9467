"""A dialect is one way to put a conversation on the wire."""

from typing import Any, Protocol

from llm.completion import Completion, ToolCall

Item = dict[str, Any]


class Wire(Protocol):
    path: str

    def body(self, messages: list[str], *, plain: bool = False) -> bytes:
        """A request from items that are already JSON. `plain` asks for text and no tool call."""

    def user(self, text: str) -> Item: ...

    def results(self, calls: list[ToolCall], texts: list[str]) -> list[Item]:
        """The items that answer a reply's calls; none if it made none."""

    def parse(self, payload: Item, step_number: int) -> Completion:
        """Raises ModelError. The reply's `wire` is a JSON list of the items to send back."""
