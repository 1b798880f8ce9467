"""These functions read the parts of a reply that all wires have in common."""

import json

from llm.apis import Item
from llm.completion import Completion, ToolCall
from llm.errors import ErrorKind, ModelError
from llm.usage import Usage

NO_TEXT = "(no text)"  # several servers refuse a message or a result with nothing in it


def reply_of(
    items: list[Item],
    *,
    text: str,
    reasoning: str,
    calls: list[ToolCall],
    usage: Usage | None,
    cut_off: bool,
) -> Completion:
    """Build a completion that will send `items` back. Raise ModelError if the reply is empty."""
    if not (text.strip() or reasoning.strip() or calls or cut_off):
        raise ModelError(ErrorKind.EMPTY, "The model's reply was empty", billed=True)
    # Half of a surrogate pair is valid to Python's JSON parser, and to few others.
    whole = json.dumps(items, ensure_ascii=False).encode(errors="replace").decode()
    return Completion(
        text=text,
        reasoning=reasoning,
        calls=calls,
        wire=whole,
        usage=usage or Usage(),
        estimated=usage is None,
        cut_off=cut_off,
    )


def before_last(parts: list[Item], calls: list[Item]) -> list[Item]:
    """Cut a reply's parts short of the last of its calls, and of any earlier copy of that one.

    Some servers close the JSON of a call that was cut off, so that it looks whole.
    """
    return parts[: parts.index(calls[-1])] if calls else parts


def of_type(parts: list[Item], name: str) -> list[Item]:
    return [part for part in parts if part.get("type") == name]


def without_nulls(item: Item) -> Item:
    return {name: value for name, value in item.items() if value is not None}


def text_of(content: object) -> str:
    """Return the text in a string or in a list of parts."""
    if isinstance(content, list):
        parts = (part for part in content if isinstance(part, dict))
        return "".join(text_of(part.get("text") or part.get("refusal")) for part in parts)
    return content if isinstance(content, str) else ""
