"""A report uses the recorded bill, with any changes of rates that its options give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from inputs.faults import Fault, InputError, shown
from llm.tariffs import MILLION, Band, Tariff
from llm.usage import Usage
from teams.models import Arm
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
    """This prices an arm's calls again. `rates` replace those of its tariff, in every band."""

    tariff: Tariff
    rates: Mapping[str, float]

    def cost(self, usage: Usage, recorded: float, at: datetime) -> float:
        """Give the call's new cost. Tokens whose rate stands keep their share of its bill."""
        tokens = usage.by_rate
        anew = sum(n * self.rates[name] for name, n in tokens.items() if name in self.rates)
        band = self.tariff.band(usage.input_tokens, at)
        parts = {name: n * getattr(band, name, 1) for name, n in tokens.items()}
        kept = sum(part for name, part in parts.items() if name not in self.rates)
        return anew / MILLION + (recorded * kept / sum(parts.values()) if kept else 0)


def priced_as(arm: Arm) -> str:
    """Return the arm's key in `Options.prices`: its model's name, or else its harness's."""
    return arm.model.name if arm.model else arm.harness


def launched(arm: Arm) -> dict[str, float]:
    """Return the rates for a short call at the moment of the launch, and for an agent's hour."""
    band = arm.tariff.band(at=arm.experiment.created_at)
    hourly = arm.model.price.per_agent_hour if arm.model and arm.model.price else None
    return (band.rates if band else {}) | ({} if hourly is None else {"per_agent_hour": hourly})


def changes(arm: Arm, options: Options) -> dict[str, float]:
    """Return the rates that the options change. It raises InputError for half of a new price."""
    given = options.prices.get(priced_as(arm))
    if not given:
        return {}
    before = launched(arm)
    if given.by_token and not arm.tariff.bands and None in (given.input, given.output):
        half = f"the price of {shown(priced_as(arm))} must give both input and output"
        missing = "input" if given.input is None else "output"
        raise InputError(half, field=price_key(priced_as(arm), missing))
    rates = given.model_dump(exclude_none=True)
    return {name: rate for name, rate in rates.items() if before.get(name) != rate}


def repricing(arm: Arm, options: Options) -> Repricing | None:
    """Return how to price the arm's calls again, or None if the options change nothing."""
    rates, before = changes(arm, options), launched(arm)
    if not rates:
        return None
    rates.pop("per_agent_hour", None)
    if not arm.tariff.bands:
        return Repricing(arm.tariff, Band.of(rates).rates if rates else {})
    own = arm.model.price.by_token if arm.model and arm.model.price else {}
    asked = options.prices[priced_as(arm)].by_token
    for name, leader in FOLLOWS.items():
        if own and name not in own | asked and leader in rates:
            rates[name] = rates[leader] * (before[name] / before[leader] if before[leader] else 1)
    return Repricing(arm.tariff, rates)


def check(arms: Sequence[Arm], options: Options) -> None:
    """Raise InputError if the options give a price for a model that none of the arms uses."""
    known = sorted({priced_as(arm) for arm in arms})
    if unknown := [name for name in options.prices if name not in known]:
        message = f"is no model of these runs. They use: {', '.join(known)}"
        raise InputError(Fault("prices", f"{shown(name)} {message}") for name in unknown)


def in_words(rates: Mapping[str, float]) -> str:
    return ", ".join(f"${rates[name]:g} {unit}" for name, unit in UNITS.items() if name in rates)


def described(arm: Arm, options: Options) -> str:
    """Say what the arm's dollars rest on, for a paper's methods."""
    tariff, again = arm.tariff, repricing(arm, options)
    rates = launched(arm) | changes(arm, options) | dict(again.rates if again else {})
    distinct = {
        name: rate for name, rate in rates.items() if rate != rates.get(FOLLOWS.get(name, ""))
    }
    words = in_words(distinct)
    if tariff.table:
        words += f" ({tariff.table}{f'; {tariff.variation}' if tariff.variation else ''})"
    if tariff.reported:
        return f"as reported by the provider{f', or else {words}' if words else ''}"
    return words or "unknown"
