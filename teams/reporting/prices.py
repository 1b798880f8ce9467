"""A report uses the recorded bill, with any changes of rates that its options give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from inputs.faults import Fault, InputError, shown
from llm.tariffs import MILLION, Band, Tariff
from llm.usage import Usage
from teams.models import MemberKind
from teams.reporting.options import Options, price_key

UNITS = {
    "input": "per million input tokens",
    "cached_input": "per million cached",
    "cache_write": "per million written to the cache",
    "cache_write_1h": "per million written for an hour",
    "output": "per million output tokens",
    "per_agent_hour": "per agent-hour",
}
# A rate that the user left out at the launch moves with the one that it followed from.
FOLLOWS = {"cached_input": "input", "cache_write": "input", "cache_write_1h": "cache_write"}


@dataclass(frozen=True)
class Repricing:
    """This prices a kind's calls again. `rates` replace those of its tariff, in every band."""

    tariff: Tariff
    rates: Mapping[str, float]

    def cost(self, usage: Usage, recorded: float, at: datetime) -> Decimal:
        """Give the call's new cost. Tokens whose rate stands keep their share of its bill."""
        tokens = usage.by_rate
        anew = sum(n * self.rates[name] for name, n in tokens.items() if name in self.rates)
        band = self.tariff.band(usage.input_tokens, at)
        parts = {name: n * getattr(band, name, 1) for name, n in tokens.items()}
        kept = sum(part for name, part in parts.items() if name not in self.rates)
        dollars = anew / MILLION + (recorded * kept / sum(parts.values()) if kept else 0)
        return Decimal(repr(dollars))


def priced_as(kind: MemberKind) -> str:
    """Return the kind's key in `Options.prices`: its model's name, or else its harness's."""
    return kind.model.name if kind.model else kind.harness


def launched(kind: MemberKind) -> dict[str, float]:
    """Return the rates for a short call at the moment of the launch, and for an agent's hour."""
    band = kind.tariff.band(at=kind.arm.experiment.created_at)
    hourly = kind.model.price.per_agent_hour if kind.model and kind.model.price else None
    return (band.rates if band else {}) | ({} if hourly is None else {"per_agent_hour": hourly})


def changes(kind: MemberKind, options: Options) -> dict[str, float]:
    """Return the rates that the options change. It raises InputError for half of a new price."""
    given = options.prices.get(priced_as(kind))
    if not given or kind.external:
        return {}
    before = launched(kind)
    if given.by_token and not kind.tariff.bands and None in (given.input, given.output):
        half = f"the price of {shown(priced_as(kind))} must give both input and output"
        missing = "input" if given.input is None else "output"
        raise InputError(half, field=price_key(priced_as(kind), missing))
    rates = given.model_dump(exclude_none=True)
    return {name: rate for name, rate in rates.items() if before.get(name) != rate}


def repricing(kind: MemberKind, options: Options) -> Repricing | None:
    """Return how to price the kind's calls again, or None if the options change nothing."""
    rates, before = changes(kind, options), launched(kind)
    if not rates:
        return None
    rates.pop("per_agent_hour", None)
    if not kind.tariff.bands:
        return Repricing(kind.tariff, Band.of(rates).rates if rates else {})
    own = kind.model.price.by_token if kind.model and kind.model.price else {}
    asked = options.prices[priced_as(kind)].by_token
    for name, leader in FOLLOWS.items():
        if own and name not in own | asked and leader in rates:
            rates[name] = rates[leader] * (before[name] / before[leader] if before[leader] else 1)
    return Repricing(kind.tariff, rates)


def check(kinds: Sequence[MemberKind], options: Options) -> None:
    """Raise InputError if the options give a price for a model that none of the kinds uses."""
    known = sorted({priced_as(kind) for kind in kinds if not kind.external})
    if any(kind.external and priced_as(kind) in options.prices.keys() - known for kind in kinds):
        raise InputError("can't be set for outside seats, as pat can't meter them", field="prices")
    if unknown := [name for name in options.prices if name not in known]:
        message = f"is no model of these runs. They use: {', '.join(known) or 'none'}"
        raise InputError(Fault("prices", f"{shown(name)} {message}") for name in unknown)


def in_words(rates: Mapping[str, float]) -> str:
    return ", ".join(f"${rates[name]:g} {unit}" for name, unit in UNITS.items() if name in rates)


def described(kind: MemberKind, options: Options) -> str:
    """Say what the kind's dollars rest on, for a paper's methods."""
    tariff, again = kind.tariff, repricing(kind, options)
    rates = launched(kind) | changes(kind, options) | dict(again.rates if again else {})
    distinct = {
        name: rate for name, rate in rates.items() if rate != rates.get(FOLLOWS.get(name, ""))
    }
    words = in_words(distinct)
    if tariff.table:
        words += f" ({tariff.table}{f'; {tariff.variation}' if tariff.variation else ''})"
    if tariff.reported:
        return f"as reported by the provider{f', or else {words}' if words else ''}"
    return words or "unknown"
