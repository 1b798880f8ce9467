"""This wire speaks the Chat Completions API."""

import re

from llm.apis import Api, Item
from llm.completion import Completion, ToolCall
from llm.errors import ErrorKind, ModelError
from llm.model import ModelSpec
from llm.usage import Usage
from llm.wires.envelope import Envelope, with_params
from llm.wires.replies import NO_TEXT, reply_of, take_call, text_of

FAILED = re.compile("error|abort|insufficient_system_resource")
BAD_GENERATION = re.compile("malformed_function_call|unexpected_tool_call|content_filter")
CUT_OFF = ("length", "max_tokens", "model_length")


class Chat(Envelope):
    path = "/chat/completions"

    def __init__(
        self, model: ModelSpec, tools: list[Item], conversation: str, schema: Item | None = None
    ) -> None:
        provider = model.profile
        wanted = {"stream_options": {"include_usage": True}}
        wanted |= provider.caching(Api.CHAT, model.name, conversation)
        wanted |= provider.chat_reasoning(model.reasoning) if model.reasoning else {}
        settings = with_params(wanted, model, tools) | {
            "model": model.name,
            provider.output_limit_key: model.output_limit,
            "stream": True,
        }
        if tools:
            settings["tools"] = [{"type": "function", "function": tool} for tool in tools]
        form = {"type": "json_schema", "json_schema": schema}
        super().__init__(
            "messages",
            settings,
            acting={"response_format": form} if schema else {},
            plain={"tool_choice": "none"} if tools else {},
        )

    def assistant(self, text: str) -> Item:
        return {"role": "assistant", "content": text}

    def results(self, calls: list[ToolCall], texts: list[str]) -> list[Item]:
        return [
            {"role": "tool", "tool_call_id": call.id, "content": text}
            for call, text in zip(calls, texts, strict=True)
        ]

    def _read(self, payload: Item, usage: Usage | None, step_number: int) -> Completion:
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
            usage=usage,
            cut_off=finish in CUT_OFF,
        )


def _finish_reason(choice: Item) -> str:
    """Return why the reply ended, or raise ModelError if the server gave up halfway."""
    finish = str(choice.get("finish_reason")).lower()
    if BAD_GENERATION.search(f"{finish} {choice.get('native_finish_reason')}".lower()):
        reason = choice.get("native_finish_reason") or choice.get("finish_reason")
        raise ModelError(ErrorKind.GENERATION, f"The reply ended with {reason}", billed=True)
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
