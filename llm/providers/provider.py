"""This is what pat assumes of a server that it knows nothing about. Each provider amends it."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from llm.apis import Api, Effort, Item
from llm.errors import ErrorKind
from llm.providers.complaint import REQUEST_AT_FAULT, WINDOW, Complaint

REASONING_MODELS = re.compile(
    r"think|reason|gpt-oss|qwen-?3|qwq|\br1\b|deepseek-(v4|flash)|glm-[4-9]|kimi|minimax|magistral"
    r"|gpt-[5-9]|\bo[134]\b|claude-(?!3)|gemini-(2\.5|[3-9])|grok",
    re.IGNORECASE,
)
# These are plain words that any server may use. Every provider's own are tried first.
COMMON_COMPLAINTS = (
    Complaint(
        ErrorKind.KEY,
        r"(account|organization|key|access) .{0,40}(suspended|terminated|disabled|revoked)",
        (403,),
    ),
    Complaint(
        ErrorKind.POLICY,
        r"(safety|content|usage)[ _](polic|management polic)|safety (system|filter|check)",
        (400, 403),
    ),
    Complaint(ErrorKind.KEY, r"\bkey\b|credential|permission|authori[sz]|access to model", (403,)),
    Complaint(ErrorKind.OVERFLOW, rf"maximum (prompt|model) length is {WINDOW}"),
    Complaint(ErrorKind.OVERFLOW, r"context (length|size|window)", REQUEST_AT_FAULT),
)


class Provider:
    """A provider is what is particular to one service: its address, wire, errors and prices."""

    name = ""  # as the `provider` of a model is written
    title = "Another server"
    advice = ""  # what the model form says of it
    base_url: str | None = None
    api = Api.CHAT
    api_key_env: str | None = None
    hosts: tuple[str, ...] = ()  # the domains of a hosted service
    price_table: str | None = None  # its id in genai-prices
    reports_cost = False  # in the usage of every reply
    output_limit_key = "max_tokens"  # in a request for a chat completion

    cut_remedy = (
        "Give the server a larger context (for Ollama, set OLLAMA_CONTEXT_LENGTH), "
        "or lower context_window to what it keeps."
    )
    cache_remedy = (
        "Turn on the server's prefix cache and its report of cached tokens (for vLLM, "
        '--enable-prompt-tokens-details). Claude needs api = "messages".'
    )

    complaints: tuple[Complaint, ...] = ()  # of those that fit an error, the first counts
    error_labels: tuple[str, ...] = ()  # an error's fields that tell its cause, as `code` does
    error_statuses: Mapping[str, int] = {}  # by type or code, for an error inside a stream

    def serves(self, base_url: str) -> bool:
        """Tell whether the address belongs to this hosted service."""
        host = f".{urlsplit(base_url).hostname}"
        return any(host.endswith(f".{domain}") for domain in self.hosts)

    def reasons(self, model_name: str) -> bool:
        """Tell whether the model is known to think before it answers."""
        return REASONING_MODELS.search(model_name) is not None

    def unlisted_window(self, model_name: str) -> int | None:
        """Return the size of a window that the price table leaves out, if it is known."""
        return None

    def chat_reasoning(self, effort: Effort) -> Item:
        """Return the settings of a chat completion that ask for this effort."""
        return {"reasoning_effort": effort}

    def has_cache(self, api: Api) -> bool:
        """Tell whether a request on this wire can be read from a cache."""
        return True

    def caching(self, api: Api, model_name: str, conversation: str) -> Item:
        """Return the settings that keep a conversation's requests in the provider's cache."""
        return {"prompt_cache_key": conversation} if api is Api.RESPONSES else {}

    def headers(self, api: Api) -> dict[str, str]:
        """Return the headers that this provider needs beside the key."""
        return {}


class TemplateServer(Provider):
    """Such a server runs open models, and many of those think only if their chat template says."""

    def chat_reasoning(self, effort: Effort) -> Item:
        if effort is Effort.NONE:
            return {"chat_template_kwargs": {"enable_thinking": False}}
        return {"reasoning_effort": effort, "chat_template_kwargs": {"enable_thinking": True}}
