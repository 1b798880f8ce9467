"""This module turns pydantic's errors into faults, which name the field and use plain words."""

from collections.abc import Mapping, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from inputs import commas
from inputs.faults import Fault, nearest, shown

MOST_FAULTS = 50
TABLE = "a table of keys and values"

# Pydantic's errors for a value of the wrong kind, and the kind that it wanted.
_KINDS = {
    error: kind
    for kind, errors in {
        "text": "string_type path_type url_type",
        "a whole number": "int_type int_parsing int_from_float int_parsing_size",
        "a number": "float_type float_parsing decimal_type decimal_parsing",
        "true or false": "bool_type bool_parsing",
        "a list": "list_type tuple_type set_type frozen_set_type",
        TABLE: "dict_type model_type model_attributes_type",
        "{expected}": "literal_error enum",
    }.items()
    for error in errors.split()
}
_RULES = {
    "greater_than": "must be more than {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be less than {lt}",
    "less_than_equal": "must be at most {le}",
    "finite_number": "must be a finite number",
    "string_too_short": "must have at least {min_length} characters",
    "string_too_long": "must have at most {max_length} characters",
    "string_pattern_mismatch": "must match {pattern}",
    "too_short": "must have at least {min_length} entries",
    "too_long": "must have at most {max_length} entries",
    "value_error": "{error}",
    "assertion_error": "{error}",
}


def alternatives(annotation: Any) -> list[Any]:
    """Return the types that an annotation admits, with `Annotated` and `None` taken off."""
    origin = get_origin(annotation)
    if origin is Annotated:
        return alternatives(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return [each for member in get_args(annotation) for each in alternatives(member)]
    return [] if annotation is NoneType else [annotation]


def item_type(container: Any) -> Any:
    """Return the type of a list's items or of a dict's values."""
    arguments = [each for each in get_args(container) if each is not ...]
    return arguments[-1] if arguments else Any


def explain(model: type[BaseModel], failure: ValidationError) -> list[Fault]:
    """Return one fault for each mistake, though pydantic may report a mistake several times."""
    found = [(*_locate(model, error["loc"]), error) for error in failure.errors()[:MOST_FAULTS]]
    faults: list[Fault] = []
    explained: set[str] = set()
    for field, keys, error in found:
        if error["type"] == "extra_forbidden":
            meant = nearest(str(error["loc"][-1]), keys)
            suggestion = f' Did you mean "{meant}"?' if meant else ""
            faults.append(Fault(field, f"unknown key.{suggestion} Allowed keys: {', '.join(keys)}"))
            if meant:
                explained.add(_join(_locate(model, error["loc"][:-1])[0], meant))
    for field in dict.fromkeys(field for field, _, _ in found):
        errors = [e for at, _, e in found if at == field and e["type"] != "extra_forbidden"]
        if field in explained:
            errors = [e for e in errors if e["type"] != "missing"]
        # A fault further in shows which side of a union was meant, and why a list came up short.
        if any(at.startswith((f"{field}.", f"{field}[")) for at, _, _ in found):
            errors = [e for e in errors if e["type"] not in (*_KINDS, "too_short")]
        if errors:
            faults.append(Fault(field, _describe(errors)))
    return faults


def _describe(errors: list[ErrorDetails]) -> str:
    given = errors[0]["input"]
    if isinstance(given, ValueError):  # which stands in for a value that a form could not read
        return str(given)
    specific = [error for error in errors if error["type"] not in _KINDS]
    if not specific:
        kinds = dict.fromkeys(_KINDS[e["type"]].format(**e.get("ctx", {})) for e in errors)
        wanted = " or ".join(kinds).replace("'", '"')
        advice = commas.advice(given) if "number" in wanted else ""
        return f"must be {wanted}, not {shown(given)}{advice}"
    error = specific[0]
    kind = error["type"]
    if kind == "missing":
        return "is required"
    if kind not in _RULES:
        return error["msg"].replace("Input should", "must")
    context = {key: _plain(value) for key, value in error.get("ctx", {}).items()}
    if context.get("min_length") == 1:
        return "must not be empty"
    rule = _RULES[kind].format(**context)
    # Only numbers are quoted back: text that breaks a rule may be a secret.
    return f"{rule}, not {shown(error['input'])}" if "_than" in kind else rule


def _plain(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _locate(model: type[BaseModel], location: Sequence[int | str]) -> tuple[str, list[str]]:
    """Return the field at pydantic's location, and the keys allowed in the table that holds it."""
    field = ""
    keys: list[str] = []
    node: Any = model
    for part in location:
        options = alternatives(node) or [Any]
        if len(options) > 1:
            node = _branch(options, str(part))
        elif part != "[key]":
            field = f"{field}[{part}]" if isinstance(part, int) else _join(field, part)
            members = _members(options[0])
            keys = list(members)
            node = members.get(str(part), item_type(options[0]))
    return field, keys


def _branch(options: list[Any], label: str) -> Any:
    """Return the side of a union that pydantic's label, such as `list[Arm]`, stands for."""
    names = [(getattr(get_origin(each) or each, "__name__", "?"), each) for each in options]
    named = [
        (label.index(name), -len(name), i) for i, (name, _) in enumerate(names) if name in label
    ]
    return options[min(named)[2]] if named else Any


def _members(node: Any) -> Mapping[str, Any]:
    fields = getattr(node, "model_fields", {})
    return {info.alias or name: info.annotation for name, info in fields.items()}


def _join(field: str, key: str) -> str:
    plain = key.isprintable() and 0 < len(key) <= 60
    key = key if plain else shown(key)
    return f"{field}.{key}" if field else key
