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
    takes_teams: bool  # whether teams can be added to any arm
    teams_help: str
    has_marks: bool


def shown(arms: list[Arm], form: Form) -> ExtensionForm:
    fields = form.fields(Extension.model_fields)
    faults = [fault for fault in form.faults if fault.field not in fields]
    closed = [arm for arm in arms if not arm.takes_teams]
    return ExtensionForm(
        fields=fields,
        arms=[(arm.name, arm.name) for arm in arms],
        faults=faults,
        takes_teams=len(closed) < len(arms),
        teams_help="Choose an arm that has no schedule and no repeats." if closed else "",
        has_marks=any(arm.marks for arm in arms),
    )
