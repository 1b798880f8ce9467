"""This module lists the `params` of a model that are safe to show. Others may be secrets."""

from typing import Any

# A dot leads into a nested table. Each name is also listed inside `extra_body`.
LISTED = frozenset(
    {
        *("temperature", "top_p", "top_k", "min_p", "typical_p", "seed", "stop"),
        *("frequency_penalty", "presence_penalty", "repetition_penalty", "repeat_penalty"),
        *("reasoning_effort", "reasoning.effort", "reasoning.summary", "reasoning.max_tokens"),
        *("reasoning.enabled", "thinking.type", "thinking.budget_tokens", "thinking_budget"),
        *("enable_thinking", "chat_template_kwargs.enable_thinking"),
        *("chat_template_kwargs.reasoning_effort", "chat_template_kwargs.thinking"),
        *("output_config.effort", "thinking.display", "cache_control.type", "cache_control.ttl"),
        *("verbosity", "text.verbosity", "parallel_tool_calls", "service_tier"),
    }
)
SHORTEST_SECRET = 8  # shorter texts, such as "auto", are also words of a provider's own messages


def split(params: dict[str, Any], above: str = "") -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the listed parameters, nested as given, and the unlisted ones by dotted name."""
    listed: dict[str, Any] = {}
    unlisted: dict[str, Any] = {}
    for name, value in params.items():
        path = above + name
        if isinstance(value, dict):
            inside, others = split(value, f"{path}.")
            listed |= {name: inside} if inside else {}
            unlisted |= others
        elif path.removeprefix("extra_body.") in LISTED:
            listed[name] = value
        else:
            unlisted[path] = value
    return listed, unlisted


def sets_effort(params: dict[str, Any]) -> bool:
    """Tell whether the parameters name a reasoning effort, in the words of any wire."""
    tables = (params.get("reasoning"), params.get("output_config"))
    return "reasoning_effort" in params or any(
        isinstance(table, dict) and "effort" in table for table in tables
    )


def possible_secrets(params: dict[str, Any]) -> list[str]:
    """Return the strings in unlisted parameters, which a provider's error might repeat."""
    return [text for text in _texts(split(params)[1]) if len(text) >= SHORTEST_SECRET]


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    return [value] if isinstance(value, str) else []
