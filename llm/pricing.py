"""A model is billed at the user's own prices, or else at those of the price table."""

import ipaddress
from collections.abc import Mapping
from datetime import UTC, date, datetime
from urllib.parse import urlsplit

from llm import price_table
from llm.model import ModelSpec
from llm.prices import MAX_RATE
from llm.tariffs import STANDARD, Band, Tariff

# Whoever sells Claude bills a write to its cache at these multiples of the rate for input.
CLAUDE_WRITES = {"cache_write": 1.25, "cache_write_1h": 2.0}
PRIVATE_DOMAINS = (".localhost", ".local", ".internal", ".lan", ".home.arpa", ".svc", ".test")


def tariff_of(model: ModelSpec, today: date | None = None) -> Tariff:
    """Return the model's rates as they are known now. A run keeps those of its launch."""
    listed = table_tariff(model, today)
    if not (model.price and model.price.by_token):
        return listed
    own = _completed(model.price.by_token, _usual_multiples(model, listed))
    return Tariff(bands=(own,), hosted=listed.hosted, reported=listed.reported)


def own_tariff(model: ModelSpec) -> Tariff:
    """Return the user's prices alone, with no help from the table."""
    given = model.price.by_token if model.price else {}
    return Tariff(bands=(Band.of(given),) if given else (), hosted=_is_hosted(model))


def table_tariff(model: ModelSpec, today: date | None = None) -> Tariff:
    """Return the tariff that the model would have if the user gave no prices."""
    profile = model.profile
    if not _is_hosted(model):
        return Tariff()
    # A hosted provider's profile also suits other services with its API, whose prices differ.
    seller = price_table.seller_at(model.base_url) or profile.price_table
    found = price_table.listed(seller, model.name, today or datetime.now(UTC).date())
    offered = [band.service for band in found.bands]
    asked = (model.params.get(key) for key in price_table.SERVICE_PARAMS)
    return Tariff(
        bands=tuple(_with_claudes_writes(band, model) for band in found.bands),
        table=found.table,
        service=next((str(name) for name in asked if name in offered), STANDARD),
        hosted=True,
        reported=profile.reports_cost,
    )


def _is_claude(model: ModelSpec) -> bool:
    return "claude" in model.name.lower()


def _with_claudes_writes(band: Band, model: ModelSpec) -> Band:
    """Fill in the rates for writes, which the table leaves out for some who resell Claude."""
    if not _is_claude(model) or band.cache_write_1h > band.cache_write:
        return band
    rates = band.rates
    writes = {name: max(rates[name], round(band.input * n, 6)) for name, n in CLAUDE_WRITES.items()}
    return band.model_copy(update=writes)


def _usual_multiples(model: ModelSpec, listed: Tariff) -> Mapping[str, float]:
    """Return what this model's rates for the cache are known to be, as multiples of its input's."""
    band = listed.band()
    if band and band.input:
        return {name: rate / band.input for name, rate in band.rates.items() if "cache" in name}
    return CLAUDE_WRITES if _is_claude(model) else {}


def _completed(given: Mapping[str, float], multiples: Mapping[str, float]) -> Band:
    rates = {name: round(given["input"] * n, 6) for name, n in multiples.items()} | dict(given)
    if "cache_write_1h" not in given and "cache_write_1h" in rates:
        rates["cache_write_1h"] = max(rates["cache_write_1h"], rates["cache_write"])
    return Band.of({name: min(rate, MAX_RATE) for name, rate in rates.items()})


def _is_hosted(model: ModelSpec) -> bool:
    """Tell whether somebody else runs the server, as its provider says, or else its address."""
    if model.provider:
        return bool(model.profile.hosts)
    host = urlsplit(model.base_url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        return "." in host and not host.endswith(PRIVATE_DOMAINS)
