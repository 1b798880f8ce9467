"""Options are the choices that shape a report. Pages, the API and the command line share them."""

from collections.abc import Collection, Mapping
from typing import Self

from pydantic import Field, field_validator

from inputs.fields import Name
from inputs.quantities import Duration
from inputs.schemas import Strict, validate
from llm.prices import Rate, Rates
from teams.analysis.pools import Axis, Score

MAX_PRICED_MODELS = 100
PRICE_PREFIX = "price."


class Options(Strict):
    axis: Axis = Field(Axis.AGENTS, description="What the budget is counted in.")
    budget: float | None = Field(None, gt=0, le=1e15, description="In the unit of the axis.")
    score: Score | None = Field(None, description="By default confirmed, where teams have one.")
    cut: Duration | None = Field(None, description="Count only this much of each team's clock.")
    # These are by model name. A rate that is left out stays as it was at the launch.
    prices: dict[Name, Rates] = Field({}, max_length=MAX_PRICED_MODELS)
    evaluation_price: Rate | None = Field(None, description="Dollars for an hour of scoring.")
    pool_unlike: bool = Field(False, description="Pool across problem versions and prompts.")

    @field_validator("axis", "score", mode="before")
    @classmethod
    def _as_pages_write_it(cls, word: object) -> object:
        return word.lower().replace("-", "_") if isinstance(word, str) else word

    @property
    def about_spend(self) -> bool:
        return self.axis in (Axis.TOKENS, Axis.DOLLARS)

    @classmethod
    def from_query(cls, query: Mapping[str, object], ignoring: Collection[str] = ()) -> Self:
        """Read the options in a query, or raise InputError.

        A rate's key is `price.RATE.MODEL`, and a blank counts as no value. `ignoring` names the
        keys that the caller reads itself.
        """
        plain: dict[str, object] = {}
        prices: dict[str, dict[str, object]] = {}
        for key, given in query.items():
            value = given.strip() if isinstance(given, str) else given
            if key in ignoring or value in ("", None):
                continue
            if key.startswith(PRICE_PREFIX):
                rate, _, model = key.removeprefix(PRICE_PREFIX).partition(".")
                prices.setdefault(model, {})[rate] = value
            else:
                plain[key] = value
        return validate(cls, {"prices": prices} | plain)

    def query(self) -> dict[str, str]:
        """Return the query that `from_query` reads as these options, without the defaults."""
        plain = self.model_dump(mode="json", exclude_defaults=True)
        rates = {
            price_key(model, rate): value
            for model, price in plain.pop("prices", {}).items()
            for rate, value in price.items()
        }
        return {key: _written(value) for key, value in (plain | rates).items()}


def price_key(model: str, rate: str) -> str:
    """Return a rate's key in a query. The model comes last, as its name may hold dots."""
    return f"{PRICE_PREFIX}{rate}.{model}"


def _written(value: object) -> str:
    return str(value).lower().removesuffix(".0")
