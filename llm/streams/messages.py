"""This module puts the events of the Messages API together."""

from llm.apis import Item, table
from llm.streams.stream import Growing, Stream

TEXTS = ("text", "thinking", "signature")


class MessagesStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._message = Growing()
        self._counts = Growing()
        self._blocks: list[Growing] = []
        self._open_blocks: dict[str, Growing] = {}  # by the server's index

    def _take(self, event: Item) -> None:
        index, delta = str(event.get("index")), table(event.get("delta"))
        match event.get("type"):
            case "message_start":
                self._counts.update(table(table(event.get("message")).get("usage")), ())
            case "content_block_start":
                self._start_block(index).update(table(event.get("content_block")), TEXTS)
            case "content_block_delta":
                self._add_to_block(index, delta)
            case "message_delta":
                self._message.update(delta, ())
                self.whole |= bool(delta.get("stop_reason"))
                if counts := table(event.get("usage")):
                    # These are totals so far. Some servers repeat the input's, or give it as 0.
                    self._counts.update(counts, ())
                    self.usage = self._counts.whole()
            case "message_stop":
                self.whole = self.over = True

    def _start_block(self, index: str) -> Growing:
        self.begun = True
        self._blocks.append(Growing())
        self._open_blocks[index] = self._blocks[-1]
        return self._blocks[-1]

    def _add_to_block(self, index: str, delta: Item) -> None:
        block = self._open_blocks.get(index) or self._start_block(index)
        block.append("input", delta.get("partial_json"))
        for name in TEXTS:
            block.append(name, delta.get(name))

    def _reply(self) -> Item:
        """Give the message. A tool call's input is left as the text that the model wrote."""
        return self._message.whole() | {"content": [block.whole() for block in self._blocks]}
