"""This wire speaks the Responses API, and asks the provider to store nothing."""

from llm.apis import Api, Item, table
from llm.completion import Completion, ToolCall
from llm.errors import ErrorKind, ModelError
from llm.model import ModelSpec
from llm.usage import Usage
from llm.wires.envelope import Envelope, with_params
from llm.wires.replies import NO_TEXT, reply_of, take_call, text_of

ENCRYPTED_REASONING = "reasoning.encrypted_content"


class Responses(Envelope):
    path = "/responses"

    def __init__(
        self, model: ModelSpec, tools: list[Item], conversation: str, schema: Item | None = None
    ) -> None:
        settings = responses_settings(model, tools, conversation)
        if tools:  # Strict is this API's default, and would make optional arguments required.
            settings["tools"] = [{"type": "function", **tool, "strict": False} for tool in tools]
        self._output_limit = model.output_limit
        text = table(settings.get("text"))
        acting = {"text": text | {"format": {"type": "json_schema", **schema}}} if schema else {}
        plain = {"tool_choice": "none"} if tools else {}
        super().__init__("input", settings, acting=acting, plain=plain)

    def assistant(self, text: str) -> Item:
        return _message(text)

    def results(self, calls: list[ToolCall], texts: list[str]) -> list[Item]:
        return [
            {"type": "function_call_output", "call_id": call.id, "output": text}
            for call, text in zip(calls, texts, strict=True)
        ]

    def _read(self, payload: Item, usage: Usage | None, step_number: int) -> Completion:
        output = payload.get("output")
        if not isinstance(output, list) or not all(isinstance(item, dict) for item in output):
            raise ModelError(ErrorKind.MALFORMED, "The reply holds no output", billed=True)
        # llama.cpp calls a reply completed even when it has reached the limit.
        at_limit = usage is not None and usage.output_tokens >= self._output_limit
        cut_off = _was_cut_off(payload) or at_limit
        items = list(output)
        if cut_off and items and items[-1].get("type") == "function_call":
            items.pop()  # Some servers close a truncated call's JSON, so that it looks whole.
        calls: list[ToolCall] = []
        for item in _of_type(items, "function_call"):
            item["call_id"] = take_call(item, item.get("call_id"), step_number, calls)
        return reply_of(
            _returnable(items),
            text="\n\n".join(text_of(item.get("content")) for item in _of_type(items, "message")),
            reasoning=_reasoning(_of_type(items, "reasoning")),
            calls=calls,
            usage=usage,
            cut_off=cut_off,
        )


def responses_settings(model: ModelSpec, tools: list[Item], conversation: str) -> Item:
    """Return what every request to the model holds, besides its tools and its input."""
    wanted = model.profile.caching(Api.RESPONSES, model.name, conversation)
    wanted |= {"reasoning": {"effort": model.reasoning}} if model.reasoning else {}
    settings = with_params(wanted, model, tools)
    include = settings["include"] if isinstance(settings.get("include"), list) else []
    return settings | {
        "model": model.name,
        "max_output_tokens": model.output_limit,
        "stream": True,
        "store": False,
        "include": include + [ENCRYPTED_REASONING] * (ENCRYPTED_REASONING not in include),
    }


def _message(text: str) -> Item:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "role": "assistant", "content": content}


def _of_type(items: list[Item], name: str) -> list[Item]:
    return [item for item in items if item.get("type") == name]


def _was_cut_off(payload: Item) -> bool:
    """Return whether the reply hit the output limit. Raise ModelError on any other early end."""
    status = payload.get("status") or "completed"
    details = payload.get("incomplete_details")
    reason = details.get("reason") if isinstance(details, dict) else None
    if status == "incomplete" and reason in (None, "max_output_tokens", "max_tokens"):
        return True
    if reason == "content_filter":
        raise ModelError(ErrorKind.GENERATION, f"The reply ended with {reason}", billed=True)
    if status != "completed":
        raise ModelError(ErrorKind.SERVER, f"The reply broke off: {reason or status}", billed=True)
    return False


def _reasoning(items: list[Item]) -> str:
    texts = (text_of(item.get("content")) or text_of(item.get("summary")) for item in items)
    return "\n\n".join(filter(None, texts))


def _returnable(items: list[Item]) -> list[Item]:
    """Drop reasoning that servers refuse: any that ends the reply, or is only an unstored id."""
    kept = [
        item
        for item in items
        if item.get("type") != "reasoning" or item.get("encrypted_content") or item.get("content")
    ]
    while kept and kept[-1].get("type") == "reasoning":
        kept.pop()
    return kept or [_message(NO_TEXT)]
