"""These functions look up hosted models in the table that the genai-prices package keeps.

They read the copy that is installed with the package, and fetch nothing. It takes 12 MB and is
seldom needed, so each function imports it when it is called.
"""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from importlib.metadata import version
from itertools import product
from typing import TYPE_CHECKING

from llm.providers.provider import Provider
from llm.tariffs import STANDARD, Band, Tariff

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, PriceVariant

RATE_KEYS = {
    "input": "input_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
    "output": "output_mtok",
}
SERVICE_PARAMS = ("speed", "service_tier")


def context_window(provider: Provider, model_name: str) -> int | None:
    """Return the size of a hosted model's window in tokens, if it is known."""
    entry = _entry(provider.price_table, model_name)
    return (entry.context_window if entry else None) or provider.unlisted_window(model_name)


def seller_at(base_url: str) -> str | None:
    """Return the table's id for the service that has this address."""
    if not base_url.startswith("https:"):
        return None
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider(None, None, base_url).id
    except LookupError:
        return None


def listed(seller: str | None, model_name: str, today: date) -> Tariff:
    """Return the model's rates from today on. The tariff is empty if the table has none."""
    entry = _entry(seller, model_name)
    if entry is None:
        return Tariff()
    days, times = _turning_points(entry, today)
    bands = []
    for (service, context), day, moment in product(_services(entry).items(), days, times):
        prices = entry.get_prices(datetime.combine(day, moment, UTC), context)
        if prices.input_mtok is None or prices.output_mtok is None:
            return Tariff()  # The table lists free and unpriced models alike.
        since = day if day > today else date.min
        when = {"service": service, "since": since, "time_of_day": moment}
        bands += [band.model_copy(update=when) for band in _by_length(prices)]
    source = f"genai-prices {version('genai-prices')}, {seller}/{entry.id}"
    return Tariff(bands=tuple(bands), table=source)


def _entry(seller: str | None, model_name: str) -> "ModelInfo | None":
    if seller is None:
        return None
    from genai_prices.data_snapshot import get_snapshot

    name = model_name.removeprefix("models/")  # as Gemini lists its models
    try:
        return get_snapshot().find_provider_model(name, None, seller, None)[1]
    except LookupError:
        return None


def _services(entry: "ModelInfo") -> dict[str, dict[str, str]]:
    """Return the tiers that have rates of their own, each with the setting that asks for it."""
    asked = (variant.when for variant in _variants(entry))
    return {STANDARD: {}} | {name: when for when in asked for name in when.values()}


def _variants(entry: "ModelInfo") -> list["PriceVariant"]:
    """Return the rates of the tiers of service. The table also has rates for batches."""
    variants = entry.price_variants or ()
    return [each for each in variants if set(each.when) <= {*SERVICE_PARAMS} and vars(each.prices)]


def _turning_points(entry: "ModelInfo", today: date) -> tuple[list[date], list[time]]:
    """Return the days and the times of day at which the rates may change."""
    from genai_prices.types import StartDateConstraint, TimeOfDateConstraint

    periods = entry.prices if isinstance(entry.prices, list) else []
    rules = [each.constraint for each in periods]
    rules += [each.constraint for each in _variants(entry)]
    days, times = {today}, {time.min}
    for rule in rules:
        if isinstance(rule, StartDateConstraint):
            days.add(max(rule.start_date, today))
        elif isinstance(rule, TimeOfDateConstraint):
            for edge in (rule.start_time, rule.end_time):
                times.add(datetime.combine(today, edge, edge.tzinfo or UTC).astimezone(UTC).time())
    return sorted(days), sorted(times)


def _by_length(prices: "ModelPrice") -> Iterator[Band]:
    from genai_prices.types import TieredPrices, calc_unit_price

    given = {name: getattr(prices, key) for name, key in RATE_KEYS.items()}
    tiered = (price for price in given.values() if isinstance(price, TieredPrices))
    for above in sorted({0, *(tier.start for price in tiered for tier in price.tiers)}):
        rates = {
            name: float(calc_unit_price(price, 1, above + 1, 1))
            for name, price in given.items()
            if price is not None
        }
        yield Band.of(rates).model_copy(update={"above": above})
