"""These functions read a tool call's arguments, in the forms in which servers send them.

Nothing is ever added to complete them, and nothing is chosen where two readings are possible.
"""

import json
import re
from contextlib import suppress

from llm.apis import Item

MAX_ENCODINGS = 3
MAX_REPEATS = 64
OPENING_FENCE = re.compile(r"\s*(```\w*)?\s*")
# These may follow a whole object: a brace too many, a fence's end, or a template's closing token.
LEFTOVER = re.compile(r"(?:[\s}]|```|<\|\w+\|>|</\w+>)*")
WRAPPERS = ("arguments", "parameters")
NOTHING = ("", "null", "None")


class UnreadableArguments(ValueError):
    """The message completes a sentence that begins with "The arguments"."""


def read_arguments(text: str, encodings: int = MAX_ENCODINGS) -> Item:
    """Return the one JSON object that the text holds, or raise UnreadableArguments."""
    values = _values(text)
    if len(values) == 1 and isinstance(values[0], str) and encodings > 1:
        return read_arguments(values[0], encodings - 1)
    objects: list[Item] = []
    for value in values:
        if not isinstance(value, dict | None):
            raise UnreadableArguments("must be a JSON object")
        if value and value not in objects:  # Streams send {} first, or the whole once more.
            objects.append(value)
    if len(objects) > 1:
        raise UnreadableArguments("are several JSON objects. Make one call for each")
    return objects[0] if objects else {}


def _values(text: str) -> list[object]:
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_object)
    values: list[object] = []
    at = _past(OPENING_FENCE, text, 0)
    while at < len(text):
        if len(values) == MAX_REPEATS:
            raise UnreadableArguments("must be one JSON object")
        try:
            value, at = decoder.raw_decode(text, at)
        except UnreadableArguments:
            raise
        except (ValueError, RecursionError) as error:
            raise UnreadableArguments(f"are not valid JSON: {error}") from None
        values.append(value)
        at = _past(LEFTOVER, text, at)
    return values


def _past(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def _object(pairs: list[tuple[str, object]]) -> Item:
    found: Item = {}
    for name, value in pairs:
        if found.setdefault(name, value) is not value and found[name] != value:
            raise UnreadableArguments(f"give {name[:60]!r} two values")
    return found


def fitted(arguments: Item, parameters: Item) -> Item:
    """Return the arguments for a tool with this schema, less those that stand for no value.

    Many servers read each value as text, so a list may come as the JSON for one.
    """
    fields = parameters["properties"]
    for name in WRAPPERS:
        if list(arguments) == [name] and name not in fields and isinstance(arguments[name], dict):
            arguments = arguments[name]
    given = {}
    for name, value in arguments.items():
        kind = fields.get(name, {}).get("type", "string")
        if isinstance(value, str) and kind != "string":
            if value.strip() in NOTHING:
                continue
            if kind in ("array", "object") and value.lstrip().startswith(("[", "{")):
                with suppress(ValueError, RecursionError):
                    value = json.loads(value, strict=False)
        if value is not None:
            given[name] = value
    return given
