"""`pat run` launches an experiment file, and follows the run to its end."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inputs.faults import InputError
from pat_web.terminal import say

if TYPE_CHECKING:
    from teams.models import Experiment
    from teams.planning.estimates import ArmEstimate, Estimate
    from teams.spec.schema import ExperimentSpec


def run(
    file: Annotated[Path, typer.Argument(help="An experiment file (TOML).")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    detach: Annotated[
        bool, typer.Option("--detach", help="Print the result so far, and return.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate cost and duration, and launch nothing.")
    ] = False,
) -> None:
    """Run an experiment to its end, and print the result."""
    from inputs.files import read_toml
    from pat_web.cli import following
    from pat_web.local import deployment
    from teams.spec.programs import read_folders
    from teams.spec.stand_ins import check_in_full

    spec = check_in_full(read_folders(read_toml(file), file.resolve().parent), lambda spec: spec)
    if dry_run:
        whole, parts = _estimates(spec, file.resolve().parent)
        if spec.problems:
            print(_study_estimate(whole, parts, as_json=as_json))
        else:
            print(whole.model_dump_json() if as_json else _describe(whole))
        return
    with deployment() as server:
        if server.private and not detach:
            _require_room(spec)
            _require_web_server(spec)
        ids = [experiment.pk for experiment in _launch(spec, file.resolve().parent)]
        for pk in ids:
            page = f": {server.url}/experiments/{pk}" if server.url else ""
            say(f"Launched experiment {pk} with {spec.agents} agents{page}")
            if any(arm.has_seats for arm in spec.arms):
                say(f"Its seats wait for outside agents. For their tokens: pat seats {pk}")
        if not detach:
            following.follow(ids, private=server.private)
        elif server.private:
            say("No `pat up` is running. The experiment waits for one, and loses no time.")
        following.conclude(ids, as_study=bool(spec.problems), as_json=as_json)


def _launch(spec: "ExperimentSpec", folder: Path) -> list["Experiment"]:
    from pat_web.cli import judging
    from teams.actions import accounts
    from teams.actions.lifecycle import launch
    from teams.planning import idle, plans
    from teams.queries import network

    outlines = plans.outline_all(spec, accounts.local_owner(), folder)
    opened = sorted({address for each in outlines for address in each.problem.config.agent.network})
    foreseen = [*network.warnings(opened), *idle.warnings(outlines)]
    for warning in foreseen:
        say(f"Warning: {warning}")
    experiments, warnings = launch.check_and_launch(outlines, judging.checker(), say)
    for warning in warnings:
        if warning not in foreseen:
            say(f"Warning: {warning}")
    return experiments


def _estimates(spec: "ExperimentSpec", folder: Path) -> tuple["Estimate", dict[str, "Estimate"]]:
    """Return the launch's estimate, and for a study that of each problem alone, by its slug."""
    from pat_web.local import database

    with database():
        from teams.actions import accounts
        from teams.planning import plans
        from teams.planning.estimates import estimate

        drafts = plans.outline_all(spec, accounts.local_owner(), folder)
        parts = {draft.problem.slug: estimate(draft) for draft in drafts if spec.problems}
        return estimate(*drafts), parts


def _study_estimate(whole: "Estimate", parts: dict[str, "Estimate"], *, as_json: bool) -> str:
    if not as_json:
        return f"A study of {len(parts):,} problems, which share the workers.\n{_describe(whole)}"
    alone = {"proposed_max_cost": None}  # one cap is given for all the problems
    each = [{"problem": slug} | e.model_dump(mode="json") | alone for slug, e in parts.items()]
    totals = whole.model_dump(
        include={"agents", "cost", "seconds", "agent_hours", "proposed_max_cost"}
    )
    return json.dumps(totals | {"experiments": each})


def _needed_cap(proposed: int | None) -> list[str]:
    return [f"At that cost it needs a spending cap, such as max_cost = {proposed}"] * bool(proposed)


def _dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"about ${cost:,.{4 if cost < 0.1 else 2}f}" if cost else "$0"


def _arm_lines(arm: "ArmEstimate") -> list[str]:
    from inputs.quantities import roughly

    members = arm.members if len(arm.members) > 1 else []
    whole, *parts = (
        f"{indent}{each.name}: {each.agents:,} × {each.steps_per_agent:,} steps in "
        f"{roughly(each.seconds_per_agent)}{' on average' * bool(arm.schedule)}, "
        f"{each.agent_time}, cost {_dollars(each.cost)}"
        for indent, each in [("  ", arm), *(("    ", member) for member in members)]
    )
    return [whole, *[f"    Schedule: {arm.schedule}"] * bool(arm.schedule), *parts]


def _describe(estimate: "Estimate") -> str:
    partly = estimate.cost is None and estimate.known_cost
    known = f". The priced agents cost {_dollars(estimate.known_cost)}" if partly else ""
    lines = [
        f"Estimate for {estimate.agents:,} agents. Nothing was launched.",
        f"Cost: {_dollars(estimate.cost)}{known}",
        f"Duration: about {estimate.duration}",
        f"Work: about {estimate.agent_time}",
        *_needed_cap(estimate.proposed_max_cost),
        *(f"Warning: {warning}" for warning in estimate.warnings),
        "Each arm, if it runs in full:",
        *(line for arm in estimate.arms for line in _arm_lines(arm)),
        "How it was worked out:",
        *(f"  {sentence}" for sentence in estimate.method),
    ]
    return "\n".join(lines)


def _require_room(spec: "ExperimentSpec") -> None:
    """Refuse a team that is too large for this command's own workers, as no others will come."""
    from teams.planning.slots import Slots
    from teams.spec.memory import team_programs
    from teams.spec.needs import Needs, Offer

    here = Slots.of_this_machine(Offer())
    for arm in sorted(spec.arms, key=lambda arm: -arm.team_size):
        if too_large := here.why_too_large(Needs(), arm.team_size, team_programs(arm)):
            raise InputError(too_large, field="team_size")


def _require_web_server(spec: "ExperimentSpec") -> None:
    """Refuse seats that nobody could reach. A shared database may have a web server elsewhere."""
    from pat_web import config

    if any(arm.has_seats for arm in spec.arms) and not config.load().external_database_url:
        unreachable = 'is "external", whose seats are taken at the web server. Start `pat up` first'
        raise InputError(unreachable, field="harness")
