"""An envelope is the part of a request that is the same in every call, serialised once."""

import json

from llm.model import ModelSpec
from llm.wires.wire import Item

TOOL_PARAMS = ("tool_choice", "parallel_tool_calls")


class Envelope:
    """Every request of this wire holds `settings`, and the conversation under the key `field`.

    A request for plain text forbids tool calls, and any other adds the settings in `acting`.
    """

    def __init__(self, field: str, settings: Item, *, acting: Item) -> None:
        plain = {"tool_choice": "none"} if "tools" in settings else {}
        self._acting, self._plain = (
            f'{json.dumps(settings | more)[:-1]}, "{field}": [' for more in (acting, plain)
        )

    def body(self, messages: list[str], *, plain: bool = False) -> bytes:
        return f"{self._plain if plain else self._acting}{', '.join(messages)}]}}".encode()

    def user(self, text: str) -> Item:
        return {"role": "user", "content": text}


def params_of(model: ModelSpec, tools: list[Item]) -> Item:
    """Return the user's parameters, less those that servers refuse in a request with no tools."""
    return {name: value for name, value in model.params.items() if tools or name not in TOOL_PARAMS}
