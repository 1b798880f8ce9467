"""The launch form, the TOML file and the API's JSON body all share this experiment schema."""

from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, Field

from inputs.faults import Fault, InputError
from inputs.fields import Location, Moment, Name, WebAddress
from inputs.quantities import Duration
from inputs.schemas import Strict, validate
from llm.model import ModelSpec
from teams.spec.members import MAX_KINDS, MAX_TEAM_SIZE, Command, KindSpec, MemberSpec
from teams.spec.members import Harness as Harness
from teams.spec.programs import ProgramSpec
from teams.spec.schedule import MAX_REPEATS, ScheduleSpec
from teams.spec.sharing import FORUM_SETTINGS, WORDING_SETTINGS, Sharing
from verifiers.config import Cpus, Memory
from verifiers.verdict import require_within_limit

MAX_ARMS = 50
MAX_PROBLEMS = 200
MAX_STUDY_AGENTS = 100_000
MAX_AGENTS = 10_000
SEAT_WAIT = 600.0  # seconds, unless the arm says otherwise
ACP_KEYS = ("command", "program")
ONLY_FOR_ACP = 'must be left out, as only harness "acp" runs a command'


class Topology(StrEnum):
    FLAT = "flat"
    ORCHESTRATED = "orchestrated"


StepLimit = Annotated[int, Field(ge=1, le=10_000_000)]


class ArmSpec(Sharing):
    name: Name | None = None
    team_size: int = Field(ge=1, le=MAX_TEAM_SIZE)
    teams: int = Field(1, ge=1, le=MAX_AGENTS)
    topology: Topology = Topology.FLAT
    harness: Harness = Harness.BUILTIN
    model: Name | ModelSpec | None = None
    command: Command | None = None
    program: ProgramSpec | None = None
    members: list[MemberSpec] | None = Field(None, min_length=1, max_length=MAX_KINDS)
    time_limit: Duration | None = None
    max_steps: StepLimit | None = None
    cpus: Cpus | None = None
    memory: Memory | None = None
    patience: Duration | None = None
    seat_wait: Duration | None = None
    schedule: ScheduleSpec | None = None
    repeats: int = Field(1, ge=1, le=MAX_REPEATS)

    @property
    def launched_teams(self) -> int:
        """Return the teams that all its repeats start with."""
        return self.teams * self.repeats

    @property
    def kinds(self) -> list[KindSpec]:
        """Return its members with its defaults filled in. A plain arm has one kind."""
        return [self._kind(each) for each in self.members or [MemberSpec(count=self.team_size)]]

    @property
    def has_seats(self) -> bool:
        return any(kind.harness is Harness.EXTERNAL for kind in self.kinds)

    def _kind(self, member: MemberSpec) -> KindSpec:
        harness = member.harness or self.harness
        defaults = {
            "harness": harness,
            "model": self.model if harness.needs_model else None,
            "command": self.command if harness is Harness.ACP else None,
            "program": self.program if harness is Harness.ACP else None,
        }
        return KindSpec(**defaults | {key: value for key, value in member if value is not None})

    def key(self, kind: int, name: str) -> str:
        """Say where in the arm a kind's setting is given, as in "members[1].model"."""
        if self.members and (getattr(self.members[kind], name) or not getattr(self, name)):
            return f"members[{kind}].{name}"
        return name

    @property
    def label(self) -> str:
        teams = "teams" if self.topology is Topology.FLAT else "orchestrated teams"
        shape = "solo" if self.team_size == 1 else f"{teams} of {self.team_size}"
        if self.members:
            shape += ": " + " + ".join(f"{kind.count} {kind.label}" for kind in self.kinds)
        if self.schedule:
            shape += f", {self.schedule.kind}"
        return self.name or shape[:200]


class ExperimentSpec(Strict):
    name: Name | None = None
    problem: Location | None = None
    problems: list[Location] | None = Field(None, min_length=1, max_length=MAX_PROBLEMS)
    study: Name | None = None
    time_limit: Duration | None = None
    max_steps: StepLimit | None = None
    max_submissions: StepLimit | None = None
    submission_interval: Duration | None = None
    max_cost: float | None = Field(None, gt=0, le=100_000_000)
    target_score: Annotated[float, AfterValidator(require_within_limit)] | None = None
    start_from: int | None = Field(None, ge=1, lt=2**62)  # a submission's id
    seed: int | None = Field(None, ge=0, lt=2**53)
    max_running_agents: int | None = Field(None, ge=1, le=MAX_AGENTS)
    finish_by: Moment | None = None
    preflight: bool = True
    toolchain: bool | None = None
    webhook: WebAddress | None = None
    model: Name | ModelSpec | None = None
    arms: list[ArmSpec] = Field(min_length=1, max_length=MAX_ARMS)

    @property
    def agents(self) -> int:
        """Return the number of agents that one problem starts with."""
        return sum(arm.team_size * arm.launched_teams for arm in self.arms)

    @property
    def has_seats(self) -> bool:
        return any(arm.has_seats for arm in self.arms)

    @property
    def needs_default_model(self) -> bool:
        kinds = (kind for arm in self.arms for kind in arm.kinds)
        return any(kind.harness.needs_model and not kind.model for kind in kinds)


class Extension(Strict):
    """An extension adds to an experiment. Time, steps and teams go to all arms, or to `arm`."""

    time: Duration | None = None
    cost: float | None = Field(None, gt=0, le=100_000_000)
    steps: StepLimit | None = None
    teams: int | None = Field(None, ge=1, le=MAX_AGENTS)
    arm: Name | None = None


def added_cost(given: object) -> float | None:
    """Check dollars that are added to a cap, or raise InputError."""
    return validate(Extension, {"cost": given}).cost


def parse(data: object) -> ExperimentSpec:
    """Check each field, then the rules between them. Raise an InputError naming every fault."""
    spec = _with_namesakes_told_apart(validate(ExperimentSpec, data))
    if faults := _study_conflicts(spec) + _conflicts(spec):
        raise InputError(faults)
    return spec


def _with_namesakes_told_apart(spec: ExperimentSpec) -> ExperimentSpec:
    """Name plain arms of one size by their schedules or their drivers, if those tell them apart."""

    def by_schedule(arm: ArmSpec) -> str:
        plain = arm.model_copy(update={"schedule": None}).label
        return f"{plain}, {arm.schedule.label}"[:200] if arm.schedule else plain

    def by_driver(arm: ArmSpec) -> str:
        [kind] = arm.kinds
        if kind.harness.needs_model and not kind.model:
            kind = kind.model_copy(update={"model": spec.model})
        return f"{arm.label}: {kind.label}"[:200]

    def named(arm: ArmSpec) -> ArmSpec:
        namesakes = [other for other in unnamed if other.label == arm.label]
        for full_name in (by_schedule, by_driver) if arm in unnamed else ():
            if len({full_name(other) for other in namesakes}) > 1:
                return arm.model_copy(update={"name": full_name(arm)})
        return arm

    unnamed = [arm for arm in spec.arms if not arm.name and not arm.members]
    return spec.model_copy(update={"arms": [named(arm) for arm in spec.arms]})


def _study_conflicts(spec: ExperimentSpec) -> list[Fault]:
    faults = []
    count = len(spec.problems or ())
    if not spec.problem and not count:
        faults.append(Fault("problem", "is required"))
    if spec.problem and count:
        faults.append(Fault("problems", "can't be given beside problem. Keep one of the two"))
    if spec.study and spec.study.isdecimal():
        faults.append(Fault("study", "must not be a number, which would read as an experiment's"))
    if count > 1 and spec.target_score is not None:
        faults.append(Fault("target_score", "must be left out, as each problem has its own scale"))
    if (agents := count * spec.agents) > MAX_STUDY_AGENTS:
        faults.append(
            Fault("problems", f"need {agents:,} agents; the limit is {MAX_STUDY_AGENTS:,}")
        )
    return faults


def _conflicts(spec: ExperimentSpec) -> list[Fault]:
    faults = []
    if spec.agents > MAX_AGENTS:
        faults.append(
            Fault("arms", f"add up to {spec.agents:,} agents; the limit is {MAX_AGENTS:,}")
        )
    if not spec.time_limit and not all(arm.time_limit for arm in spec.arms):
        faults.append(Fault("time_limit", 'is required, such as "90s", "1h30m" or "12h"'))
    if not spec.model and spec.needs_default_model:
        unless = 'every arm or member has its own, or has harness = "search" or "external"'
        faults.append(Fault("model", f"is required, unless {unless}"))
    labels = [arm.label for arm in spec.arms]
    for index, arm in enumerate(spec.arms):
        if arm.label in labels[:index]:
            twin = f'must differ from every other arm\'s; "{arm.label}" is taken'
            faults.append(Fault(f"arms[{index}].name", twin))
        if arm.patience and arm.patience <= (spec.submission_interval or 0):
            brief = "must be longer than submission_interval, or no agent could hand in again"
            faults.append(Fault(f"arms[{index}].patience", brief))
        found = _misfits(arm) | _misfit_members(arm, spec.model)
        faults += [Fault(f"arms[{index}].{name}", why) for name, why in found.items()]
    largest = max(arm.team_size for arm in spec.arms)
    if spec.max_running_agents and spec.max_running_agents < largest:
        whole = f"must be at least {largest}, the largest team, because a team starts whole"
        faults.append(Fault("max_running_agents", whole))
    return faults


def _misfits(arm: ArmSpec) -> dict[str, str]:
    """Find settings that would do nothing, and so pass for a comparison that was never made."""
    found, led = {}, arm.topology is Topology.ORCHESTRATED
    reads = [kind.harness.uses_model for kind in arm.kinds]
    for name in arm.departures():
        if name in FORUM_SETTINGS and (led or arm.team_size == 1):
            found[name] = "must be left out, as this arm has no forum"
        elif name == "team_note" and arm.team_size == 1:
            found[name] = "must be left out, as a solo agent gets no team note"
        elif (name in (*WORDING_SETTINGS, "count_unread") and not any(reads)) or (
            name == "stamps" and not all(reads)
        ):
            found[name] = 'must be left out, as harness "search" reads only stamps'
    if arm.schedule:
        found |= {f"schedule.{key}": why for key, why in arm.schedule.misfits().items()}
        if arm.patience and not arm.schedule.ranks:
            found["patience"] = 'must be left out, as "restart" has a patience of its own'
    if arm.seat_wait and not arm.has_seats:
        found["seat_wait"] = 'must be left out, as no member has harness "external"'
    if led and arm.team_size == 1:
        found["team_size"] = "must be at least 2 in an orchestrated team: a lead and a member"
    if led and not reads[0]:
        found["topology"] = "can't be orchestrated with no language model to lead"
    elif led and not all(reads):
        found["topology"] = "can't be orchestrated, as a \"search\" member can't read a task"
    return found


def _misfit_members(arm: ArmSpec, default: str | ModelSpec | None) -> dict[str, str]:
    """Find what is wrong with an arm's harnesses, models and commands, and with their counts."""
    found, kinds = {}, arm.kinds
    if (total := sum(kind.count for kind in kinds)) != arm.team_size:
        found["members"] = (
            f"have counts that add up to {total:,}, but team_size is {arm.team_size:,}"
        )
    if arm.model and not any(kind.harness.needs_model for kind in kinds):
        found["model"] = _no_model(kinds[0].harness)
    if not any(kind.harness is Harness.ACP for kind in kinds):
        found |= {key: ONLY_FOR_ACP for key in ACP_KEYS if getattr(arm, key)}
    seen: list[KindSpec] = []
    for index, kind in enumerate(kinds):
        if kind.model and not kind.harness.needs_model:
            found[arm.key(index, "model")] = _no_model(kind.harness)
        if kind.harness is not Harness.ACP:
            found |= {arm.key(index, key): ONLY_FOR_ACP for key in ACP_KEYS if getattr(kind, key)}
        if kind.harness is Harness.ACP and not kind.command:
            found[arm.key(index, "command")] = 'is required for harness "acp", to start the agent'
        alike = kind.model_copy(update={"count": 1, "model": kind.model or default})
        if alike in seen:
            twin = f"members[{seen.index(alike)}]"
            found[f"members[{index}]"] = f"is the same as {twin}. Add its count to that one's"
        seen.append(alike)
    return found


def _no_model(harness: Harness) -> str:
    why = "brings its own model" if harness.uses_model else "uses no language model"
    return f'must be left out, as harness "{harness}" {why}'
