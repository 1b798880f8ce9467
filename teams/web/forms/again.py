"""These functions fill in the launch form from an earlier run."""

import shlex
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from django.conf import settings as django_settings

from inputs.quantities import format_size
from teams.models import Arm, Experiment
from teams.web.forms import members, problem_choice, programs, schedules
from teams.web.forms.earlier import Earlier
from teams.web.forms.fields import as_typed, as_typed_duration, join_rows
from teams.web.forms.launch import (
    ARM_FIELDS,
    MAIN_FIELDS,
    MORE_ARM_FIELDS,
    MORE_FIELDS,
    SHARING_FIELDS,
    Draft,
    usual_harness,
)

_USUAL = {
    ("repeats", "1"),
    ("topology", "flat"),
    ("attachments", "true"),
    ("stamps", "true"),
    ("count_unread", "false"),
}


def draft(earlier: Earlier) -> Draft:
    stored = earlier.experiment.spec
    settings = _typed(earlier, stored, MAIN_FIELDS + MORE_FIELDS)
    settings["problem"] = earlier.stored_problem or stored["problem"]
    settings["preflight"] = "" if stored.get("preflight", True) else "false"
    if stored.get("toolchain") == django_settings.PAT_TOOLCHAIN:
        settings["toolchain"] = ""
    if moment := stored.get("finish_by"):
        settings["finish_by"] = f"{datetime.fromisoformat(moment).astimezone(UTC):%Y-%m-%dT%H:%M}"
    arms = [
        join_rows(
            _typed(earlier, arm, ARM_FIELDS + MORE_ARM_FIELDS + SHARING_FIELDS)
            | schedules.fields(arm.get("schedule")),
            "members",
            [_typed(earlier, row, members.FIELDS) for row in arm.get("members") or ()],
        )
        for arm in stored["arms"]
    ]
    for arm in arms:
        if arm["harness"] == usual_harness(settings, arm):
            arm["harness"] = ""
        arm |= {name: "" for name, value in arm.items() if (name, value) in _USUAL}
    return Draft(settings, arms)


def whole_study(earlier: Earlier) -> Draft:
    """Draft this run's settings for all the problems of its study, as a study of its own."""
    run, one = earlier.experiment, draft(earlier)
    runs = Experiment.objects.filter(study=run.study) if run.study else [run]
    slugs = {str(each.spec["problem"]) for each in runs}
    cap = run.spec.get("max_cost")
    fresh = dict.fromkeys(("name", "problem", "seed", "study", "finish_by"), "")
    fresh["max_cost"] = as_typed(cap and float(f"{cap * len(slugs):.7g}"))
    return Draft(one.settings | fresh | problem_choice.of_runs(slugs), one.arms)


def scaled(earlier: Earlier, arm: Arm, teams: int, advised: Mapping[str, str]) -> Draft:
    """Draft one arm of this pilot at a new size, without what held for the pilot alone.

    `advised` may give it a `cap`, and the form's fields for its limits and a schedule.
    """
    pilot, cap = draft(earlier), advised.get("cap", "")
    fresh = dict.fromkeys(("name", "seed", "study", "finish_by"), "") | {"max_cost": cap}
    # An extension changes the arm's limits, and not the spec's.
    limits = {"time_limit": arm.time_limit, "max_steps": arm.max_steps}
    settings = (
        pilot.settings | fresh | {name: _typed(earlier, limits, (name,))[name] for name in limits}
    )
    chosen = pilot.arms[arm.index] | dict.fromkeys(limits, "") | {"teams": str(teams)}
    settings |= {name: advised[name] for name in limits if name in advised}
    schedule = {name: advised.get(name, "") for name in schedules.FIELDS}
    return Draft(settings, [chosen | {"repeats": ""} | schedule])


def _typed(earlier: Earlier, table: dict[str, Any], names: tuple[str, ...]) -> dict[str, str]:
    values = {name: as_typed(table.get(name)) for name in names}
    for label, model in earlier.inline_models.items():
        if model == table.get("model"):
            values["model"] = label
    for name in values.keys() & {"time_limit", "patience", "seat_wait"}:
        values[name] = as_typed_duration(table.get(name))
    if memory := table.get("memory"):
        values["memory"] = format_size(memory)
    if command := table.get("command"):
        values["command"] = shlex.join(command)
    return values | programs.fields(table.get("program") or {})
