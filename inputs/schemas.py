"""A strict schema refuses whatever its author did not expect."""

import math
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from inputs.commas import plain_number
from inputs.explanations import alternatives, explain, item_type
from inputs.faults import InputError, shown

MAX_NESTING = 32
Model = TypeVar("Model", bound=BaseModel)


class Strict(BaseModel):
    """A strict schema is frozen, and refuses unknown keys, NaN, infinity, and true as a number."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _read_numbers(cls, value: object, info: ValidationInfo) -> object:
        annotation = cls.model_fields[str(info.field_name)].annotation
        _check_numbers(annotation, value, MAX_NESTING)
        kinds = alternatives(annotation)
        if isinstance(value, str) and kinds in ([int], [float]):
            return plain_number(value, whole=kinds == [int])
        return value


def _check_numbers(annotation: Any, value: object, depth: int) -> None:
    """Refuse what pydantic lets by: true as 1, and NaN inside a free-form value."""
    options = alternatives(annotation)
    if isinstance(value, bool):
        if bool not in options and (int in options or float in options):
            raise ValueError(f"must be a number, not {shown(value)}")
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"must be a finite number, not {value}")
    elif isinstance(value, dict | list | tuple):
        if depth == 0:
            raise ValueError(f"must not be nested more than {MAX_NESTING} deep")
        if any(isinstance(each, type) and issubclass(each, BaseModel) for each in options):
            return  # that model checks its own fields, and names them
        inner = next((item_type(each) for each in options if item_type(each) is not Any), Any)
        for item in value.values() if isinstance(value, dict) else value:
            _check_numbers(inner, item, depth - 1)


def validate(model_cls: type[Model], data: object) -> Model:
    """Return the data as that model, or raise an InputError that names every wrong field."""
    try:
        return model_cls.model_validate(data)
    except ValidationError as failure:
        raise InputError(explain(model_cls, failure)) from None
