"""These functions fill in the settings that a model's provider and name imply."""

from typing import Any
from urllib.parse import urlsplit

from llm import price_table
from llm.apis import Effort
from llm.providers import PROVIDERS, UNKNOWN, provider_at
from llm.providers.provider import Provider

REASONING_OUTPUT_TOKENS = 32_000  # OpenAI advises at least 25,000, and Claude 4.1 allows no more.
REASONING_PARAMS = ("reasoning", "reasoning_effort", "thinking", "output_config")
THIS_MACHINE = ("127.0.0.1", "localhost", "::1")


def implied_settings(given: dict[str, Any]) -> dict[str, Any]:
    """Return the defaults for a model, given its settings as typed and not yet checked."""
    named = PROVIDERS.get(provider_key(given.get("provider")))
    name = str(given.get("name", "")).strip()
    address = _address(given.get("base_url", named and named.base_url))
    implied = _from_provider(named, name, address) if named else {}
    if _reasons(given, named or (provider_at(address) if address else UNKNOWN), name):
        implied["max_output_tokens"] = REASONING_OUTPUT_TOKENS
    return implied


def provider_key(typed: object) -> str:
    return str(typed).strip().lower()


def _address(typed: object) -> str:
    """Return the address, or the empty string if it can't be split. Its field will say why."""
    try:
        return urlsplit(typed.strip()).geturl() if isinstance(typed, str) else ""
    except ValueError:
        return ""


def _from_provider(provider: Provider, name: str, address: str) -> dict[str, Any]:
    # The provider's key goes to somebody else's address only if the user names its variable.
    trusted = provider.serves(address) or urlsplit(address).hostname in THIS_MACHINE
    implied = {
        "base_url": provider.base_url,
        "api": provider.api,
        "api_key_env": provider.api_key_env if trusted else None,
        "context_window": price_table.context_window(provider, name[:200]),
    }
    return {key: value for key, value in implied.items() if value is not None}


def _reasons(given: dict[str, Any], provider: Provider, name: str) -> bool:
    if effort := given.get("reasoning"):
        return bool(effort != Effort.NONE)
    params = given.get("params")
    asked = isinstance(params, dict) and any(key in params for key in REASONING_PARAMS)
    return asked or provider.reasons(name[:200])
