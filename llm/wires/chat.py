"""This wire speaks the Chat Completions API."""

import re
from urllib.parse import urlsplit

from llm.completion import Completion, ToolCall
from llm.errors import ErrorKind, ModelError
from llm.model import ModelSpec
from llm.wires.envelope import Envelope, params_of
from llm.wires.replies import NO_TEXT, reply_of, take_call, text_of, usage_of
from llm.wires.wire import Item

FAILED = re.compile("error|abort|insufficient_system_resource|malformed_function_call")
CUT_OFF = ("length", "max_tokens", "model_length")


class Chat(Envelope):
    path = "/chat/completions"

    def __init__(self, model: ModelSpec, tools: list[Item], schema: Item | None = None) -> None:
        # OpenAI's reasoning models refuse max_tokens, and many other servers know nothing else.
        host = urlsplit(model.base_url).hostname or ""
        openai = host.endswith((".openai.com", ".azure.com"))
        settings = params_of(model, tools) | {
            "model": model.name,
            "max_completion_tokens" if openai else "max_tokens": model.output_limit,
        }
        if tools:
            settings["tools"] = [{"type": "function", "function": tool} for tool in tools]
        form = {"type": "json_schema", "json_schema": schema}
        super().__init__("messages", settings, acting={"response_format": form} if schema else {})

    def results(self, calls: list[ToolCall], texts: list[str]) -> list[Item]:
        return [
            {"role": "tool", "tool_call_id": call.id, "content": text}
            for call, text in zip(calls, texts, strict=True)
        ]

    def parse(self, payload: Item, step_number: int) -> Completion:
        """Read a reply, or raise ModelError. Keep its message, less what servers would refuse."""
        try:
            choice = payload["choices"][0]
            finish = _finish_reason(choice)
            message = _returnable(choice["message"])
            calls = _take_calls(message, step_number, cut_off=finish in CUT_OFF)
        except (LookupError, TypeError, AttributeError):
            raise ModelError(
                ErrorKind.MALFORMED, "The reply holds no message", billed=True
            ) from None
        text = text_of(message["content"] or message.get("refusal"))
        if not calls and not text_of(message["content"]).strip():
            message["content"] = text.strip() or NO_TEXT
        return reply_of(
            [message],
            text=text,
            reasoning=text_of(
                message.get("reasoning_content")
                or message.get("reasoning")
                or message.get("reasoning_details")
            ),
            calls=calls,
            usage=usage_of(payload.get("usage"), "prompt_tokens", "completion_tokens"),
            cut_off=finish in CUT_OFF,
        )


def _finish_reason(choice: Item) -> str:
    """Return why the reply ended, or raise ModelError if the server gave up halfway."""
    finish = str(choice.get("finish_reason")).lower()
    if (error := choice.get("error")) or FAILED.search(finish):
        detail = error.get("message") if isinstance(error, dict) else error
        raise ModelError(ErrorKind.SERVER, f"The reply broke off: {detail or finish}", billed=True)
    return finish


def _returnable(message: Item) -> Item:
    """Drop nulls and annotations from a message: strict servers write them but refuse them."""
    kept = {k: v for k, v in message.items() if v is not None and k != "annotations"}
    return kept | {"role": "assistant", "content": message.get("content")}


def _take_calls(message: Item, step_number: int, *, cut_off: bool) -> list[ToolCall]:
    items = list(message.pop("tool_calls", []))
    if cut_off:  # Some servers close a truncated call's JSON, so that it looks whole.
        items = items[:-1]
    calls: list[ToolCall] = []
    for item in items:
        item["id"] = take_call(item["function"], item.get("id"), step_number, calls)
        item["type"] = item.get("type") or "function"
    if items:
        message["tool_calls"] = items
    return calls
