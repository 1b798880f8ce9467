"""Planning finds the problem and the models that a spec names, and checks that they fit."""

import secrets
from collections import Counter
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from decimal import ROUND_DOWN, Context, Decimal
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.utils import timezone

from inputs.faults import Fault, InputError, shown
from llm.model import ModelSpec
from llm.pricing import tariff_of
from llm.tariffs import Tariff
from llm.usage import Usage
from sandbox.protocol import ProgressCallback, silent
from teams.analysis.warning import RunWarning
from teams.models import SavedModel
from teams.planning import harnesses, schedules
from teams.planning.judges import JudgePlan, judge_of
from teams.planning.keys import key_in
from teams.queries import quotas, starts
from teams.queries.capacity import beyond_workers, unavailable
from teams.queries.privacy import Clearance
from teams.queries.problems import catalog, unpacked
from teams.queries.saved_models import listed_models
from teams.spec.members import KindSpec
from teams.spec.schema import ArmSpec, ExperimentSpec, Harness
from verifiers import commits, readiness
from verifiers.catalog import SAVED
from verifiers.config import Scoring
from verifiers.problem import Problem
from verifiers.readiness import Checker, ReadyProblem

ADMINISTRATORS_ONLY = "reaches into the server, so only an administrator may give it"
_NO_FOLDERS = f"is no known problem. A folder {ADMINISTRATORS_ONLY}"


@dataclass(frozen=True)
class KindPlan:
    spec: KindSpec
    model: SavedModel | None  # not yet saved, if it was given inline
    tariff: Tariff

    @property
    def priced(self) -> bool:
        """Tell whether its cost can be worked out ahead of its calls."""
        if self.model is None:
            return self.spec.harness is not Harness.EXTERNAL
        return self.tariff.covers(self.model.spec.price)


@dataclass(frozen=True)
class ArmPlan:
    spec: ArmSpec
    kinds: list[KindPlan]
    time_limit: float
    max_steps: int | None


@dataclass(frozen=True)
class Outline:
    """An outline is all of a plan that can be known without starting a sandbox."""

    spec: ExperimentSpec  # with its name, seed and toolchain filled in
    owner: User
    problem: Problem
    arms: list[ArmPlan]
    start: str | None  # the digest of the solution to start from
    _: KW_ONLY
    judge: JudgePlan | None = None

    @property
    def kinds(self) -> list[KindPlan]:
        return [kind for arm in self.arms for kind in arm.kinds]


@dataclass(frozen=True)
class Plan(Outline):
    floor: float
    preflight_cost: Decimal = Decimal(0)
    preflight_warnings: tuple[RunWarning, ...] = ()
    judge_cost: Decimal = Decimal(0)  # of the starter's trial


def complete(draft: Outline, checker: Checker, progress: ProgressCallback = silent) -> Plan:
    """Prepare the problem and score its starter. It raises InputError or SandboxError."""
    ready = ready_for(draft.owner, draft.problem, checker, progress)
    outlined = replace(draft, problem=ready.problem)
    return Plan(**vars(outlined), floor=ready.floor, judge_cost=ready.judge_cost)


def ready_for(
    user: User, problem: Problem, checker: Checker, progress: ProgressCallback = silent
) -> ReadyProblem:
    """Make the problem ready. Only an administrator's InputError may quote its scorer."""
    try:
        return readiness.ready(problem, checker, progress)
    except InputError:
        if Clearance.of(user) is Clearance.ADMINISTRATOR:
            raise
    failed = (
        f"{problem.slug} could not be prepared, or its starter could not be scored. "
        f"An administrator can read the cause with `pat problems check {problem.slug}`."
    )
    raise InputError(failed, field="problem")


def _starting_solution(spec: ExperimentSpec, problem: Problem) -> str | None:
    """Return the digest of the submission in `start_from`, which must be to this problem.

    A deleted one still serves while a run that started from it keeps its files.
    """
    if spec.start_from is None:
        return None
    start = starts.named(spec.start_from)
    if start.withdrawn:
        invalid = f"must be the number of a valid submission. This one {start.withdrawn}"
        raise InputError(invalid, field="start_from")
    if found := start.submission:
        run, digest = found.team.experiment, found.blob_id
    elif (heir := starts.heir_of(start.number)) and heir.start_id:
        run, digest = heir, heir.start_id
    else:
        raise InputError("must be the number of a valid submission", field="start_from")
    commit = problem.sources.commit
    if problem.config.starter and not commit:  # only a prepared copy records it
        _, commit = commits.resolve(problem.config.starter, problem.folder)
    theirs = unpacked(run.problem)
    if (theirs.slug, theirs.sources.commit) != (problem.slug, commit):
        other = f"is a solution to {theirs.slug} {theirs.sources.commit[:12]}".strip()
        raise InputError(f"{other}, and not to this problem as it is now", field="start_from")
    target = spec.target_score
    if found and target is not None and problem.config.direction.reached(found.score or 0, target):
        reached = f"is already reached by start_from, which scores {found.score:.10g}"
        raise InputError(reached, field="target_score")
    return digest


def outline(spec: ExperimentSpec, owner: User, relative_to: Path | None = None) -> Outline:
    """Outline a spec that has one problem, or raise InputError.

    Folders and `api_key_env` are read in the calling process.
    """
    assert spec.problem, "a spec with `problems` has `outline_all`"
    return _outline(spec, owner, find_problem(spec.problem, owner, relative_to), _Models(owner))


def outline_on(problem: Problem, spec: ExperimentSpec, owner: User) -> Outline:
    """Outline a spec on a run's stored copy of its problem, or raise InputError."""
    if not owner.is_superuser:
        raise InputError(_NO_FOLDERS, field="problem")
    return _outline(spec, owner, problem, _Models(owner))


def _outline(spec: ExperimentSpec, owner: User, problem: Problem, models: "_Models") -> Outline:
    assert spec.problem
    default = models.find(spec.model, "model") if spec.model and spec.needs_default_model else None
    arms = [
        ArmPlan(
            spec=arm,
            kinds=list(_kinds(arm, f"arms[{index}]", default, models)),
            time_limit=arm.time_limit or spec.time_limit or 0,
            max_steps=arm.max_steps or spec.max_steps,
        )
        for index, arm in enumerate(spec.arms)
    ]
    judge = judge_of(problem)
    if faults := _conflicts(spec, owner, problem, arms, judge):
        raise InputError(faults)
    if fault := schedules.crowding(spec):
        raise InputError([fault])
    if judge:
        judge.require_cap(spec, problem)
    start = _starting_solution(spec, problem)
    filled = {
        "problem": spec.problem.removeprefix(SAVED),
        "name": spec.name or problem.config.title[:200],
        "seed": secrets.randbelow(10**9) if spec.seed is None else spec.seed,
    }
    driven = any(kind.harness.uses_model for arm in spec.arms for kind in arm.kinds)
    if spec.toolchain is None and driven:
        filled["toolchain"] = settings.PAT_TOOLCHAIN
    return Outline(spec.model_copy(update=filled), owner, problem, arms, start, judge=judge)


def outline_all(
    spec: ExperimentSpec, owner: User, relative_to: Path | None = None
) -> list[Outline]:
    """Return an outline for each problem, or raise an InputError with the faults of them all."""
    if not spec.problems:
        return [outline(spec, owner, relative_to)]
    shared = {
        "problems": None,
        "study": spec.study or f"{(spec.name or 'Study')[:170]} {timezone.now():%F %T}",
        "max_cost": spec.max_cost and _share(spec.max_cost, len(spec.problems)),
    }
    paid = any(kind.harness.needs_model for arm in spec.arms for kind in arm.kinds)
    if paid and (fault := quotas.refusal(owner, spec.max_cost)):
        raise InputError([fault])
    drafts: dict[str, Outline] = {}
    found: dict[int, list[Fault]] = {}  # for each problem that exists, by its place
    faults, models = [], _Models(owner)
    for index, name in enumerate(spec.problems):
        try:
            problem = find_problem(name, owner, relative_to)
            found[index] = []
            draft = _outline(
                spec.model_copy(update=shared | {"problem": name}), owner, problem, models
            )
        except InputError as error:
            if index in found:
                found[index] = error.faults
            else:
                faults += [refusal(index, name, fault) for fault in error.faults]
            continue
        slug = draft.problem.slug
        if slug in drafts:
            twin = f'is a second problem named "{slug}". Remove or rename it'
            faults.append(Fault(f"problems[{index}]", twin))
        if spec.name:
            named = draft.spec.model_copy(update={"name": f"{spec.name[:120]}: {slug}"[:200]})
            draft = replace(draft, spec=named)
        drafts[slug] = draft
    if faults := faults + _study_faults(found, spec.problems):
        raise InputError(faults)
    if crowded := schedules.crowding(spec, len(spec.problems)):
        raise InputError([crowded])
    return list(drafts.values())


def refusal(index: int, name: str, fault: Fault) -> Fault:
    """Make a fault into one of the study's problem at that place, which it then names."""
    cause = fault.message if fault.field == "problem" else str(fault)
    named = cause.startswith((f"{name} ", f"{shown(name)} "))
    return Fault(f"problems[{index}]", cause if named else f"{shown(name)} is refused: {cause}")


def _study_faults(found: dict[int, list[Fault]], names: list[str]) -> list[Fault]:
    """Tell once a setting's fault that all the problems have. The rest are those problems' own."""
    counts = Counter(fault for faults in found.values() for fault in faults)
    told = []
    for index, faults in found.items():
        for fault in faults:
            if fault.field == "problem" or counts[fault] < len(found):
                told.append(refusal(index, names[index], fault))
            elif fault.field == "max_cost" and len(names) > 1:
                shared = f"is shared by {len(names)} problems, and each share {fault.message}"
                told.append(Fault(fault.field, shared))
            else:
                told.append(fault)
    return list(dict.fromkeys(told))


def _share(cap: float, count: int) -> float:
    """Divide the cap, and round down to nine digits so that the shares never add up to more."""
    return float(Context(prec=9, rounding=ROUND_DOWN).divide(Decimal(str(cap)), count))


def find_problem(name: str, owner: User, relative_to: Path | None = None) -> Problem:
    """`relative_to` is the folder of the user's file. A request to the server has none."""
    if not owner.is_superuser and not catalog().folder(name.removeprefix(SAVED)):
        raise InputError(_NO_FOLDERS, field="problem")
    return catalog().find(name, relative_to)


class _Models:
    """This finds a launch's models. One that is given twice is one model, with one outage."""

    def __init__(self, owner: User) -> None:
        self._owner = owner
        self._found: list[tuple[str | ModelSpec, SavedModel]] = []

    def find(self, given: str | ModelSpec, field: str) -> SavedModel:
        for earlier, model in self._found:
            if earlier == given:
                return model
        model = _model(given, field, self._owner)
        self._found.append((given, model))
        return model


def _kinds(
    arm: ArmSpec, field: str, default: SavedModel | None, models: _Models
) -> Iterator[KindPlan]:
    for index, kind in enumerate(arm.kinds):
        model = default if kind.harness.needs_model else None
        if kind.model:
            model = models.find(kind.model, f"{field}.{arm.key(index, 'model')}")
        yield KindPlan(kind, model, tariff_of(model.spec) if model else Tariff())


def _model(given: str | ModelSpec, field: str, owner: User) -> SavedModel:
    if isinstance(given, str):
        listed = listed_models()
        if found := listed.filter(label=given).first():
            return found
        known = ", ".join(model.label for model in listed) or "none yet; add one on the Models page"
        raise InputError(f'"{given}" is not a saved model. Saved models: {known}', field=field)
    if not owner.is_superuser:
        raise InputError(f"must name a saved model. An address {ADMINISTRATORS_ONLY}", field=field)
    model = SavedModel(label=given.name, listed=False, config=given.model_dump(mode="json"))
    if given.api_key_env:
        field = f"{field}.api_key_env"
        key = key_in(given.api_key_env, field)
        if not key:
            unset = "names a variable that is not set. Set it, or leave this out if there is no key"
            if given.provider and given.api_key_env == given.profile.api_key_env:
                unset = f"is {given.api_key_env} for this provider. Set that variable to your key"
            raise InputError(unset, field=field)
        model.seal(key)
    return model


def _conflicts(
    spec: ExperimentSpec,
    owner: User,
    problem: Problem,
    arms: list[ArmPlan],
    judge: JudgePlan | None,
) -> list[Fault]:
    faults = []
    if spec.webhook and not owner.is_superuser:
        faults.append(Fault("webhook", f"is called by the server. It {ADMINISTRATORS_ONLY}"))
    if spec.finish_by and spec.finish_by <= timezone.now():
        faults.append(Fault("finish_by", f"must be in the future, not {spec.finish_by:%F %T %Z}"))
    for index, arm in enumerate(arms):
        for place, kind in enumerate(arm.kinds):
            if lack := harnesses.lack(kind.spec.harness, kind.model, problem):
                field = f"arms[{index}].{arm.spec.key(place, 'harness')}"
                faults.append(Fault(field, f'can\'t be "{kind.spec.harness}": {lack}'))
            if kind.spec.command and not owner.is_superuser:
                field = f"arms[{index}].{arm.spec.key(place, 'command')}"
                faults.append(
                    Fault(field, "chooses a program, so only an administrator may give it")
                )
        if arm.spec.patience and problem.config.scoring is Scoring.DEADLINE:
            blind = f"must be left out: {problem.slug} gives no score before the deadline"
            faults.append(Fault(f"arms[{index}].patience", blind))
        if schedule := arm.spec.schedule:
            found = schedules.misfits(schedule, arm.spec.teams, arm.max_steps, problem)
            faults += [Fault(f"arms[{index}].{key}", why) for key, why in found.items()]
        for key, excess in beyond_workers(arm.spec, problem).items():
            faults.append(Fault(f"arms[{index}].{key}", excess))
    if reason := unavailable(problem):
        faults.append(Fault("problem", f"is unavailable: {reason}"))
    kinds = [kind for arm in arms for kind in arm.kinds]
    pays = judge or any(kind.model for kind in kinds)
    if pays and (fault := quotas.refusal(owner, spec.max_cost)):
        faults.append(fault)
    unpriced = {kind.model.label for kind in kinds if kind.model and not kind.priced}
    if judge and not judge.priced:
        unpriced.add(judge.model.label)
    if spec.max_cost and unpriced:
        remedy = "Give a price" if owner.is_superuser else "Ask an administrator to give a price"
        names = ", ".join(sorted(unpriced))
        faults.append(Fault("max_cost", f"can't be held without prices. {remedy} for {names}"))
    elif spec.max_cost and (dearest := _dearest_reply(kinds)) >= spec.max_cost:
        small = f"must be over ${dearest:,.4f}, the cost of one reply of max_output_tokens"
        faults.append(Fault("max_cost", small))
    return list(dict.fromkeys(faults))


def _dearest_reply(kinds: list[KindPlan]) -> float:
    costs = [
        kind.tariff.most_cost(Usage(output_tokens=kind.model.spec.output_limit))
        for kind in kinds
        if kind.model
    ]
    return float(max(costs, default=0))
