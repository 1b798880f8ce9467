"""A report uses the prices of the launch, with any changes that its options give."""

from collections.abc import Sequence

from inputs.faults import Fault, InputError, shown
from inputs.schemas import validate
from llm.prices import Price
from teams.models import Arm
from teams.reporting.options import Options, price_key


def priced_as(arm: Arm) -> str:
    """Return the arm's key in `Options.prices`: its model's name, or else its harness's."""
    return arm.model.name if arm.model else arm.harness


def changes(arm: Arm, options: Options) -> dict[str, float]:
    """Return the rates in the options that differ from those of the launch."""
    given = options.prices.get(priced_as(arm))
    rates = given.model_dump(exclude_none=True) if given else {}
    return {name: rate for name, rate in rates.items() if _launched(arm).get(name) != rate}


def price(arm: Arm, options: Options) -> Price | None:
    """Return the arm's price, if it has one. It raises InputError if only half of one is given."""
    rates = _launched(arm) | changes(arm, options)
    try:
        return validate(Price, rates) if rates else None
    except InputError as error:
        half = f"the price of {shown(priced_as(arm))} {error.faults[0].message}"
        missing = "output" if "input" in rates else "input"
        raise InputError(half, field=price_key(priced_as(arm), missing)) from None


def check(arms: Sequence[Arm], options: Options) -> None:
    """Raise InputError if the options give a price for a model that none of the arms uses."""
    known = sorted({priced_as(arm) for arm in arms})
    if unknown := [name for name in options.prices if name not in known]:
        message = f"is no model of these runs. They use: {', '.join(known)}"
        raise InputError(Fault("prices", f"{shown(name)} {message}") for name in unknown)


def in_words(rates: Price) -> str:
    units = {
        "input": "per million input tokens",
        "cached_input": "per million cached",
        "cache_write": "per million written to the cache",
        "output": "per million output tokens",
        "per_agent_hour": "per agent-hour",
    }
    given = rates.model_dump(exclude_none=True)
    return ", ".join(f"${rate:g} {units[name]}" for name, rate in given.items())


def _launched(arm: Arm) -> dict[str, float]:
    return arm.model.price.model_dump(exclude_none=True) if arm.model and arm.model.price else {}
