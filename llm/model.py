"""A model's settings say where it is, how it is spoken to and what it costs."""

import json
import re
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from inputs.fields import Name, WebAddress
from inputs.quantities import Duration
from inputs.schemas import Strict

MAX_PARAMS_BYTES = 16_000
MAX_KEY_LENGTH = 4_096
# The harness sets these itself. The spending cap rests on the output limit.
RESERVED_PARAMS = frozenset(
    {"model", "messages", "input", "tools", "stream", "n", "best_of", "background"}
    | {"max_tokens", "max_completion_tokens", "max_output_tokens"}
    | {"previous_response_id", "conversation"}
)


class Api(StrEnum):
    CHAT = "chat"
    RESPONSES = "responses"


class ToolCalls(StrEnum):
    NATIVE = "native"
    JSON = "json"


Rate = Annotated[float, Field(ge=0, le=100_000)]


class Rates(Strict):
    input: Rate | None = None
    cached_input: Rate | None = None
    cache_write: Rate | None = None
    output: Rate | None = None
    per_agent_hour: Rate | None = None


class Price(Rates):
    """A price is in US dollars per million tokens, or per hour of an agent's clock, or both.

    Cached and cache-write tokens default to the input price.
    """

    @model_validator(mode="after")
    def _whole(self) -> Self:
        by_token = {self.input, self.cached_input, self.cache_write, self.output} != {None}
        if (by_token or self.per_agent_hour is None) and None in (self.input, self.output):
            raise ValueError("must give both input and output, or else per_agent_hour")
        return self


class ModelSpec(Strict):
    name: Name
    base_url: WebAddress
    api_key_env: Name | None = None
    api: Api = Api.CHAT
    tool_calls: ToolCalls = ToolCalls.NATIVE
    context_window: int = Field(131_072, ge=1_024, le=100_000_000)
    max_output_tokens: int = Field(8_192, ge=16, le=10_000_000)
    price: Price | None = None
    params: dict[str, Any] = {}
    max_concurrent_calls: int | None = Field(None, ge=1, le=10_000)
    timeout: Duration = 600.0
    revision: Name | None = None

    @field_validator("base_url")
    @classmethod
    def _without_endpoint(cls, address: str) -> str:
        """Strip an endpoint's path from the address, since people often paste the whole of it."""
        if re.search("[?#]", address):
            raise ValueError("must end with its path, such as /v1, and have no ? or # part")
        return re.sub(r"(/chat/completions|/responses)?/*$", "", address, count=1)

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
    def output_limit(self) -> int:
        """Return the output limit, at most half the window, as servers count it against that."""
        return min(self.max_output_tokens, self.context_window // 2)
