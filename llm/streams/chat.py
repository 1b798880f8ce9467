"""This module puts the chunks of a chat completion together."""

from llm.apis import Item, objects, table
from llm.streams.chat_calls import StreamedCalls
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
        self._thinking_part = Growing()  # Mistral's reasoning is a part of the content.
        self._calls = StreamedCalls()
        self._latest_usage: object = None  # if nothing was written after it
        self._service_tier: object = None

    def end(self) -> None:
        self.whole = self.over = True
        self.usage = self._latest_usage

    def _take(self, event: Item) -> None:
        choices = objects(event.get("choices"))
        for choice in choices:
            self._take_choice(choice)
        for holder in (table(event.get("x_groq")), *choices, event):
            if any(count for count in table(holder.get("usage")).values() if type(count) is int):
                self._latest_usage = holder["usage"]
        self._service_tier = event.get("service_tier") or self._service_tier
        if self.whole:
            self.usage = self._latest_usage

    def _take_choice(self, choice: Item) -> None:
        delta, message = table(choice.pop("delta", None)), table(choice.pop("message", None))
        if not (delta or self.begun):  # After deltas, a message only repeats them.
            delta = message
        if choice.get("finish_reason") in ("stop", "tool_calls") and self.whole:
            del choice["finish_reason"]  # Gateways add their own to the model's.
        self._choice.update(choice, ())
        self.whole |= bool(choice.get("finish_reason") or choice.get("error"))
        if any(value for name, value in delta.items() if name != "role"):
            self.begun, self._latest_usage = True, None
        self._take_delta(delta)

    def _take_delta(self, delta: Item) -> None:
        for piece in objects(delta.pop("tool_calls", None)):
            self._calls.add(piece)
        for name in THOUGHT_LISTS:
            for piece in objects(delta.pop(name, None)):
                self._add_thought(self._thoughts.setdefault(name, []), piece)
        if isinstance(delta.get("content"), list):
            for part in objects(delta.pop("content")):
                self._message.append("content", part.get("text"))
                for inner in objects(part.get("thinking")):
                    self._thinking_part.append("text", inner.get("text"))
        self._message.update(delta, TEXTS)

    def _add_thought(self, thoughts: list[Growing], piece: Item) -> None:
        """Continue the last thought if the piece can. A signed or an encrypted one is complete."""
        last = thoughts[-1].fields if thoughts else None
        if (
            last is None
            or last.get("signature")
            or "data" in piece
            or any(piece.get(key) != last.get(key) for key in ("type", "index"))
        ):
            thoughts.append(Growing())
        elif piece.get("signature") and piece.get("thinking") == thoughts[-1].text("thinking"):
            del piece["thinking"]  # LiteLLM repeats the whole thought with its signature.
        thoughts[-1].update(piece, THOUGHT_TEXTS)

    def _reply(self) -> Item:
        message = self._message.whole() | {"tool_calls": self._calls.whole()}
        for name, thoughts in self._thoughts.items():
            message[name] = [thought.whole() for thought in thoughts]
        if thinking := self._thinking_part.text("text"):
            said = [{"type": "text", "text": text}] if (text := message.get("content")) else []
            thought = {"type": "thinking", "thinking": [{"type": "text", "text": thinking}]}
            message["content"] = [thought, *said]
        choice = self._choice.whole() | {"message": message}
        return {"choices": [choice], "service_tier": self._service_tier}
