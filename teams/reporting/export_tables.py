"""This module gives an export's rows. Every column is exported unless it is listed as left out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.db.models import F, Model, Q, QuerySet

from forum.models import Post, Read
from llm.usage import CALL_COUNTS
from teams import models
from teams.models.submissions import SCORER_CRASHED, SCORERS_ERROR
from teams.queries import privacy
from teams.queries.privacy import Clearance
from teams.queries.starters import starter_of
from teams.reporting.redaction import published_command, published_model, published_spec
from teams.spec.schema import Harness

IDS_AT_ONCE = 20_000
ROWS_AT_ONCE = 100

LEFT_OUT_COLUMNS = {
    "webhook": "any part of the address may be its secret",
    **dict.fromkeys(("report_key", "collect_key"), "steers workers"),
    "share_key": "secret",
    "needs": "steers workers, and has paths on the server",
    "forum_id": "team_id says the same",
    **dict.fromkeys(
        ("owner_id", "judge_id", "saved_model_id", "awaited_model_id"), "of this installation"
    ),
    **dict.fromkeys(("epoch", "worker_id", "home", "gate", "gate_width"), "steers workers"),
    **dict.fromkeys(("dispatched_at", "ticked_at", "served_at"), "steers workers"),
    **dict.fromkeys(("retry_at", "deliver_at", "held_back"), "steers workers"),
    **dict.fromkeys(("stalled_at", "drops", "stop_requested", "patience_from"), "steers workers"),
    **dict.fromkeys(("mark_time", "mark_step", "waiting_since"), "steers workers"),
    **dict.fromkeys(("promised", "funded", "calls_await_money"), "steers workers"),
    **dict.fromkeys(("allowance", "allowance_until"), "steers workers"),
    "judge_model_id": "of this installation",
    **dict.fromkeys(("judge_headroom", "judged", "outages"), "steers workers"),
    **dict.fromkeys(("workspace_bytes", "workspace_freed"), "of this installation"),
}
# These columns are exported under other names than they are stored by.
RENAMED = {
    "blob_id": "digest",
    "prompt_id": "prompt",
    "error_kind": "fault",
    "kind": "turn",
    "rescorings": "round",
}
# An arm's row repeats these columns of its kind, or has nulls if it has several kinds.
OF_ONE_KIND = ("harness", "model_config", "prices")
# These are null in a row that is not `metered`, as the stored zeros would read as free.
METER_COLUMNS = (*CALL_COUNTS, "cost")


@dataclass(frozen=True)
class Table:
    name: str
    model: type[Model]
    to_experiment: str
    added: Mapping[str, F | Q] = field(default_factory=dict)
    derived: tuple[str, ...] = ()  # `_as_published` gives these

    @property
    def stored(self) -> list[str]:
        names = (column.attname for column in self.model._meta.concrete_fields)
        return [name for name in names if name not in (*LEFT_OUT_COLUMNS, *self.derived)]

    @property
    def columns(self) -> list[str]:
        return [*(RENAMED.get(name, name) for name in self.stored), *self.added, *self.derived]


_TEAM = {"team_id": F("forum__team")}
# Only an error's text would tell these, and a plain export leaves that out.
_ERRED, _CRASHED = {"scorers_error": SCORERS_ERROR}, {"scorer_crashed": SCORER_CRASHED}
_DRIVER: dict[str, F | Q] = {
    "harness": F("kind__harness"),
    "model": F("kind__model_config__name"),
    "metered": ~Q(kind__harness=Harness.EXTERNAL),
}
_METERED = {"metered": ~Q(agent__kind__harness=Harness.EXTERNAL)}
# A row is read before those that it names, so that a running experiment's export has them too.
TABLES = (
    Table("experiment", models.Experiment, "pk", derived=("starter_digest", "metered")),
    Table("problem", models.ProblemVersion, "experiments"),
    Table("arms", models.Arm, "experiment", derived=OF_ONE_KIND),
    Table("kinds", models.MemberKind, "arm__experiment"),
    Table("decisions", models.Decision, "arm__experiment"),
    Table("teams", models.Team, "experiment"),
    Table("agents", models.Agent, "team__experiment", _DRIVER),
    Table("reads", Read, "forum__team__experiment", _TEAM),
    Table("posts", Post, "forum__team__experiment", _TEAM),
    Table("assignments", models.Assignment, "team__experiment"),
    Table("evaluations", models.Evaluation, "submission__team__experiment", _ERRED),
    Table("submissions", models.Submission, "team__experiment", _CRASHED),
    Table("rulings", models.Ruling, "experiment"),
    Table("steps", models.Step, "agent__team__experiment", _METERED),
    Table("network", models.NetworkRequest, "agent__team__experiment"),
    Table("calls", models.Call, "experiment"),
    Table("judge_calls", models.JudgeCall, "experiment"),
    Table("log", models.LogEntry, "experiment"),
)


def rows(table: Table, experiment: models.Experiment, *, private: bool) -> Iterator[dict[str, Any]]:
    """Yield the table's rows in order of id.

    No cursor stays open, so the connection may be closed between two rows.
    """
    everything: QuerySet[Any] = table.model._default_manager.order_by("pk")
    ours = everything.filter(**{table.to_experiment: experiment.pk}).values_list("pk", flat=True)
    last = 0
    while ids := list(ours.filter(pk__gt=last)[:IDS_AT_ONCE]):
        last = ids[-1]
        for start in range(0, len(ids), ROWS_AT_ONCE):
            batch = everything.filter(pk__in=ids[start : start + ROWS_AT_ONCE])
            for row in batch.values(*table.stored, **table.added):
                row |= _as_published(table, row, experiment, private=private)
                yield {RENAMED.get(name, name): value for name, value in row.items()}


def _as_published(
    table: Table, row: dict[str, Any], experiment: models.Experiment, *, private: bool
) -> dict[str, Any]:
    """Return new values for the columns of a row that can't go out as they are stored."""
    clearance = Clearance.ADMINISTRATOR if private else Clearance.PUBLIC
    stored = {name: value for name, value in row.items() if name not in table.added}
    match table.model:
        case models.Experiment:
            judge = row["judge_config"]
            seats = experiment.arms.filter(kinds__harness=Harness.EXTERNAL).exists()
            return {
                "starter_digest": starter_of(experiment),
                "metered": not seats,
                "cost": None if seats and not row["cost"] else row["cost"],
                "spec": published_spec(row["spec"], experiment.problem.slug, private=private),
                "judge_config": judge and published_model(judge, private=private),
                "notes": row["notes"] if private else "",
                "detail": privacy.run_detail(models.Experiment(**stored), clearance),
            }
        case models.Arm:
            kind, *others = models.MemberKind.objects.filter(arm=row["id"])
            shown = {"harness": kind.harness} | _published_kind(kind, private=private)
            return {name: None if others else shown[name] for name in OF_ONE_KIND}
        case models.MemberKind:
            return _published_kind(models.MemberKind(**stored), private=private)
        case models.Agent:
            detail = privacy.agent_detail(models.Agent(**stored), clearance)
            return {"detail": detail} | _unknown_usage(row)
        case models.Step:
            return _unknown_usage(row)
        case models.Submission:
            return {"feedback": privacy.feedback(models.Submission(**stored), clearance)}
        case models.Evaluation:
            evaluation = models.Evaluation(**stored)
            return {
                "feedback": privacy.feedback(evaluation, clearance),
                "metrics": privacy.metrics(evaluation, clearance),
                "withheld": privacy.withheld(evaluation, clearance),
            }
        case models.Call:
            return {"detail": privacy.error_text(row["detail"], clearance)}
        case models.LogEntry:
            return {"detail": privacy.log_detail(models.LogEntry(**stored), clearance)}
    return {}


def _published_kind(kind: models.MemberKind, *, private: bool) -> dict[str, Any]:
    config, command, program = kind.model_config, kind.command, kind.program
    return {
        "model_config": config and published_model(config, private=private),
        "prices": config and kind.tariff.model_dump(mode="json"),
        "command": command and published_command(command, private=private),
        "program": program and published_command(program, private=private),
    }


def _unknown_usage(row: Mapping[str, Any]) -> dict[str, Any]:
    return {} if row["metered"] else {name: None for name in METER_COLUMNS if name in row}
