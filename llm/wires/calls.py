"""This module turns the calls that a server wrote into calls to run, and calls to send back."""

import json
import re

from llm.arguments import UnreadableArguments, read_arguments
from llm.completion import ToolCall

# A chat template's own marks around a name, as in functions.shell:0 or shell<|channel|>commentary.
MARKED_NAME = re.compile(r"(?:(?:functions|default_api)[.:])?([\w-]+)(?::\d+)?\s*(?:<\|.*)?", re.S)
LONGEST_NAME = 64


class Calls:
    """This gathers one reply's calls, in `taken`."""

    def __init__(self, step_number: int) -> None:
        self.taken: list[ToolCall] = []
        self._step_number = step_number
        self._by_id: dict[str, ToolCall] = {}
        self._ids_tell_apart = True

    def take(self, given_id: object, name: object, arguments: object) -> ToolCall | None:
        """Add a call, and return it as any server takes it back, or None if it came before.

        The server's id is kept if it can be, as some models read their own ids.
        """
        call_id = given_id if isinstance(given_id, str) else ""
        name = _unmarked(str(name or "").strip())
        to_run, to_send = _mended(arguments)
        if self._ids_tell_apart and self._by_id.get(call_id) == ToolCall(call_id, name, to_run):
            return None
        if not call_id or call_id in self._by_id:
            call_id, self._ids_tell_apart = made_id(self._step_number, len(self.taken)), False
        self._by_id[call_id] = ToolCall(call_id, name, to_run)
        self.taken.append(self._by_id[call_id])
        plain_name = re.sub(r"[^A-Za-z0-9_-]", "_", name[:LONGEST_NAME])
        return ToolCall(call_id, plain_name or "unnamed", to_send)


def made_id(turn: int, index: int) -> str:
    """Return an id of nine letters and digits, the only form that Mistral's models take."""
    return f"c{turn:05x}{index:03x}"


def _unmarked(name: str) -> str:
    found = MARKED_NAME.fullmatch(name)
    return found[1] if found else name


def _mended(written: object) -> tuple[str, str]:
    """Return the arguments to run and those to send back. Servers refuse all but an object."""
    text = written if isinstance(written, str) else json.dumps(written, ensure_ascii=False)
    if _is_plain_object(text):
        return text, text
    try:
        mended = json.dumps(read_arguments(text), ensure_ascii=False)
    except UnreadableArguments:
        return text, "{}"
    return (mended, mended) if _is_plain_object(mended) else (text, "{}")


def _is_plain_object(text: str) -> bool:
    try:
        found = json.loads(text)
        json.dumps(found, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError):
        return False
    return isinstance(found, dict)
