"""These functions decide whether two arms are alike, and find words to tell unlike ones apart."""

import json
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from llm.model import ModelSpec
from teams.analysis import members
from teams.models import Arm, MemberKind
from teams.planning.plans import ArmPlan
from teams.reporting.redaction import mark, published_params
from teams.spec.schema import Harness

# The settings of a model that can change what it answers. Prices and timeouts can't.
PARAMETERS = (
    *("revision", "api", "tool_calls", "reasoning"),
    *("context_window", "max_output_tokens", "params"),
)


@dataclass(frozen=True)
class Lineup:
    """A lineup says in words what drives an arm's agents. Equal words mean an equal driver."""

    kinds: Mapping[int, str]  # each kind's driver, by its id
    members: Mapping[str, int]  # each driver's count in a team; empty unless there are several

    @property
    def driver(self) -> str:
        return members.written(self.members) or next(iter(self.kinds.values()))


def drivers(arms: Sequence[Arm]) -> list[str]:
    return [lineup.driver for lineup in lineups(arms)]


def lineups(arms: Sequence[Arm]) -> list[Lineup]:
    """Describe each arm's harnesses and models.

    The order of members does not tell arms apart, except that a lead's driver comes first.
    """
    telling = _telling([kind for arm in arms for kind in arm.kinds.all()])

    def words(kind: MemberKind) -> str:
        harness = Harness(kind.harness).label
        if not kind.model:
            return harness
        settings = [f"command {mark(kind.command)}"] if kind.command else []
        settings += [f"program {mark(kind.program)}"] if kind.program else []
        settings += [f"{key} {setting(kind.model, key)}" for key in telling[kind.model.name]]
        return f"{kind.model.name} ({', '.join([harness, *settings])})"

    def lineup(arm: Arm) -> Lineup:
        kinds = {kind.pk: words(kind) for kind in arm.kinds.all()}
        counts: Counter[str] = Counter()
        for kind in arm.kinds.all():
            counts[kinds[kind.pk]] += kind.count
        lead = next(iter(counts)) if arm.orchestrated else None
        ordered = sorted(counts, key=lambda driver: (driver != lead, counts[driver], driver))
        return Lineup(kinds, {driver: counts[driver] for driver in ordered if len(counts) > 1})

    return [lineup(arm) for arm in arms]


def planned(arm: ArmPlan) -> Counter[Hashable]:
    """Count a team's members before the launch, by a key that is equal for equal drivers."""
    counts: Counter[Hashable] = Counter()
    for kind in arm.kinds:
        keys = ("name", "base_url", *PARAMETERS)
        model = kind.model and tuple(setting(kind.model.spec, key) for key in keys)
        counts[model, kind.spec.model_dump_json(exclude={"count", "model"})] += kind.spec.count
    return counts


def _telling(kinds: Sequence[MemberKind]) -> dict[str, list[str]]:
    """List for each model's name the settings on which its namesakes differ.

    A server may move between runs, so an address tells models apart only where one experiment uses
    two.
    """
    models = [(kind.arm.experiment.created_at, kind.model) for kind in kinds if kind.model]
    telling: dict[str, list[str]] = {}
    for name in {model.name for _, model in models}:
        namesakes = [(run, model) for run, model in models if model.name == name]
        telling[name] = [
            key for key in PARAMETERS if len({setting(m, key) for _, m in namesakes}) > 1
        ]
        places = {(run, model.base_url) for run, model in namesakes}
        if len(places) > len({run for run, _ in places}):
            telling[name].append("base_url")
    return telling


def uses_model(arm: Arm) -> bool:
    return any(Harness(kind.harness).uses_model for kind in arm.kinds.all())


def has_toolchain(arm: Arm) -> bool:
    return any(kind.has_toolchain for kind in arm.kinds.all())


def seats(arm: Arm) -> int:
    """Count the outside seats in one of the arm's teams."""
    return sum(kind.count for kind in arm.kinds.all() if kind.external)


def design(arm: Arm) -> tuple[object, ...]:
    """Return all that must be equal in pooled arms, except the driver and the prompt."""
    return (
        arm.experiment.start_id,
        arm.team_size,
        arm.topology,
        arm.time_limit,
        arm.max_steps,
        arm.cpus,
        arm.memory,
        arm.patience,
        has_toolchain(arm),
        json.dumps(arm.policy, sort_keys=True),
        arm.schedule
        and (json.dumps(arm.schedule, sort_keys=True), arm.schedule_limit, arm.teams_per_repeat),
    )


def setting(model: ModelSpec, key: str) -> str:
    """Write one of a model's settings so that it can be published. An address becomes a mark."""
    if key == "base_url":
        return mark(model.base_url)
    value = published_params(model.params) if key == "params" else getattr(model, key)
    if value is None:
        return "unset"
    return str(value) if isinstance(value, str) else json.dumps(value, sort_keys=True)
