"""This is the profile of OpenAI's own API."""

import re

from llm.apis import Api, Item
from llm.providers.provider import Provider


class OpenAI(Provider):
    name = "openai"
    title = "OpenAI"
    advice = "Newer reasoning models call tools only through the Responses API."
    base_url: str | None = "https://api.openai.com/v1"
    api = Api.RESPONSES
    api_key_env = "OPENAI_API_KEY"
    hosts: tuple[str, ...] = ("api.openai.com",)
    price_table = "openai"
    output_limit_key = "max_completion_tokens"  # Its reasoning models refuse max_tokens.
    cache_remedy = "Use a model from GPT-4o on, as older ones have no cache."

    def reasons(self, model_name: str) -> bool:
        return not re.search(r"gpt-[34]", model_name, re.IGNORECASE)

    def caching(self, api: Api, model_name: str, conversation: str) -> Item:
        return {} if api is Api.MESSAGES else {"prompt_cache_key": conversation}
