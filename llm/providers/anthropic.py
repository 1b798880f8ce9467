"""This is the profile of Anthropic's own API."""

import re

from llm.apis import Api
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
    cache_remedy = 'Set api = "messages", and use no proxy that drops cache_control.'

    def reasons(self, model_name: str) -> bool:
        return not re.search(r"claude-3-(?!7)", model_name, re.IGNORECASE)

    def has_cache(self, api: Api) -> bool:
        return api is Api.MESSAGES

    def headers(self, api: Api) -> dict[str, str]:
        """Ask for thinking between tool calls. An earlier Claude would think only once."""
        return {"anthropic-beta": "interleaved-thinking-2025-05-14"} if api is Api.MESSAGES else {}
