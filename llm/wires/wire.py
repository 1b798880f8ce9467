"""Every wire implements this interface."""

from typing import Any, Protocol

from llm.completion import Completion, ToolCall

Item = dict[str, Any]


class Wire(Protocol):
    path: str

    def body(self, messages: list[str], *, plain: bool = False) -> bytes:
        """Build a request from items that are already JSON. `plain` asks for no tool call."""

    def user(self, text: str) -> Item: ...

    def results(self, calls: list[ToolCall], texts: list[str]) -> list[Item]:
        """Return the items that answer a reply's calls, or an empty list if it made none."""

    def parse(self, payload: Item, step_number: int) -> Completion:
        """Read a reply, or raise ModelError. The result's `wire` lists the items to send back."""
