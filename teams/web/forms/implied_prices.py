"""The model form shows in its empty price boxes the rates that would apply."""

from collections.abc import Mapping
from dataclasses import dataclass

from inputs.faults import InputError
from llm.prices import TOKEN_RATES
from llm.pricing import tariff_of
from llm.tariffs import Tariff
from teams.web.forms.fields import as_typed
from teams.web.forms.saved_model import PRICE_FIELDS, spec_of

NAMING_FIELDS = ("provider", "name", "base_url")
NO_RATES = dict.fromkeys(TOKEN_RATES, "")


@dataclass(frozen=True)
class ImpliedPrices:
    rates: dict[str, str]
    note: str


def implied_prices(values: Mapping[str, str]) -> ImpliedPrices:
    """Look up the form's model. Prices that are only half typed are passed over."""
    for names in (NAMING_FIELDS + PRICE_FIELDS, NAMING_FIELDS):
        try:
            tariff = tariff_of(spec_of({name: values.get(name, "") for name in names}))
        except InputError:
            continue
        band = tariff.band()
        rates = {name: as_typed(rate) for name, rate in band.rates.items()} if band else NO_RATES
        return ImpliedPrices(rates, _note(tariff))
    return ImpliedPrices(NO_RATES, "pat knows the prices of most hosted models by their names.")


def _note(tariff: Tariff) -> str:
    first = "The cost that the provider reports comes first. " if tariff.reported else ""
    if tariff.table:
        other = f"; {tariff.variation}" if tariff.variation else ""
        return f"{first}Leave these empty to use the price table ({tariff.table}){other}."
    if tariff.bands:
        return f"{first}Your prices hold for calls of any length, at any time."
    if tariff.hosted:
        return f"{first}The price table does not have this model. Enter its prices."
    return "Your own server needs no prices, unless you want its runs costed or capped."
