"""These functions turn the model form into a model's spec, and a saved model into the form."""

import json
from collections.abc import Mapping

from inputs.faults import Fault, InputError
from inputs.json_text import object_or_error
from inputs.quantities import format_duration
from inputs.schemas import validate
from llm.apis import Api, Effort, ToolCalls
from llm.model import ModelSpec
from llm.prices import Rates
from teams.models import SavedModel
from teams.web.forms.fields import as_typed, filled

PRICE_FIELDS = tuple(f"price.{name}" for name in Rates.model_fields)
PLAIN_FIELDS = (
    "provider",
    "name",
    "base_url",
    "context_window",
    "max_output_tokens",
    "revision",
    "api",
    "tool_calls",
    "max_concurrent_calls",
    "reasoning",
    "timeout",
    "idle_timeout",
)
LIMITS = ("context_window", "max_output_tokens")
FIELDS = ("label", "key", "params", *PLAIN_FIELDS, *PRICE_FIELDS)
# Each list's empty choice is the default.
CHOICES = {
    "api_choices": [(api.value, api.label) for api in Api],
    "reasoning_choices": [(effort.value, effort.value) for effort in Effort],
    "tool_call_choices": [(ToolCalls.JSON.value, "JSON")],
}


def values_of(model: SavedModel) -> dict[str, str]:
    """Return the form's value for every field but the key."""
    config = model.config
    prices = {f"price.{name}": rate for name, rate in (config.get("price") or {}).items()}
    values = {name: as_typed((config | prices).get(name)) for name in PLAIN_FIELDS + PRICE_FIELDS}
    params = json.dumps(config["params"], ensure_ascii=False) if config.get("params") else ""
    for name in ("timeout", "idle_timeout"):
        if (seconds := getattr(model.spec, name)).is_integer():
            values[name] = format_duration(seconds)
    # A limit that follows from the name is left empty, so that it follows a new name too.
    implied = ModelSpec.model_validate({k: v for k, v in config.items() if k not in LIMITS})
    values |= {name: "" for name in LIMITS if getattr(implied, name) == config.get(name)}
    return values | {"label": model.label, "params": params}


def spec_of(values: Mapping[str, str]) -> ModelSpec:
    """Read the form as a model's spec, or raise InputError."""
    given = filled(values)
    given.pop("label", None)
    if "api_key_env" in given:
        raise InputError("is for experiment files. Enter the key itself", field="api_key_env")
    price = {name.removeprefix("price."): given.pop(name) for name in PRICE_FIELDS if name in given}
    data: dict[str, object] = {"price": price or None, "api_key_env": None, **given}
    if "params" in given:
        data["params"] = object_or_error(given["params"])
    try:
        return validate(ModelSpec, data)
    except InputError as error:
        raise InputError([_in_a_box(fault, price) for fault in error.faults]) from None


def address_of(values: Mapping[str, str]) -> str | None:
    """Return the form's address as it would be saved, whatever else is wrong with the form."""
    try:
        server = {name: values.get(name, "") for name in ("provider", "base_url")}
        return spec_of(server | {"name": "any"}).base_url
    except InputError:
        return None


def _in_a_box(fault: Fault, price: Mapping[str, str]) -> Fault:
    """A fault in the prices as a whole is shown at the one that is missing."""
    if fault.field != "price":
        return fault
    return Fault("price.output" if "input" in price else "price.input", fault.message)
