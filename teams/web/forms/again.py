"""These functions fill in the launch form from an earlier run, and say what differs from it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from django.utils import timezone

from inputs.faults import Fault, InputError, all_of, some_of
from inputs.quantities import format_duration
from teams.models import Arm, Experiment
from teams.models.submissions import standing
from teams.planning import drift
from teams.queries import starts
from teams.queries.leaderboard import leaderboard
from teams.spec.schema import ArmSpec, ExperimentSpec
from teams.web.filters import dollars
from teams.web.forms import launch, problem_choice, refill, schedules
from teams.web.forms.earlier import Earlier
from teams.web.forms.fields import as_typed
from teams.web.forms.launch import Draft
from teams.web.forms.refill import Table
from teams.web.labels import in_page_words, label_of

MOST_NAMED = 8
_FOR_ONE_RUN = ("name", "seed", "study", "finish_by")


@dataclass(frozen=True)
class Filled:
    draft: Draft
    differences: list[str]  # a sentence for each that the user did not ask for

    def saying(self, *more: str) -> Self:
        return replace(self, differences=list(dict.fromkeys([*self.differences, *more])))

    def with_settings(self, **settings: str) -> Self:
        return replace(self, draft=replace(self.draft, settings=self.draft.settings | settings))


def repeat(earlier: Earlier) -> Filled:
    return _launchable(_filled(earlier, _as_it_ended(earlier.experiment)), earlier)


def from_its_best(earlier: Earlier, number: int) -> Filled:
    """`number` was the run's best when the link was made. One that has lost its score gives way."""
    run, said = earlier.experiment, []
    spec = _without(_as_it_ended(run), "start_from", "seed", "target_score", "finish_by")
    if (start := starts.named(number)).submission and not start.withdrawn:
        spec["start_from"] = number
    else:
        if winner := leaderboard(run).winner:
            spec["start_from"] = winner.submission_id
        instead = f"submission {winner.submission_id}, the best now" if winner else "the starter"
        lost = start.withdrawn or "does not exist"
        said.append(f"Submission {number} {lost}, so this starts from {instead}.")
    if run.target_score is not None:
        said.append(f"The target score of {as_typed(run.target_score)} is left out.")
    if run.spec.get("finish_by"):
        said.append("“Finish by” is left out.")
    return _launchable(_filled(earlier, spec).saying(*said), earlier)


def whole_study(earlier: Earlier) -> Filled:
    """Draft this run's settings for all the problems of its study, as a study of its own."""
    run = earlier.experiment
    runs = Experiment.objects.filter(study=run.study) if run.study else Experiment.objects.none()
    newest = {str(each.spec["problem"]): each for each in [*runs.order_by("pk"), run]}
    cap = run.max_cost and float(f"{run.max_cost * len(newest):.7g}")
    filled = _filled(earlier, _without(_as_it_ended(run), *_FOR_ONE_RUN)).with_settings(
        problem="", max_cost=as_typed(cap), **problem_choice.of_runs(newest)
    )
    changed = (said for each in newest.values() for said in drift.of_problem(each))
    unlike = [str(each.pk) for each in newest.values() if _design(each) != _design(run)]
    if unlike:
        filled = filled.saying(
            f"Every problem gets the settings of run {run.pk}. These runs of the study had "
            f"others: {some_of(unlike, MOST_NAMED)}."
        )
    return _launchable(filled.saying(*changed), earlier)


def planned(earlier: Earlier, arm: Arm, teams: int, advised: Mapping[str, str]) -> Filled:
    """Draft one arm of this pilot at a new size, without what held for the pilot alone.

    `advised` may give it a `cap`, and the form's fields for its limits and a schedule.
    """
    spec = _without(earlier.experiment.spec, *_FOR_ONE_RUN)
    if not any(kind.model for kind in arm.kinds.all()):
        spec = _without(spec, "model")
    own = _without(spec["arms"][arm.index], "time_limit", "max_steps", "repeats")
    limits = {"time_limit": arm.time_limit, "max_steps": arm.max_steps}
    filled = _filled(earlier, spec | limits | {"arms": [own]}, [arm]).with_settings(
        max_cost=advised.get("cap", ""), **{key: advised[key] for key in limits if key in advised}
    )
    schedule = {name: advised.get(name, "") for name in schedules.FIELDS}
    filled.draft.arms[0] |= {"teams": str(teams)} | schedule
    return _launchable(filled, earlier)


def _filled(earlier: Earlier, spec: Table, arms: Sequence[Arm] = ()) -> Filled:
    """Draft a spec that was made of the run's own, or of only these `arms` of it."""
    run = earlier.experiment
    said = [] if arms else list(_extensions(run))
    said += drift.since(run, arms or run.arms.all())
    if run.start_id and spec.get("start_from") == run.spec["start_from"]:
        kept, remark = _start(run)
        spec, said = spec if kept else _without(spec, "start_from"), said + remark
    if spec.get("finish_by") and run.finish_by and run.finish_by <= timezone.now():
        spec = _without(spec, "finish_by")
        said.append(f"“Finish by” is left out, as {run.finish_by:%F %H:%M %Z} has passed.")
    if "toolchain" not in spec and _has_language_model(spec):
        spec = spec | {"toolchain": False}  # the run is from before there was one
    draft = refill.draft(spec, earlier)
    if altered := refill.altered(spec, earlier):
        said.append(f"The form can't hold {_labels(altered)} exactly. An experiment file can.")
    if not earlier.user.is_superuser:
        whole, draft = draft.values, draft.without_secrets()
        if hidden := [name for name, text in whole.items() if text and name not in draft.values]:
            said.append(f"What only an administrator may give is left out: {_labels(hidden)}.")
    return Filled(draft, said)


def _as_it_ended(run: Experiment) -> Table:
    """Return the run's spec with what extensions added, which they write only to its rows."""
    spec: Table = run.spec | {"max_cost": run.max_cost}
    arms = list(run.arms.all())
    tables = [
        table | {"teams": arm.teams_per_repeat}
        for table, arm in zip(spec["arms"], arms, strict=True)
    ]
    for key in ("time_limit", "max_steps"):
        inherited = {getattr(arm, key) for arm in arms if key not in tables[arm.index]}
        if len(inherited) == 1:
            spec[key] = inherited.pop()
        for table, arm in zip(tables, arms, strict=True):
            if getattr(arm, key) != table.get(key, spec.get(key)):
                table[key] = getattr(arm, key)
    return spec | {"arms": tables}


def _extensions(run: Experiment) -> Iterator[str]:
    launched, arms = ExperimentSpec.model_validate(run.spec), list(run.arms.all())
    names: dict[str, list[str]] = {}
    for arm in arms:
        if added := list(_added(arm, launched.arms[arm.index], launched)):
            names.setdefault(all_of(added), []).append(f"“{arm.name}”")
    for added_words, named in names.items():
        whom = "each arm" if len(named) == len(arms) else some_of(named, MOST_NAMED)
        yield f"Run {run.pk} was extended. From the start, this gives {whom} {added_words}."
    if run.max_cost != launched.max_cost:
        first = dollars(launched.max_cost) if launched.max_cost else "none"
        yield (
            f"The spending cap is {dollars(run.max_cost)}, as it was in the end. "
            f"Run {run.pk} was launched with {first}."
        )


def _added(arm: Arm, launched: ArmSpec, spec: ExperimentSpec) -> Iterator[str]:
    if arm.time_limit != (seconds := launched.time_limit or spec.time_limit or 0):
        yield f"{format_duration(arm.time_limit)} in place of {format_duration(seconds)}"
    if arm.max_steps != (steps := launched.max_steps or spec.max_steps):
        yield f"{arm.max_steps:,} steps in place of {steps:,}"
    if arm.teams_per_repeat != launched.teams:
        yield f"{arm.teams_per_repeat:,} teams in place of {launched.teams:,}"
    if arm.schedule and arm.schedule_limit != arm.limit:
        yield "a schedule whose shares are of that longer limit"


def _start(run: Experiment) -> tuple[bool, list[str]]:
    """Tell whether the solution that the run started from still serves, and what has changed."""
    start = starts.named(run.spec["start_from"])
    began = f"Run {run.pk} started from submission {start.number}"
    ruled_out = any(ruling.blob_id == run.start_id for ruling in standing(run.rulings.all()))
    if lost := start.withdrawn or ("has since been disqualified" if ruled_out else ""):
        return False, [f"{began}, which {lost}. This starts from the starter."]
    deleted = f"{began}, whose run has since been deleted. This starts from the copy that was kept."
    return True, [] if start.submission else [deleted]


def _launchable(filled: Filled, earlier: Earlier) -> Filled:
    """Clear each optional setting that a launch would now refuse, and name all other faults."""
    optional = {"start_from", "target_score"}
    try:
        launch.outlines(filled.draft, earlier.user, earlier)
    except InputError as error:
        for fault in error.faults:
            if fault.field in optional and filled.draft.settings[fault.field]:
                said = f"This is left out, as a launch would refuse it. {_told(fault)}"
                return _launchable(filled.with_settings(**{fault.field: ""}).saying(said), earlier)
        return filled.saying(
            *(f"As filled in, this needs mending. {_told(fault)}" for fault in error.faults)
        )
    return filled


def _told(fault: Fault) -> str:
    return f"{label_of(fault.field)}: {in_page_words(fault.message).rstrip('.')}."


def _labels(fields: Sequence[str]) -> str:
    return some_of([f"“{label_of(field)}”" for field in fields], MOST_NAMED)


def _design(run: Experiment) -> Table:
    return _without(_as_it_ended(run), *_FOR_ONE_RUN, "problem", "max_cost")


def _has_language_model(spec: Table) -> bool:
    arms = (ArmSpec.model_validate(arm) for arm in spec["arms"])
    return any(kind.harness.uses_model for arm in arms for kind in arm.kinds)


def _without(table: Table, *keys: str) -> Table:
    return {key: value for key, value in table.items() if key not in keys}
