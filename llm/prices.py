"""A price is what the user says that a model's tokens and an agent's time cost."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from inputs.schemas import Strict

MAX_RATE = 100_000
Rate = Annotated[float, Field(ge=0, le=MAX_RATE)]
TOKEN_RATES = ("input", "cached_input", "cache_write", "cache_write_1h", "output")


class Rates(Strict):
    input: Rate | None = None
    cached_input: Rate | None = None
    cache_write: Rate | None = None
    cache_write_1h: Rate | None = None
    output: Rate | None = None
    per_agent_hour: Rate | None = None

    @property
    def by_token(self) -> dict[str, float]:
        """Return those of the rates for tokens that are given."""
        return self.model_dump(include=set(TOKEN_RATES), exclude_none=True)


class Price(Rates):
    """A price is in US dollars per million tokens, or per hour of an agent's clock, or both.

    A rate for the cache that is left out follows from the rate for input.
    """

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if (self.by_token or self.per_agent_hour is None) and None in (self.input, self.output):
            raise ValueError("must give both input and output, or else per_agent_hour")
        return self
