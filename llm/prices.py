"""A price says what a model's tokens and an agent's time cost."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from inputs.schemas import Strict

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
