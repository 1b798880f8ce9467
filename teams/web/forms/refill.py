"""These functions write a stored spec as the launch form's text, and find what that loses."""

import re
import shlex
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

from django.conf import settings as django_settings

from inputs.faults import InputError
from inputs.quantities import format_size
from inputs.schemas import validate
from teams.spec.schema import ExperimentSpec
from teams.web.forms import hints, launch, members, programs, schedules
from teams.web.forms.earlier import Earlier
from teams.web.forms.fields import as_typed, as_typed_duration, join_rows
from teams.web.forms.launch import Draft

Table = dict[str, Any]

_USUAL = {
    ("repeats", "1"),
    ("topology", "flat"),
    ("attachments", "true"),
    ("stamps", "true"),
    ("count_unread", "false"),
}
_WRITERS: dict[str, Callable[[Any], str]] = {
    **dict.fromkeys(("time_limit", "submission_interval", "patience"), as_typed_duration),
    **dict.fromkeys(("seat_wait", "forum_opens_after", "post_delay"), as_typed_duration),
    "memory": format_size,
    "command": shlex.join,
    "hints": hints.typed,
}
_OF_SEVERAL_LINES = ("hints", "prompt", "team_note", "npm", "pip", "files")


def draft(spec: Table, earlier: Earlier) -> Draft:
    settings = _typed(spec, launch.MAIN_FIELDS + launch.MORE_FIELDS, earlier)
    settings["problem"] = earlier.copy_label if earlier.only_stored else spec["problem"]
    settings["preflight"] = "" if spec.get("preflight", True) else "false"
    if spec.get("toolchain") == django_settings.PAT_TOOLCHAIN:
        settings["toolchain"] = ""
    if moment := spec.get("finish_by"):
        settings["finish_by"] = f"{datetime.fromisoformat(moment).astimezone(UTC):%Y-%m-%dT%H:%M}"
    names = launch.ARM_FIELDS + launch.MORE_ARM_FIELDS + launch.SHARING_FIELDS
    arms = [
        join_rows(
            _typed(arm, names, earlier) | schedules.fields(arm.get("schedule")),
            "members",
            [_typed(row, members.FIELDS, earlier) for row in arm.get("members") or ()],
        )
        for arm in spec["arms"]
    ]
    for arm in arms:
        if arm["harness"] == launch.usual_harness(settings, arm):
            arm["harness"] = ""
        arm |= {name: "" for name, value in arm.items() if (name, value) in _USUAL}
    return Draft(settings, arms)


def _typed(table: Table, names: tuple[str, ...], earlier: Earlier) -> dict[str, str]:
    writers = _WRITERS | {"model": earlier.choice_for}
    values = {
        name: "" if table.get(name) is None else writers.get(name, as_typed)(table[name])
        for name in names
    }
    return values | programs.fields(table.get("program") or {})


def altered(spec: Table, earlier: Earlier) -> list[str]:
    """Name the settings that would not come back as they are, if their form were sent untouched.

    A saved model that has another name now is not among them, nor is the problem.
    """
    typed = draft(spec, earlier)
    sent = Draft.read({name: _as_sent(name, text) for name, text in typed.values.items()})
    data, _ = launch.as_a_file(sent, earlier)
    defaults = {"toolchain": spec.get("toolchain")} if not typed.settings["toolchain"] else {}
    try:
        after = validate(ExperimentSpec, data | defaults | {"problem": spec["problem"]})
    except InputError as error:
        return [fault.field for fault in error.faults]
    paths = _unequal(validate(ExperimentSpec, spec).model_dump(), after.model_dump(), "")
    return [path.removeprefix(".") for path in paths]


def _as_sent(name: str, text: str) -> str:
    """A browser has one kind of line break, and drops it from a box of one line."""
    return re.sub(r"\r\n?|\n", "\r\n" * name.endswith(_OF_SEVERAL_LINES), text).strip()


def _unequal(before: Any, after: Any, path: str) -> Iterator[str]:
    if path.endswith((".arms", ".members")) and before and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from _unequal(*pair, f"{path}[{index}]")
    elif not path or path.endswith("]"):
        for key in before:
            yield from _unequal(before[key], after[key], f"{path}.{key}")
    elif before != after and not (path.endswith(".model") and isinstance(before, str)):
        yield path
