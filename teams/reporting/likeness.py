"""These functions decide whether two arms are alike, and find words to tell unlike ones apart."""

import json
from collections.abc import Sequence

from llm.model import ModelSpec
from teams.models import Arm
from teams.reporting.redaction import mark, published_params
from teams.spec.schema import Harness

# The settings of a model that can change what it answers. Prices and timeouts can't.
PARAMETERS = (
    *("revision", "api", "tool_calls", "reasoning"),
    *("context_window", "max_output_tokens", "params"),
)


def drivers(arms: Sequence[Arm]) -> list[str]:
    """Describe each arm's harness and model in words. Equal words mean an equal driver.

    A model's name is followed by the settings on which its namesakes differ. A server may move
    between runs, so an address tells models apart only where one experiment uses two.
    """
    models = [(arm.experiment.created_at, arm.model) for arm in arms if arm.model]
    telling: dict[str, list[str]] = {}
    for name in {model.name for _, model in models}:
        namesakes = [(run, model) for run, model in models if model.name == name]
        telling[name] = [
            key for key in PARAMETERS if len({setting(m, key) for _, m in namesakes}) > 1
        ]
        places = {(run, model.base_url) for run, model in namesakes}
        if len(places) > len({run for run, _ in places}):
            telling[name].append("base_url")

    def words(arm: Arm) -> str:
        harness = Harness(arm.harness).label
        if not arm.model:
            return harness
        keys = telling[arm.model.name]
        settings = "".join(f", {key} {setting(arm.model, key)}" for key in keys)
        return f"{arm.model.name} ({harness}{settings})"

    return [words(arm) for arm in arms]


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
        arm.has_toolchain,
        json.dumps(arm.policy, sort_keys=True),
    )


def setting(model: ModelSpec, key: str) -> str:
    """Write one of a model's settings so that it can be published. An address becomes a mark."""
    if key == "base_url":
        return mark(model.base_url)
    value = published_params(model.params) if key == "params" else getattr(model, key)
    if value is None:
        return "unset"
    return str(value) if isinstance(value, str) else json.dumps(value, sort_keys=True)
