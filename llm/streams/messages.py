"""This module puts the events of the Messages API together."""

from llm.apis import Item, table
from llm.streams.stream import Growing, Stream

# Each field of a delta belongs in one kind of block, whichever block the server names.
KINDS = {
    "thinking": "thinking",
    "signature": "thinking",
    "text": "text",
    "partial_json": "tool_use",
}


class MessagesStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._message = Growing()
        self._counts = Growing()
        self._blocks: list[Growing] = []
        self._by_index: dict[str, Growing] = {}
        self._open: Growing | None = None  # the latest block, until it is stopped

    def _take(self, event: Item) -> None:
        index, delta = str(event.get("index")), table(event.get("delta"))
        match event.get("type"):
            case "message_start":
                self._counts.update(table(table(event.get("message")).get("usage")), ())
            case "content_block_start":
                self._start(index, table(event.get("content_block")))
            case "content_block_delta":
                self._add(index, delta)
            case "content_block_stop":
                self._open = None
            case "message_delta":
                self._message.update(delta, ())
                self.whole |= bool(delta.get("stop_reason"))
                if counts := table(event.get("usage")) or table(delta.get("usage")):
                    # These are totals so far. Some servers repeat the input's, or give it as 0.
                    self._counts.update(counts, ())
                    self.usage = self._counts.whole()
            case "message_stop":
                self.whole = self.over = True

    def _start(self, index: str, fields: Item) -> Growing:
        """Begin a block, unless it is the open one, which some servers start for each delta."""
        self.begun = True
        block = self._by_index.get(index)
        if (
            block is None
            or block is not self._open
            or any(
                block.fields.get(key) != fields.get(key) for key in ("type", "id", "name", "data")
            )
            or ("name" in fields and not fields.get("id"))
        ):
            self._blocks.append(block := Growing())
        block.update(fields, ("text", "thinking"))
        self._by_index[index] = self._open = block
        return block

    def _add(self, index: str, delta: Item) -> None:
        for name, kind in KINDS.items():
            if (piece := delta.get(name)) and isinstance(piece, str):
                block = self._block_for(index, kind)
                if name == "signature":
                    block.fields[name] = piece
                else:
                    block.append("input" if kind == "tool_use" else name, piece)

    def _block_for(self, index: str, kind: str) -> Growing:
        """Find the block for a delta: the one it names, or the latest of its kind, or a new one."""
        named = self._by_index.get(index)
        for block in (named, *reversed(self._blocks)):
            if block and block.fields.get("type") == kind:
                return block
        self.begun = True
        block = Growing(type=kind)
        self._blocks.insert(0 if kind == "thinking" else len(self._blocks), block)
        return block

    def _reply(self) -> Item:
        """Give the message. A tool call's input is left as the text that the model wrote."""
        return self._message.whole() | {"content": [block.whole() for block in self._blocks]}
