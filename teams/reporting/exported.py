"""This module reads a record from an export's zip. It needs Django's models, but no database."""

import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from decimal import Decimal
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
from teams.analysis import leaps, lineage
from teams.models import (
    Agent,
    Arm,
    CallState,
    Decision,
    Evaluation,
    Experiment,
    LogEntry,
    MemberKind,
    ProblemVersion,
    Ruling,
    Team,
)
from teams.models.submissions import START_KEY
from teams.planning.terms import Terms
from teams.queries import losses
from teams.queries.leaderboard import Confirmation, TeamBest, assemble
from teams.reporting import prices
from teams.reporting.export_reader import Export, open_export
from teams.reporting.export_tables import METER_COLUMNS, OF_ONE_KIND, RENAMED, TABLES
from teams.reporting.options import Options
from teams.reporting.records import Record, TeamRecord
from teams.spec.schema import Harness
from verifiers.blame import is_scorers_crash, is_scorers_error
from verifiers.config import AgentConfig, LimitsConfig
from verifiers.problem import CONFIG_FILE
from verifiers.verdict import Phase

Row = TypeVar("Row", bound=Model)
_TABLES = {table.model: table for table in TABLES}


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
    if experiment.judge_config:  # now, so that a damaged one is named
        _unpublished(experiment.judge_config)
        Tariff.model_validate(experiment.judge_prices)
    [experiment.problem] = _instances(export, ProblemVersion)
    arms = {arm.pk: arm for arm in _instances(export, Arm)}
    for arm in arms.values():
        arm.experiment = experiment
        _check_schedule(arm)
    kinds = _kinds(export, arms)
    teams = {team.pk: TeamRecord(team) for team in _instances(export, Team)}
    for each in teams.values():
        each.team.arm = arms[each.team.arm_id]
    for agent in sorted(_agents(export, teams), key=lambda agent: agent.number):
        # While a run is exported, it can gain teams after their table was written.
        if agent.team_id in teams or not experiment.live:
            team = teams[agent.team_id]
            agent.kind = kinds[team.team.arm_id][agent.kind_id]
            team.members.append(agent)
    _add_usage(export, teams, options)
    for post in export.rows("posts"):
        if post["author_id"] == PERSON and post["team_id"] in teams:
            teams[post["team_id"]].person_posted = True
    handed_in = _add_submissions(export, teams, options)
    _add_histories(export, {pk: each for pk, each in teams.items() if each.mixed})
    confirmations, pending = _add_evaluations(export, handed_in, options)
    bests = [
        TeamBest(team.pk, team.arm_id, team.status, team.best_submission_id, team.best_score)
        for team in (each.team for each in teams.values())
        if team.best_submission_id and team.best_score is not None
    ]
    digests = {agent.prompt_id for each in teams.values() for agent in each.members}
    settings = tomllib.loads(export.text(f"problem/{CONFIG_FILE}"))
    for_agents = AgentConfig.model_validate(settings.get("agent", {}))
    decisions = _decisions(export)
    return Record(
        experiment=experiment,
        arms=sorted(arms.values(), key=lambda arm: arm.index),
        teams=sorted(teams.values(), key=lambda each: each.team.number),
        leaderboard=assemble(experiment, bests, confirmations, pending),
        rulings=list(_instances(export, Ruling)),
        decisions=decisions,
        evidence_scores=_evidence_scores(export, decisions),
        leaps=leaps.find(_valid(export), experiment.problem.goal, experiment.problem.floor),
        log=list(_instances(export, LogEntry)),
        prompts={digest: export.text(f"prompts/{digest}.md") for digest in digests if digest},
        benchmark=str(settings.get("benchmark", "")),
        imported_from=str(settings.get("imported_from", "")),
        exposed_scorer=bool(settings.get("exposed_scorer")),
        network=for_agents.network,
        terms=Terms.of(for_agents, LimitsConfig.model_validate(settings.get("limits", {}))),
    )


def _instances(export: Export, model: type[Row]) -> Iterator[Row]:
    return (_instance(row, model) for row in export.rows(_TABLES[model].name))


def _instance(row: Mapping[str, Any], model: type[Row]) -> Row:
    """Make an unsaved model. A column that an earlier export lacks gets its default."""
    table, values = _TABLES[model], {}
    for column in model._meta.concrete_fields:
        name = RENAMED.get(column.attname, column.attname)
        optional = column.null or column.has_db_default()
        unknown = name in METER_COLUMNS and row.get("metered") is False and row[name] is None
        if column.attname in table.stored and (name in row or not optional) and not unknown:
            if row[name] is None and not column.null:
                raise ValueError(f"{name} is empty in {table.name}.jsonl")
            values[column.attname] = column.to_python(row[name])
    return model(**values)


def _check_schedule(arm: Arm) -> None:
    """Read the arm's schedule now, so that a damaged one is named."""
    if arm.repeats < 1 or arm.team_count % arm.repeats:
        raise ValueError(f"the teams of arm {arm.pk} don't divide into its repeats")
    if (schedule := arm.schedule_spec) and (schedule.misfits() or not arm.schedule_limit):
        raise ValueError(f"the schedule of arm {arm.pk} is not complete")


def _decisions(export: Export) -> list[Decision]:
    """An export from before there were schedules has no such table."""
    if "decisions" not in export.manifest["rows"]:
        return []
    return list(_instances(export, Decision))


def _evidence_scores(export: Export, decisions: Iterable[Decision]) -> dict[int, float]:
    named = {each.submission for decision in decisions for each in decision.standings}
    rows = export.rows("submissions") if named else ()
    valid = (row for row in rows if row["id"] in named and row["score"] is not None)
    return {row["id"]: float(row["score"]) for row in valid}


def _kinds(export: Export, arms: Mapping[int, Arm]) -> dict[int, dict[int, MemberKind]]:
    """Give the arms their kinds, and return those by the ids of the arm and the kind."""
    rows: Iterable[Mapping[str, Any]] = export.rows("kinds")
    if not _has_kinds(export):
        rows = (
            {"id": arm["id"], "arm_id": arm["id"], "index": 0, "count": arm["team_size"]}
            | {name: arm.get(name) for name in OF_ONE_KIND}
            for arm in export.rows("arms")
        )
    kinds: dict[int, dict[int, MemberKind]] = {pk: {} for pk in arms}
    for kind in sorted((_instance(row, MemberKind) for row in rows), key=lambda kind: kind.index):
        kind.arm = arms[kind.arm_id]
        kinds[kind.arm_id][kind.pk] = _with_its_model(kind)
    for pk, arm in arms.items():
        if sum(kind.count for kind in kinds[pk].values()) != arm.team_size or not kinds[pk]:
            raise ValueError(f"the kinds of arm {pk} don't add up to its team_size")
        # This is where prefetch_related keeps rows, so `arm.kinds.all()` asks no database.
        vars(arm)["_prefetched_objects_cache"] = {"kinds": list(kinds[pk].values())}
    return kinds


def _agents(export: Export, teams: Mapping[int, TeamRecord]) -> Iterator[Agent]:
    for row in export.rows("agents"):
        if not _has_kinds(export):
            team = teams.get(row["team_id"])
            row["kind_id"] = team.team.arm_id if team else 0
        yield _instance(row, Agent)


def _has_kinds(export: Export) -> bool:
    """In an earlier export, an arm's row describes its one kind, which takes the arm's id."""
    return "kinds" in export.manifest["rows"]


def _with_its_model(kind: MemberKind) -> MemberKind:
    Harness(kind.harness)  # now, like the tariff, so that a damaged one is named
    if config := kind.model_config:
        kind.model = _unpublished(config)
    if kind.prices is not None:
        kind.tariff = Tariff.model_validate(kind.prices)
    return kind


def _unpublished(config: dict[str, Any]) -> ModelSpec:
    """A published model has a mark in place of its address, which no ModelSpec would accept."""
    checked = ModelSpec.model_validate(config | {"base_url": "https://unpublished.invalid"})
    return checked.model_copy(update={"base_url": str(config["base_url"])})


def _add_usage(export: Export, teams: Mapping[int, TeamRecord], options: Options) -> None:
    kinds = {agent.pk: agent.kind for team in teams.values() for agent in team.members}
    by_agent = {agent.pk: team for team in teams.values() for agent in team.members}
    changed = {kind: prices.repricing(kind, options) for kind in set(kinds.values())}
    for call in export.rows("calls"):
        if team := by_agent.get(pk := call["agent_id"]):
            if call["state"] == CallState.LOST:
                team.sums[pk].unanswered_cost += _cost(call, None)
            elif call["state"] == CallState.CHARGED:
                team.sums[pk].failed_cost += _cost(call, changed[kinds[pk]])
    for step in export.rows("steps"):
        if not (team := by_agent.get(pk := step["agent_id"])):
            continue
        sums, early = team.sums[pk], bool(options.cut and step["at"] <= options.cut)
        sums.steps_by_cut += early
        team.estimated |= step["estimated"]
        if not kinds[pk].external:
            cost = _cost(step, changed[kinds[pk]])
            sums.step_cost += cost
            if early:
                sums.step_cost_by_cut += cost
                sums.tokens_by_cut += int(step["input_tokens"]) + int(step["output_tokens"])


def _cost(row: Mapping[str, Any], repricing: prices.Repricing | None) -> Decimal:
    if repricing is None:
        return Decimal(repr(float(row["cost"])))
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
                team.sums[row["agent_id"]].hand_ins += not options.cut or row["at"] <= options.cut
            goal, early = team.team.arm.experiment.problem.goal, row["at"] <= (options.cut or -1)
            if early and row["score"] is not None and goal.better(row["score"], team.best_by_cut):
                team.best_by_cut = float(row["score"])
    return handed_in


def _valid(export: Export) -> Iterator[leaps.Scored]:
    for row in export.rows("submissions"):
        if row["score"] is not None:
            owners = row["id"], row["team_id"], row["agent_id"]
            yield leaps.Scored(*owners, row["digest"], float(row["score"]))


def _add_histories(export: Export, mixed: Mapping[int, TeamRecord]) -> None:
    """Give each mixed team its history. A team's rows are in the order that they happened."""
    if not mixed:
        return
    agents = {(pk, agent.pk) for pk, team in mixed.items() for agent in team.members}
    handed, posted, read = defaultdict(list), defaultdict(list), defaultdict(list)
    for row in export.rows("submissions"):
        if (row["team_id"], row["agent_id"]) in agents and row["score"] is not None:
            found = row["id"], row["agent_id"], float(row["at"]), row["digest"], float(row["score"])
            handed[row["team_id"]].append(lineage.Submission(*found))
    numbers = {}
    for row in export.rows("posts"):
        numbers[row["id"]] = row["number"]
        if (row["team_id"], row["author_id"]) in agents:
            post = row["number"], row["author_id"], float(row["at"]), row["attachment_id"]
            posted[row["team_id"]].append(lineage.Post(*post))
    for row in export.rows("reads"):
        if (row["team_id"], row["reader_id"]) in agents:
            entry = numbers[row["post_id"]], row["reader_id"], float(row["at"])
            read[row["team_id"]].append(lineage.Read(*entry))
    [starter] = (row["starter_digest"] for row in export.rows("experiment"))
    for pk, team in mixed.items():
        names = {agent.pk: agent.name for agent in team.members}
        goal = team.team.arm.experiment.problem.goal
        team.history = lineage.History(names, handed[pk], posted[pk], read[pk], goal, starter)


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
