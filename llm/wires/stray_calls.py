"""A stray call is one that a server's parser missed, and left in the text or the reasoning."""

import json
import re
from collections.abc import Collection

from llm.arguments import UnreadableArguments, read_arguments
from llm.completion import ToolCall

OPENING, CLOSING = "<tool_call>", "</tool_call>"
FUNCTION = re.compile(r"<function=([\w.-]+)>(.*)</function>", re.DOTALL)
PARAMETER = re.compile(r"\s*<parameter=(\w+)>\n?(.*?)\n?", re.DOTALL)


def stray_calls(text: str, tools: Collection[str]) -> tuple[str, list[ToolCall]]:
    """Split a text into its words and the calls with which it ends. The calls have no ids.

    A call that the model went on to write about may be a quotation or a draft. So there are no
    calls unless all from the first of them on is whole calls to these tools.
    """
    words, *blocks = text.split(OPENING)
    calls = [call for block in blocks if (call := _call(block.strip())) and call.name in tools]
    return (words.rstrip(), calls) if calls and len(calls) == len(blocks) else (text, [])


def _call(block: str) -> ToolCall | None:
    if not block.endswith(CLOSING):
        return None
    inside = block.removesuffix(CLOSING).strip()
    function = FUNCTION.fullmatch(inside)
    return _from_tags(function[1], function[2]) if function else _from_json(inside)


def _from_json(text: str) -> ToolCall | None:
    try:
        found = read_arguments(text)
    except UnreadableArguments:
        return None
    if found.keys() != {"name", "arguments"}:
        return None
    return ToolCall("", str(found["name"]), json.dumps(found["arguments"], ensure_ascii=False))


def _from_tags(name: str, text: str) -> ToolCall | None:
    *parameters, rest = text.split("</parameter>")
    values = {found[1]: found[2] for found in map(PARAMETER.fullmatch, parameters) if found}
    if rest.strip() or not len(values) == len(parameters) == text.count("<parameter="):
        return None
    return ToolCall("", name, json.dumps(values, ensure_ascii=False))
