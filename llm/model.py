"""A model's settings say where it is, how it is spoken to and what it costs."""

import json
import re
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from inputs.fields import Name, WebAddress
from inputs.quantities import Duration
from inputs.schemas import Strict
from llm.apis import Api, Effort, ToolCalls
from llm.defaults import implied_settings, provider_key
from llm.parameters import sets_effort
from llm.prices import Price
from llm.providers import PROVIDERS, provider_at
from llm.providers.provider import Provider

MAX_PARAMS_BYTES = 16_000
MAX_KEY_LENGTH = 4_096
# The harness sets these itself. The spending cap rests on the output limit.
RESERVED_PARAMS = frozenset(
    {"model", "messages", "input", "tools", "stream", "n", "best_of", "background"}
    | {"max_tokens", "max_completion_tokens", "max_output_tokens"}
    | {"previous_response_id", "conversation"}
)


class ModelSpec(Strict):
    provider: str | None = None
    name: Name
    base_url: WebAddress
    api_key_env: Name | None = None
    api: Api = Api.CHAT
    tool_calls: ToolCalls = ToolCalls.NATIVE
    reasoning: Effort | None = None
    context_window: int = Field(131_072, ge=1_024, le=100_000_000)
    max_output_tokens: int = Field(8_192, ge=16, le=10_000_000)
    price: Price | None = None
    params: dict[str, Any] = {}
    max_concurrent_calls: int | None = Field(None, ge=1, le=10_000)
    timeout: Duration = 3_600.0
    idle_timeout: Duration = 600.0
    revision: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, given: object) -> object:
        """Fill in what was left out. A stored model has every key, so it never changes."""
        return implied_settings(given) | given if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _one_effort(self) -> Self:
        if self.reasoning and sets_effort(self.params):
            raise ValueError("must not set an effort both in reasoning and in params")
        return self

    @field_validator("provider")
    @classmethod
    def _a_known_provider(cls, name: str | None) -> str | None:
        if name is not None and provider_key(name) not in PROVIDERS:
            raise ValueError(
                f"must be one of {', '.join(PROVIDERS)}. For another server, give only base_url"
            )
        return name and provider_key(name)

    @field_validator("base_url")
    @classmethod
    def _without_endpoint(cls, address: str) -> str:
        """Strip an endpoint's path from the address, since people often paste the whole of it."""
        if re.search("[?#]", address):
            raise ValueError("must end with its path, such as /v1, and have no ? or # part")
        return re.sub(r"(/chat/completions|/responses|/messages)?/*$", "", address, count=1)

    @field_validator("api_key_env")
    @classmethod
    def _a_variable_name(cls, name: str | None) -> str | None:
        if name and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise ValueError("must be the name of an environment variable, not the key itself")
        return name

    @field_validator("params")
    @classmethod
    def _free_params(cls, params: dict[str, Any]) -> dict[str, Any]:
        if taken := sorted(RESERVED_PARAMS & params.keys()):
            raise ValueError(
                f"must not set {', '.join(taken)}, which pat sets itself "
                "(limit replies with the model's max_output_tokens)"
            )
        try:
            text = json.dumps(params, ensure_ascii=False).encode()
        except (TypeError, ValueError):
            raise ValueError("must hold only text, numbers, booleans, lists and tables") from None
        if len(text) > MAX_PARAMS_BYTES or b"\\u0000" in text:
            raise ValueError(f"must be at most {MAX_PARAMS_BYTES:,} bytes of JSON, with no NUL")
        return params

    @property
    def profile(self) -> Provider:
        """Return the profile of the named provider, or else of the one that has this address."""
        return PROVIDERS[self.provider] if self.provider else provider_at(self.base_url)

    @property
    def output_limit(self) -> int:
        """Return the output limit, at most half the window, as servers count it against that."""
        return min(self.max_output_tokens, self.context_window // 2)
