"""Every wire implements this interface."""

from collections.abc import Sequence
from typing import Protocol

from llm.apis import Item
from llm.completion import Completion, ToolCall


class Wire(Protocol):
    path: str

    def body(self, messages: list[str], *, plain: bool = False) -> bytes:
        """Build a request from items that are already JSON. `plain` asks for no tool call."""

    def user(self, text: str) -> Item: ...

    def assistant(self, text: str) -> Item:
        """Return an item that stands in the conversation for a reply with this text."""

    def moved(self, turn: Sequence[str]) -> list[str]:
        """Return one step's items as they may be sent once what came before them has changed."""

    def results(self, calls: list[ToolCall], texts: list[str]) -> list[Item]:
        """Return the items that answer a reply's calls, or an empty list if it made none."""

    def parse(self, payload: Item, step_number: int) -> Completion:
        """Read a reply, or raise ModelError. The result's `wire` lists the items to send back."""
