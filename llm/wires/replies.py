"""These functions read the parts of a reply that all wires have in common."""

import json

from llm.apis import Item
from llm.completion import Completion, ToolCall
from llm.errors import ErrorKind, ModelError
from llm.usage import Usage

NO_TEXT = "(no text)"  # several servers refuse an assistant message with nothing in it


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


def take_call(function: Item, given_id: object, step_number: int, calls: list[ToolCall]) -> str:
    """Add the call, as written, to `calls`, and mend in `function` what servers would refuse.

    It returns the call's id, which is a new one if the server's was missing or repeated.
    """
    call_id = given_id if isinstance(given_id, str) else ""
    if not call_id or any(call.id == call_id for call in calls):
        call_id = f"call_{step_number}_{len(calls)}"
    arguments = function.get("arguments") or ""
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments)
    calls.append(ToolCall(call_id, str(function.get("name") or ""), arguments))
    function["name"] = calls[-1].name or "unnamed"
    function["arguments"] = arguments if _is_object(arguments) else "{}"
    return call_id


def _is_object(text: str) -> bool:
    try:
        found = json.loads(text)
        json.dumps(found, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError):
        return False
    return isinstance(found, dict)


def text_of(content: object) -> str:
    """Return the text in a string or in a list of parts."""
    if isinstance(content, list):
        parts = (part for part in content if isinstance(part, dict))
        return "".join(text_of(part.get("text") or part.get("refusal")) for part in parts)
    return content if isinstance(content, str) else ""
