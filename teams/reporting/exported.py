"""This module reads a record from an export's zip. It needs Django's models, but no database."""

import tomllib
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import Model

from forum.models import PERSON
from inputs.faults import InputError
from llm.model import ModelSpec
from llm.tariffs import Tariff
from llm.usage import CALL_COUNTS, Usage
from sandbox.packages import Packages
from teams.models import (
    Agent,
    Arm,
    CallState,
    Evaluation,
    Experiment,
    LogEntry,
    ProblemVersion,
    Ruling,
    Team,
)
from teams.models.submissions import START_KEY
from teams.queries import losses
from teams.queries.leaderboard import Confirmation, TeamBest, assemble
from teams.reporting import prices
from teams.reporting.export_reader import Export, open_export
from teams.reporting.export_tables import RENAMED, TABLES
from teams.reporting.options import Options
from teams.reporting.records import Record, TeamRecord
from verifiers.blame import is_scorers_crash, is_scorers_error
from verifiers.problem import CONFIG_FILE
from verifiers.verdict import Phase

Row = TypeVar("Row", bound=Model)


def record(path: Path, options: Options) -> Record:
    """Read the record of the export at that path, or raise InputError."""
    with open_export(path) as export:
        try:
            return _record(export, options)
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, ValidationError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:300]
            message = f"{export.name} is damaged, as its tables don't fit together: {cause}"
            raise InputError(message) from None


def _record(export: Export, options: Options) -> Record:
    [experiment] = _instances(export, Experiment)
    recorded = experiment.packages, experiment.launched_packages, experiment.toolchain
    for packages in filter(None, recorded):
        Packages.model_validate(packages)
    [experiment.problem] = _instances(export, ProblemVersion)
    arms = {arm.pk: _with_its_model(arm) for arm in _instances(export, Arm)}
    for arm in arms.values():
        arm.experiment = experiment
    teams = {team.pk: TeamRecord(team) for team in _instances(export, Team)}
    for each in teams.values():
        each.team.arm = arms[each.team.arm_id]
    by_agent = {}
    for agent in _instances(export, Agent):
        # While a run is exported, it can gain teams after their table was written.
        if agent.team_id in teams or not experiment.live:
            teams[agent.team_id].members.append(agent)
            by_agent[agent.pk] = teams[agent.team_id]
    _add_usage(export, by_agent, options)
    for post in export.rows("posts"):
        if post["author_id"] == PERSON and post["team_id"] in teams:
            teams[post["team_id"]].person_posted = True
    handed_in = _add_submissions(export, teams, options)
    confirmations, pending = _add_evaluations(export, handed_in, options)
    bests = [
        TeamBest(team.pk, team.arm_id, team.status, team.best_submission_id, team.best_score)
        for team in (each.team for each in teams.values())
        if team.best_submission_id and team.best_score is not None
    ]
    digests = {agent.prompt_id for each in teams.values() for agent in each.members}
    settings = tomllib.loads(export.text(f"problem/{CONFIG_FILE}"))
    return Record(
        experiment=experiment,
        arms=sorted(arms.values(), key=lambda arm: arm.index),
        teams=sorted(teams.values(), key=lambda each: each.team.number),
        leaderboard=assemble(experiment, bests, confirmations, pending),
        rulings=list(_instances(export, Ruling)),
        log=list(_instances(export, LogEntry)),
        prompts={digest: export.text(f"prompts/{digest}.md") for digest in digests if digest},
        exposed_scorer=bool(settings.get("exposed_scorer")),
    )


def _instances(export: Export, model: type[Row]) -> Iterator[Row]:
    """Yield the rows as unsaved models. A column that an earlier export lacks gets its default."""
    [table] = (table for table in TABLES if table.model is model)
    for row in export.rows(table.name):
        values = {}
        for column in model._meta.concrete_fields:
            name = RENAMED.get(column.attname, column.attname)
            optional = column.null or column.has_db_default()
            if column.attname in table.stored and (name in row or not optional):
                if row[name] is None and not column.null:
                    raise ValueError(f"{name} is empty in {table.name}.jsonl")
                values[column.attname] = column.to_python(row[name])
        yield model(**values)


def _with_its_model(arm: Arm) -> Arm:
    """A published model has a mark in place of its address, which no ModelSpec would accept."""
    if config := arm.model_config:
        checked = ModelSpec.model_validate(config | {"base_url": "https://unpublished.invalid"})
        arm.model = checked.model_copy(update={"base_url": str(config["base_url"])})
    if arm.prices is not None:
        arm.tariff = Tariff.model_validate(arm.prices)  # now, so that a damaged one is named
    return arm


def _add_usage(export: Export, by_agent: Mapping[int, TeamRecord], options: Options) -> None:
    arms = {each.team.arm for each in by_agent.values()}
    changed = {arm.pk: prices.repricing(arm, options) for arm in arms}
    for call in export.rows("calls"):
        if call["state"] == CallState.LOST and (team := by_agent.get(call["agent_id"])):
            team.unanswered_cost += float(call["cost"])
        elif call["state"] == CallState.CHARGED and (team := by_agent.get(call["agent_id"])):
            team.failed_cost += _cost(call, changed[team.team.arm_id])
    for step in export.rows("steps"):
        if team := by_agent.get(step["agent_id"]):
            cost = _cost(step, changed[team.team.arm_id])
            team.estimated |= step["estimated"]
            team.step_cost += cost
            if options.cut and step["at"] <= options.cut:
                team.step_cost_by_cut += cost
                team.tokens_by_cut += int(step["input_tokens"]) + int(step["output_tokens"])


def _cost(row: Mapping[str, Any], repricing: prices.Repricing | None) -> float:
    if repricing is None:
        return float(row["cost"])
    counts: list[Any] = [int(row.get(name, 0)) for name in CALL_COUNTS]
    when = datetime.fromisoformat(row["created_at"])
    return repricing.cost(Usage(*counts), float(row["cost"]), when)


def _add_submissions(
    export: Export, teams: Mapping[int, TeamRecord], options: Options
) -> dict[int, tuple[TeamRecord, float]]:
    """Add the submissions to their teams' sums, and return each one's team and time, by its id."""
    handed_in = {}
    for row in export.rows("submissions"):
        if team := teams.get(row["team_id"]):
            handed_in[row["id"]] = team, float(row["at"])
            crashed = row.get("scorer_crashed") or is_scorers_crash(*_verdict(row))
            if not START_KEY.items() <= row.items():
                team.verdicts[losses.CRASHED if crashed else row["verdict"]] += 1
            goal, early = team.team.arm.experiment.problem.goal, row["at"] <= (options.cut or -1)
            if early and row["score"] is not None and goal.better(row["score"], team.best_by_cut):
                team.best_by_cut = float(row["score"])
    return handed_in


def _add_evaluations(
    export: Export, handed_in: Mapping[int, tuple[TeamRecord, float]], options: Options
) -> tuple[list[Confirmation], set[int]]:
    """Add up the scoring time, and return the confirmations and the ids of teams being scored."""
    confirmations, pending = [], set()
    for row in export.rows("evaluations"):
        if row["submission_id"] not in handed_in:
            continue
        team, at = handed_in[row["submission_id"]]
        if not options.cut or at <= options.cut:
            team.scoring_seconds += row["seconds"]
        if row["progress"] in Evaluation.PENDING:
            pending.add(team.team.pk)
        if row["phase"] == Phase.CONFIRM:
            whole = row | {"crashed": row.get("scorers_error") or is_scorers_error(*_verdict(row))}
            confirmations.append(Confirmation._make(whole[name] for name in Confirmation._fields))
    return confirmations, pending


def _verdict(row: Mapping[str, Any]) -> tuple[str, str]:
    """Return the verdict and its feedback, which tells whose error it was in an earlier export."""
    return row["verdict"], str(row["feedback"])
