"""This is the profile of Google's Gemini API, through its OpenAI-compatible endpoint."""

import re

from llm.providers.provider import Provider


class Gemini(Provider):
    name = "gemini"
    title = "Gemini"
    advice = "Use a key from Google AI Studio."
    base_url = "https://generativelanguage.googleapis.com/v1beta/openai"
    api_key_env = "GEMINI_API_KEY"
    hosts = ("generativelanguage.googleapis.com",)
    price_table = "google"
    cache_remedy = (
        "Gemini caches from version 2.5 on, but promises no hit. Watch the run's Health page."
    )

    def reasons(self, model_name: str) -> bool:
        return not re.search(r"gemini-(1|2\.0)|gemma", model_name, re.IGNORECASE)
