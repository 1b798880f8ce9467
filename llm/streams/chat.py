"""This module puts the chunks of a chat completion together."""

from llm.apis import Item, objects, table
from llm.streams.stream import Growing, Stream

TEXTS = ("content", "refusal", "reasoning", "reasoning_content")
# Gateways send a model's signed reasoning in these lists, and need it back whole.
THOUGHT_LISTS = ("reasoning_details", "thinking_blocks")
THOUGHT_TEXTS = ("text", "summary", "thinking")


class ChatStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._choice = Growing()
        self._message = Growing()
        self._thoughts: dict[str, list[Growing]] = {}
        self._calls: list[tuple[Growing, Growing]] = []  # each call, and its function
        self._open_calls: dict[str, tuple[Growing, Growing]] = {}  # by the server's index

    def end(self) -> None:
        self.whole = self.over = True

    def _take(self, event: Item) -> None:
        for choice in objects(event.get("choices")):
            delta = table(choice.pop("delta", None)) or table(choice.pop("message", None))
            self._choice.update(choice, ())
            self.whole |= bool(choice.get("finish_reason") or choice.get("error"))
            self.begun |= any(value for name, value in delta.items() if name != "role")
            self._take_delta(delta)
        if self.whole or not event.get("choices"):
            self.usage = event.get("usage") or table(event.get("x_groq")).get("usage") or self.usage

    def _take_delta(self, delta: Item) -> None:
        for piece in objects(delta.pop("tool_calls", None)):
            function = table(piece.pop("function", None))
            call, own = self._call_for(str(piece.pop("index", None)), piece.get("id"), function)
            call.update(piece | {"id": call.fields.get("id") or piece.get("id")}, ())
            own.update(function, ("arguments",))
        for name in THOUGHT_LISTS:
            for piece in objects(delta.pop(name, None)):
                self._thought_for(name, piece).update(piece, THOUGHT_TEXTS)
        if isinstance(delta.get("content"), list):
            for part in objects(delta.pop("content")):
                self._message.append("content", part.get("text"))
        self._message.update(delta, TEXTS)

    def _call_for(self, index: str, call_id: object, function: Item) -> tuple[Growing, Growing]:
        """Find the call that a piece continues. Some servers give all calls the same index."""
        if found := self._open_calls.get(index):
            call, own = found
            named_again = function.get("name") and own.fields.get("name")
            if not (named_again and call_id != call.fields.get("id") and call_id is not None):
                return found
        self._calls.append((Growing(), Growing()))
        self._open_calls[index] = self._calls[-1]
        return self._calls[-1]

    def _thought_for(self, name: str, piece: Item) -> Growing:
        """Find the thought that a piece continues. A signed or an encrypted one is complete."""
        thoughts = self._thoughts.setdefault(name, [])
        last = thoughts[-1].fields if thoughts else None
        if (
            last is None
            or last.get("signature")
            or "data" in piece
            or any(piece.get(key) != last.get(key) for key in ("type", "index"))
        ):
            thoughts.append(Growing())
        return thoughts[-1]

    def _reply(self) -> Item:
        message = self._message.whole()
        for name, thoughts in self._thoughts.items():
            message[name] = [thought.whole() for thought in thoughts]
        if self._calls:
            calls = [call.whole() | {"function": own.whole()} for call, own in self._calls]
            message["tool_calls"] = calls
        return {"choices": [self._choice.whole() | {"message": message}]}
