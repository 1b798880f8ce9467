"""These templates hold what agents are told. Each fails on a variable that it is not given."""

import math
import re
from pathlib import Path

import jinja2

from inputs.quantities import format_duration, format_size
from teams.models import Agent
from teams.queries import forks
from teams.runtime.workspaces.software import Software, software_of
from verifiers.problem import Problem

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["duration"] = lambda seconds: format_duration(max(round(seconds), 1))
_templates.filters["size"] = format_size


def render(name: str, **variables: object) -> str:
    return _templates.get_template(f"{name}.md").render(variables).strip()


def of(agent: Agent, problem: Problem, ending: str = "") -> str:
    """Return the prompt that the agent began with, or else the opening and its harness's ending."""
    if agent.prompt:
        return agent.prompt.text()
    return "\n\n".join(filter(None, [opening(agent, problem, software_of(problem)), ending]))


def opening(agent: Agent, problem: Problem, software: Software) -> str:
    """Return the solo prompt, plus one note for a team. Any other change would confound arms."""
    team, arm, sharing = agent.team, agent.team.arm, agent.team.arm.sharing
    workspace = problem.config.workspace
    run = {"arm": arm, "kind": agent.kind, "experiment": team.experiment, "workspace": workspace}
    limits, network = arm.limits(problem.limits), problem.config.agent.network
    values = {
        "statement": problem.statement.strip(),
        "files": _files(problem),
        "sandbox": render("sandbox", limits=limits, software=software, network=network, **run),
        "time_limit": format_duration(math.ceil(team.time_limit) if team.lane else arm.time_limit),
        "team_size": str(arm.team_size),
        "agent_name": agent.name,
    }
    if own := sharing.prompt:
        parts = [_filled(own if "{statement}" in own else f"{own}\n\n{{statement}}", values)]
    else:
        parts = [render("solo", problem=problem, team=team, **run, **values)]
    if sharing.team_note and not agent.is_lead:
        parts.append(_filled(sharing.team_note, values))
    elif arm.team_size > 1:
        note = "lead" if agent.is_lead else "member" if arm.orchestrated else "team"
        parts.append(render(note, arm=arm, agent=agent))
    parts.append(render("forum_rules", sharing=sharing))
    if team.origin:
        gains, misses = forks.tried_before(team)
        parts.append(render("fork", origin=team.origin, gains=gains, misses=misses))
    if hint := sharing.hint(team.place_in_repeat):
        parts.append(f"## A hint\n\n{hint}")
    return "\n\n".join(filter(None, parts))


def _files(problem: Problem) -> str:
    if problem.config.starter:
        without = "what git ignores, or new files of secrets such as .env"
        return f"your changes since `start` (committed or not, without {without})"
    named = ", ".join(problem.config.solution)
    if workdir := problem.config.environment.workdir:
        return f"your changes to {workdir if named == '**' else named}"
    return named


def _filled(wording: str, values: dict[str, str]) -> str:
    """A user's wording is no template: only these names are replaced, and other braces stay."""
    return re.sub(r"\{(\w+)\}", lambda name: values.get(name[1], name[0]), wording)
