"""This is the profile of Google's Gemini API, through its OpenAI-compatible endpoint."""

import re

from llm.errors import ErrorKind
from llm.providers.complaint import WINDOW, Complaint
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
    error_labels = ("reason", "quotaId")
    complaints = (
        Complaint(ErrorKind.GENERATION, r"MALFORMED_FUNCTION_CALL"),
        Complaint(ErrorKind.POLICY, r"PROHIBITED_CONTENT"),
        Complaint(ErrorKind.KEY, r"API_KEY_INVALID|valid API key|API key (not valid|expired)"),
        Complaint(ErrorKind.QUOTA, r"quotaId=\S*PerDay"),
        Complaint(ErrorKind.OVERFLOW, rf"exceeds the maximum number of tokens allowed \(?{WINDOW}"),
        Complaint(ErrorKind.OVERFLOW, r"input token count.{0,20} exceeds", (400,)),
    )

    def reasons(self, model_name: str) -> bool:
        return not re.search(r"gemini-(1|2\.0)|gemma", model_name, re.IGNORECASE)

    def unlisted_window(self, model_name: str) -> int | None:
        return 1_048_576 if re.search(r"gemini-[\d.]+-pro|gemini-pro-latest", model_name) else None
