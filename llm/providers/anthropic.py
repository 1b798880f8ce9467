"""This is the profile of Anthropic's own API."""

import re

from llm.apis import Api
from llm.errors import ErrorKind
from llm.providers.complaint import WINDOW, Complaint
from llm.providers.provider import Provider

# Claude up to version 4.5 takes a budget of tokens to think with. Later ones take an effort.
EARLIER_CLAUDE = re.compile(r"claude-(3|[a-z]+-4([-.][015])?(?![-.]\d\b))", re.IGNORECASE)


def thinks_adaptively(model_name: str) -> bool:
    return "claude" in model_name.lower() and not EARLIER_CLAUDE.search(model_name)


class Anthropic(Provider):
    name = "anthropic"
    title = "Anthropic"
    advice = "Keep the Messages API. Through the others Claude has no cache, and costs far more."
    base_url = "https://api.anthropic.com/v1"
    api = Api.MESSAGES
    api_key_env = "ANTHROPIC_API_KEY"
    hosts = ("api.anthropic.com",)
    price_table = "anthropic"
    cache_remedy = 'Claude needs api = "messages", and any proxy must pass cache_control on.'
    error_labels = ("error_code",)
    error_statuses = {
        "authentication_error": 401,
        "billing_error": 402,
        "permission_error": 403,
        "not_found_error": 404,
        "request_too_large": 413,
        "rate_limit_error": 429,
        "timeout_error": 504,
        "overloaded_error": 529,
    }
    complaints = (
        Complaint(ErrorKind.GENERATION, r"output blocked by content filtering"),
        Complaint(
            ErrorKind.QUOTA,
            r"reached your specified (workspace )?API usage limits|enforced_spend_limit_reached"
            r"|credit balance is too low",
        ),
        Complaint(ErrorKind.OVERFLOW, rf"prompt is too long: \d+ tokens > {WINDOW}"),
        Complaint(ErrorKind.OVERFLOW, rf"exceed context limit: \d+ \+ \d+ > {WINDOW}"),
        Complaint(ErrorKind.OVERFLOW, r"(prompt|input) is too long", (400,)),
    )

    def reasons(self, model_name: str) -> bool:
        return not re.search(r"claude-3-(?!7)", model_name, re.IGNORECASE)

    def has_cache(self, api: Api) -> bool:
        return api is Api.MESSAGES

    def headers(self, api: Api) -> dict[str, str]:
        """Ask for thinking between tool calls. An earlier Claude would think only once."""
        return {"anthropic-beta": "interleaved-thinking-2025-05-14"} if api is Api.MESSAGES else {}
