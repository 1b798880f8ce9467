"""A report tells of a judge model apart from the arms, whose spend never includes it."""

import json
from collections.abc import Iterator
from statistics import fmean
from typing import Any

from llm.parameters import split
from teams.analysis.warning import RunWarning, WarningKind
from teams.reporting.pooling import Group, Section


def judges(section: Section) -> list[str]:
    """Describe each model that scored the section's runs, with the settings that sway a score."""
    configs = filter(None, (record.experiment.judge_config for record in section.records))
    return list(dict.fromkeys(map(_described, configs)))


def warnings(section: Section) -> Iterator[RunWarning]:
    named = judges(section)
    if len(named) > 1:
        yield RunWarning(
            WarningKind.UNLIKE_VERSIONS,
            "These runs had different judges, so their scores may not compare: "
            f"{'; '.join(named)}. Score them again with one.",
        )
    costs = {group.name: _cost_per_team(group) for group in section.arms}
    if any(costs.values()):
        each = ", ".join(f"${cost:,.4f} in “{name}”" for name, cost in costs.items())
        yield RunWarning(
            WarningKind.JUDGE_SPEND,
            f"No arm's spend includes the judge model's. For each team, that was {each}.",
        )


def _described(config: dict[str, Any]) -> str:
    settings = {key: config.get(key) for key in ("revision", "reasoning") if config.get(key)}
    settings |= split(config.get("params", {}))[0]
    listed = ", ".join(f"{key} {json.dumps(settings[key])}" for key in sorted(settings))
    return f"{config['name']} ({listed})" if listed else str(config["name"])


def _cost_per_team(group: Group) -> float:
    costs = [
        float(each.team.judge_cost)
        for run_arm in group.run_arms
        for each in run_arm.record.teams
        if each.team.arm_id == run_arm.arm.pk and each.team.started_at
    ]
    return fmean(costs or [0])
