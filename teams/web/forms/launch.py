"""These functions turn the launch form into an experiment's spec, and a spec into the form."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self
from zoneinfo import ZoneInfo

from django.contrib.auth.models import User
from django.http import QueryDict

from inputs.faults import Fault, InputError
from teams.planning import caps, plans, sizing
from teams.planning.schedules import fewest_teams
from teams.spec import stand_ins
from teams.spec.schema import ACP_KEYS, ExperimentSpec, Harness
from teams.spec.sharing import Sharing
from teams.web.forms import budgets, hints, members, problem_choice, programs, schedules
from teams.web.forms.earlier import Earlier
from teams.web.forms.fields import filled, join_rows, split_rows, typed

MAIN_FIELDS = ("name", "problem", "model", "time_limit", "max_cost", "study")
MORE_FIELDS = (
    "max_steps",
    "max_submissions",
    "submission_interval",
    "start_from",
    "target_score",
    "seed",
    "max_running_agents",
    "finish_by",
    "webhook",
    "preflight",
    "toolchain",
)
ARM_FIELDS = ("name", "team_size", "teams", "repeats")
MORE_ARM_FIELDS = (
    *("topology", "harness", "model", "command"),
    *("time_limit", "max_steps", "patience", "cpus", "memory", "seat_wait"),
)
SHARING_FIELDS = tuple(Sharing.model_fields)
# A fault in one of these leaves the estimate as it is.
_NO_PART_OF_THE_COST = re.compile(r"(arms\[\d+\]\.)?name|study|seed|webhook|start_from")


@dataclass(frozen=True)
class Preset:
    label: str
    shape: list[tuple[int, int]]  # each arm's team size and number of teams

    @property
    def arms(self) -> list[dict[str, str]]:
        return [{"team_size": str(size), "teams": str(teams)} for size, teams in self.shape]


PRESETS = {
    "team": Preset("One team", [(5, 1)]),
    "versus": Preset("Teams against solos", [(1, 6), (3, 2)]),
    "sweep": Preset("Size sweep", [(1, 8), (2, 4), (4, 2), (8, 1)]),
}


@dataclass(frozen=True)
class Draft:
    """A draft is the form's text before it is checked."""

    settings: dict[str, str]
    arms: list[dict[str, str]]

    @classmethod
    def read(cls, values: Mapping[str, str]) -> Self:
        return cls(*split_rows(values, "arms"))

    @classmethod
    def posted(cls, post: QueryDict) -> Self:
        values = typed(post, without=["edit", "draft", "continues", "told_of"])
        return cls.read(values | problem_choice.posted(post))

    @property
    def values(self) -> dict[str, str]:
        return join_rows(self.settings, "arms", self.arms)

    @property
    def tables(self) -> list[dict[str, str]]:
        """Return all that may name a model: the run's settings, each arm and each of its rows."""
        return [self.settings, *self.arms, *(row for arm in self.arms for row in members.rows(arm))]

    def edited(self, edit: str) -> Self:
        """Return the draft after a press of a button, whose value is `edit`.

        That is a preset's name, "add", "remove:ARM", "add-members:ARM" or "remove-members:ARM:ROW".
        """
        if edit in PRESETS:
            return replace(self, arms=PRESETS[edit].arms)
        if edit == "add":
            return replace(self, arms=[*self.arms, {"team_size": "5", "teams": "1"}])
        arms = []
        for index, arm in enumerate(self.arms):
            removals = [f"remove-members:{index}:{row}" for row in range(len(members.rows(arm)))]
            if edit == f"add-members:{index}":
                arms.append(members.with_another_row(arm))
            elif edit in removals:
                arms.append(members.without_row(arm, removals.index(edit)))
            elif edit != f"remove:{index}":
                arms.append(arm)
        return replace(self, arms=arms)

    def moved(self, faults: Sequence[Fault], edit: str) -> list[Fault]:
        """Return the faults as they are named after that edit. A removed row's are left out."""
        tagged = {f"{fault.field}#{place}": "" for place, fault in enumerate(faults)}
        names = self.read(self.values | tagged).edited(edit).values.keys() - self.values.keys()
        tags = [name.rpartition("#") for name in names]
        fields = {int(place): field for field, tag, place in tags if tag}
        return [Fault(fields[place], faults[place].message) for place in sorted(fields)]

    def with_teams(self, index: int, teams: int) -> Self:
        arms = list(self.arms)
        arms[index] = arms[index] | {"teams": str(teams)}
        return replace(self, arms=arms)

    def without_secrets(self) -> Self:
        """Leave out what only an administrator may give, as it may hold a secret."""
        kept = {
            path: value
            for path, value in self.values.items()
            if not {"webhook", *ACP_KEYS} & set(path.split("."))
        }
        return self.read(kept)


def first_draft(model: str, problem: str = "") -> Draft:
    """Propose a run that is worth watching and costs little. With no model, it needs no key."""
    settings = {
        "problem": problem or "circle-packing",
        "model": model,
        "time_limit": "10m" if model else "90s",
    }
    return Draft(settings, PRESETS["versus"].arms)


def outlines(draft: Draft, user: User, earlier: Earlier | None) -> list[plans.Outline]:
    """Outline each problem, or raise an InputError whose faults are named as the form's fields."""

    def outline(spec: ExperimentSpec) -> list[plans.Outline]:
        if earlier and spec.problem == earlier.copy_label:
            return [earlier.outline(spec)]
        return plans.outline_all(spec, user)

    data, unread = as_a_file(draft, earlier)
    return stand_ins.check_in_full(data, outline, unread)


def faults_of(draft: Draft, user: User, earlier: Earlier | None) -> list[Fault]:
    """Return all that a launch is known to refuse, before it tries the models and the scorer."""
    try:
        caps.require_cap(outlines(draft, user, earlier))
    except InputError as error:
        return error.faults + lack_of_cap(draft, user, earlier, error.faults)
    return []


def lack_of_cap(
    draft: Draft, user: User, earlier: Earlier | None, faults: Sequence[Fault]
) -> list[Fault]:
    """Return the fault of a missing cap, if the draft can be estimated in spite of these."""
    if all(_NO_PART_OF_THE_COST.fullmatch(fault.field) for fault in faults):
        mended = Draft.read(draft.values | {fault.field: "" for fault in faults})
        arms = [arm | {"name": str(index)} for index, arm in enumerate(mended.arms)]
        with suppress(InputError):
            try:
                caps.require_cap(outlines(replace(mended, arms=arms), user, earlier))
            except caps.CapNeeded as error:
                return error.faults
    return []


def as_a_file(draft: Draft, earlier: Earlier | None) -> tuple[dict[str, object], list[Fault]]:
    """Return the draft as an experiment file would give it, and the faults of what it can't."""
    inline = earlier.inline_models if earlier else {}
    unread: list[Fault] = []

    def table(values: dict[str, str]) -> dict[str, object]:
        values = filled(values)
        given: dict[str, object] = {k: v for k, v in values.items() if k not in programs.FIELDS}
        if program := programs.table(values):
            given["program"] = program
        if "hints" in values:
            given["hints"] = hints.read(values["hints"])
        if values.get("model") in inline:
            given["model"] = inline[values["model"]]
        return given

    def arm_table(index: int, arm: dict[str, str]) -> dict[str, object]:
        own, rows = split_rows(arm, "members")
        schedule, faults = schedules.table(own)
        unread.extend(Fault(f"arms[{index}].{each.field}", each.message) for each in faults)
        apart = (*schedules.FIELDS, budgets.FIELD)
        plain = {name: text for name, text in own.items() if name not in apart}
        usual = usual_harness(draft.settings, arm)
        given = {"harness": usual, "schedule": schedule} | table(plain)
        return given | {"members": [table(row) for row in rows]} if rows else given

    data = problem_choice.in_spec(table(_zoned(draft.settings, unread)))
    data["arms"] = [arm_table(index, arm) for index, arm in enumerate(draft.arms)]
    return data, unread


def fit(draft: Draft, index: int, user: User, earlier: Earlier | None) -> sizing.Fit:
    """Size an arm to its budget, whatever its teams are now, or raise InputError to say why not."""
    arm = draft.arms[index]
    budget, (schedule, _) = budgets.read(arm.get(budgets.FIELD, "")), schedules.table(arm)
    keep = schedule and schedule.get("keep")
    fewest = fewest_teams(keep if isinstance(keep, float) and keep < 1 else None)
    try:
        outlined = outlines(draft.with_teams(index, fewest), user, earlier)
    except InputError as error:
        raise InputError(f"can't be used until this is mended: {error.faults[0]}") from None
    return sizing.fit(outlined, index, budget)


def _zoned(settings: dict[str, str], unread: list[Fault]) -> dict[str, str]:
    """`finish_by` is typed in the browser's time zone, which the form sends beside it."""
    settings = dict(settings)
    zone = settings.pop("time_zone", "") or "UTC"
    try:
        moment = datetime.fromisoformat(settings.get("finish_by", ""))
    except ValueError:
        return settings  # the schema says what is wrong with it
    try:
        zoned = moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone))
    except (KeyError, ValueError, OSError):
        unknown = "is in a time zone that this server does not know. Use a time limit instead"
        unread.append(Fault("finish_by", unknown))
        return settings
    return settings | {"finish_by": zoned.isoformat()}


def usual_harness(settings: dict[str, str], arm: dict[str, str]) -> Harness:
    named = any(table.get("model") for table in (settings, arm, *members.rows(arm)))
    return Harness.BUILTIN if named else Harness.SEARCH
