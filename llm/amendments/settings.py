"""These amendments change a request's settings. They are never shown its conversation."""

from collections.abc import Callable

from llm.apis import Item, table

OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
THINKING_SHARE = 0.8  # the most of a lowered output limit that a budget for thinking keeps


def drop(name: str) -> Callable[[Item], None]:
    def amend(request: Item) -> None:
        request.pop(name, None)

    return amend


def stop_streaming(request: Item) -> None:
    request.pop("stream", None)
    request.pop("stream_options", None)


def allow_tools(request: Item) -> None:
    if request.get("tool_choice") in ("none", {"type": "none"}):
        del request["tool_choice"]


def rename_output_limit(request: Item) -> None:
    if "max_tokens" in request:
        request["max_completion_tokens"] = request.pop("max_tokens")


def lower_output_limit(most: int) -> Callable[[Item], None]:
    def amend(request: Item) -> None:
        for name in request.keys() & OUTPUT_LIMITS:
            request[name] = min(request[name], most)
        thinking = table(request.get("thinking"))
        if isinstance(budget := thinking.get("budget_tokens"), int) and budget >= most:
            thinking["budget_tokens"] = int(most * THINKING_SHARE)

    return amend


def ask_for_any_json(request: Item) -> None:
    """Drop the reply's schema. The Messages API has no such setting, so it is left alone."""
    form = table(request.get("response_format") or table(request.get("text")).get("format"))
    if form.get("type") == "json_schema":
        form.clear()
        form["type"] = "json_object"


def ask_for_text(request: Item) -> None:
    request.pop("response_format", None)
    for name in ("text", "output_config"):
        if table(request.get(name)).pop("format", None) and not request[name]:
            del request[name]
