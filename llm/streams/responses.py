"""This module puts the events of the Responses API together."""

from llm.apis import Item, table
from llm.streams.stream import Stream

ENDINGS = ("response.completed", "response.incomplete", "response.failed", "response.done")


class ResponsesStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[Item] = []
        self._response: Item = {}

    def _take(self, event: Item) -> None:
        kind = str(event.get("type"))
        self.begun |= kind.startswith("response.output_item") or kind.endswith(".delta")
        if kind == "response.output_item.done":
            self._items.append(table(event.get("item")))
        elif kind in ENDINGS:
            status = "completed" if kind == "response.done" else kind.removeprefix("response.")
            self._response = {"status": status} | table(event.get("response"))
            self.usage, self.error = self._response.get("usage"), self._response.get("error")
            self.whole = self.over = True

    def _reply(self) -> Item:
        """Give the last event's response. Some servers leave the items out of that one."""
        return self._response | {"output": self._response.get("output") or self._items}
