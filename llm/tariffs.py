"""A tariff holds every rate at which a model's tokens may be billed, and prices a call by them."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Self

from inputs.schemas import Strict
from llm.prices import TOKEN_RATES, Price, Rate
from llm.usage import Usage

STANDARD = "standard"
MILLION = 1_000_000


class Band(Strict):
    """These rates, in dollars per million tokens, hold from a date, a time of day and a length on.

    The rates for a long input apply to all the tokens of its call.
    """

    service: str = STANDARD
    since: date = date.min
    time_of_day: time = time.min  # in UTC
    above: int = 0  # tokens of input
    input: Rate
    cached_input: Rate
    cache_write: Rate
    cache_write_1h: Rate
    output: Rate

    @classmethod
    def of(cls, rates: Mapping[str, float]) -> Self:
        """Make a band that always holds. Cache tokens with no rate of their own cost as input."""
        write = rates.get("cache_write", rates["input"])
        implied = {"cached_input": rates["input"], "cache_write": write, "cache_write_1h": write}
        return cls.model_validate(implied | dict(rates))

    @property
    def rates(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in TOKEN_RATES}

    def cost(self, usage: Usage) -> Decimal:
        parts = (n * Decimal(str(getattr(self, name))) for name, n in usage.by_rate.items())
        return round(sum(parts, Decimal(0)) / MILLION, 12)

    def most_cost(self, usage: Usage) -> Decimal:
        dearest = max(self.input, self.cached_input, self.cache_write, self.cache_write_1h)
        read = usage.input_tokens * Decimal(str(dearest))
        return round((read + usage.output_tokens * Decimal(str(self.output))) / MILLION, 12)


class Tariff(Strict):
    """A tariff with no bands knows no price for tokens."""

    bands: tuple[Band, ...] = ()
    table: str | None = None  # the price table and its entry, unless the rates are the user's
    service: str = STANDARD  # the tier that requests ask for
    hosted: bool = False  # whether somebody sends a bill, even if its rates are unknown
    reported: bool = False  # whether the provider states the cost of every call

    @property
    def variation(self) -> str:
        """Say when other rates hold than those for a short call, or return the empty string."""
        own = [band for band in self.bands if band.service == self.service]
        lengths = sorted({band.above for band in own} - {0})
        days = sorted({band.since for band in own} - {date.min})
        cases = [
            *(f"above {length:,} tokens of input" for length in lengths),
            *(["at some times of day"] if any(band.time_of_day > time.min for band in own) else []),
            *(f"from {day}" for day in days),
        ]
        return f"other rates hold {' and '.join(cases)}" if cases else ""

    def covers(self, price: Price | None) -> bool:
        """Tell whether the model's cost is known. A price by the hour alone is for one's own."""
        return bool(self.bands or price)

    def cost(self, usage: Usage, at: datetime | None = None) -> Decimal:
        """Give the bill for a call that was answered at that moment, or else now."""
        # A gateway reports 0 for a model whose price it doesn't know.
        if usage.reported_cost or (self.reported and usage.reported_cost is not None):
            return usage.reported_cost or Decimal(0)
        band = self.band(usage.input_tokens, at, usage.service)
        return band.cost(usage) if band else Decimal(0)

    def most_cost(self, usage: Usage) -> Decimal:
        """Give the most that up to so many tokens can cost, at any time, however they are cached.

        A provider that has no room in the tier that was asked for serves the standard one.
        """
        possible = (
            band
            for band in self.bands
            if band.service in (self.service, STANDARD) and band.above < max(usage.input_tokens, 1)
        )
        return max((band.most_cost(usage) for band in possible), default=Decimal(0))

    def markup(self, usage: Usage) -> Decimal:
        """Give how many times dearer a call was than its reservation allowed for, or else 1.

        A reported cost, or a tier of service that nobody asked for, can be above these rates.
        """
        if usage.reported_cost is None and usage.service in (None, self.service):
            return Decimal(1)
        bands = (self.band(usage.input_tokens, service=each) for each in (self.service, STANDARD))
        expected = max((band.cost(usage) for band in bands if band), default=0)
        return max(self.cost(usage) / expected, Decimal(1)) if expected else Decimal(1)

    def band(
        self, input_tokens: int = 0, at: datetime | None = None, service: str | None = None
    ) -> Band | None:
        """Return the rates for a call, which by default is short, made now and served as asked."""
        moment = (at or datetime.now(UTC)).astimezone(UTC)
        wanted = service or self.service
        begun = [
            band
            for band in self.bands
            if band.service in (wanted, STANDARD)
            and band.since <= moment.date()
            and band.time_of_day <= moment.time()
            and band.above < max(input_tokens, 1)
        ]
        return max(
            begun,
            key=lambda band: (band.service == wanted, band.since, band.time_of_day, band.above),
            default=None,
        )
