"""Every API's stream has this interface, and gathers its text in the same way."""

from abc import ABC, abstractmethod

from llm.apis import Item


class Stream(ABC):
    """A stream takes events, and gives the reply as the server would have sent it unstreamed."""

    def __init__(self) -> None:
        self.begun = False  # whether the model has written anything, which may then be billed
        self.whole = False  # whether the server has said why the reply ended
        self.over = False  # whether no further event is to come
        self.error: object = None
        self.usage: object = None  # set only when it counts the whole reply

    def take(self, event: Item) -> None:
        if event.get("error") or event.get("type") == "error":
            self.error, self.over = event.get("error") or event, True
            self.usage = event.get("usage") or self.usage
        else:
            self._take(event)

    def end(self) -> None:
        """Take the line with which OpenAI's servers end a stream."""
        self.over = True

    def payload(self) -> Item:
        reply = {"error": self.error} if self.error else self._reply()
        return reply | {"usage": self.usage}

    @abstractmethod
    def _take(self, event: Item) -> None: ...

    @abstractmethod
    def _reply(self) -> Item: ...


class Growing:
    """This is a JSON object whose texts arrive in pieces."""

    def __init__(self, **fields: object) -> None:
        self.fields: Item = fields
        self._pieces: dict[str, list[str]] = {}

    def append(self, name: str, piece: object) -> None:
        if isinstance(piece, str):
            self._pieces.setdefault(name, []).append(piece)

    def update(self, delta: Item, texts: tuple[str, ...]) -> None:
        """Append to the fields named in `texts`, and replace the others unless they are empty."""
        for name, value in delta.items():
            if name in texts and isinstance(value, str):
                self.append(name, value)
            elif value or (value is not None and name not in self.fields):
                self.fields[name] = value

    def text(self, name: str) -> str:
        return joined(self._pieces.get(name, []))

    def whole(self) -> Item:
        texts = {name: self.text(name) for name in self._pieces}
        return self.fields | {
            name: text for name, text in texts.items() if text or name not in self.fields
        }


def joined(pieces: list[str]) -> str:
    """Join the pieces, and with them the halves of any character that was split between two."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
