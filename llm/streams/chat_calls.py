"""This module sorts the pieces of a chat completion's tool calls into calls.

By the API's rules a piece's index tells its call. But servers leave the index out, use one for all
calls or a new one for each piece, and repeat or change the id and the name.
"""

import json
from itertools import pairwise

from llm.apis import Item, table
from llm.arguments import UnreadableArguments, read_arguments
from llm.streams.stream import Growing, joined


class _Call:
    def __init__(self) -> None:
        self.id: object = None
        self.name = ""
        self._pieces: list[str] = []
        self._others = Growing()

    def add(self, piece: Item, name: str, arguments: str) -> None:
        self.id = self.id or piece.get("id")
        self.name = name if name.startswith(self.name) else self.name + name
        self._pieces += [arguments] if arguments else []
        self._others.update(piece, ())

    def is_followed_by(self, call_id: object, name: str, arguments: str) -> bool:
        """Tell whether a piece with this call's index begins another call."""
        if not (name and self.name):
            return False
        other_id = bool(call_id) and call_id != self.id
        if name != self.name:
            return other_id or bool(self._pieces)  # A name may come in pieces, but comes first.
        if other_id:
            return self.is_closed()
        if call_id or not arguments.lstrip().startswith("{"):
            return False
        return self.is_closed() and self._arguments() not in ("{}", arguments)

    def is_closed(self) -> bool:
        """Tell whether the arguments so far are whole."""
        last = next((piece for piece in reversed(self._pieces) if piece.strip()), "")
        return last.rstrip().endswith(("}", '}"')) and _readable(self._arguments())

    def whole(self) -> Item:
        function = {"name": self.name, "arguments": self._arguments()}
        return self._others.whole() | {"id": self.id, "function": function}

    def _arguments(self) -> str:
        pieces, text = self._pieces, joined(self._pieces)
        each_repeats_the_last = all(later.startswith(piece) for piece, later in pairwise(pieces))
        return pieces[-1] if pieces and each_repeats_the_last and not _readable(text) else text


class StreamedCalls:
    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._by_index: dict[str, _Call] = {}
        self._by_id: dict[str, _Call] = {}

    def add(self, piece: Item) -> None:
        function = table(piece.pop("function", None))
        index, call_id = piece.pop("index", None), piece.get("id")
        name, arguments = str(function.get("name") or ""), function.get("arguments") or ""
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)
        call = self._latest_like(index, call_id, name)
        if call is None or call.is_followed_by(call_id, name, arguments):
            if not (call_id or name or arguments):
                return
            self._calls.append(call := _Call())
        call.add(piece, name, arguments)
        self._by_index[str(index)] = self._by_id[str(call.id)] = call

    def whole(self) -> list[Item]:
        return [call.whole() for call in self._calls]

    def _latest_like(self, index: object, call_id: object, name: str) -> _Call | None:
        if index is None and call_id and str(call_id) in self._by_id:
            return self._by_id[str(call_id)]
        if call := self._by_index.get(str(index)):
            return call
        if self._calls and not (call_id or name or self._calls[-1].is_closed()):
            return self._calls[-1]
        return None


def _readable(arguments: str) -> bool:
    try:
        read_arguments(arguments)
    except UnreadableArguments:
        return False
    return True
