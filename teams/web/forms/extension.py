"""This form adds time, money, steps or teams to a run."""

from dataclasses import dataclass

from inputs.faults import Fault
from teams.models import Arm
from teams.spec.schema import Extension
from teams.web.forms.fields import Field, Form


@dataclass(frozen=True)
class ExtensionForm:
    fields: dict[str, Field]
    arms: list[tuple[str, str]]
    faults: list[Fault]  # those that belong to no field


def shown(arms: list[Arm], form: Form) -> ExtensionForm:
    fields = form.fields(Extension.model_fields)
    faults = [fault for fault in form.faults if fault.field not in fields]
    return ExtensionForm(fields, [(arm.name, arm.name) for arm in arms], faults)
