"""These reads add up all that runs have ever done, for the counters of `/metrics`.

No total may fall, as Prometheus takes any fall for a restart from zero. So deleted runs still
count, and seconds are added as decimals, whose sum does not depend on the order of the rows.
"""

from collections import defaultdict
from collections.abc import Mapping
from decimal import Decimal
from enum import StrEnum
from typing import cast

from django.db.models import Count, DecimalField, Q, QuerySet, Sum
from django.db.models.functions import Cast

from llm.errors import ErrorKind
from llm.usage import TOKEN_COUNTS
from teams.models import Agent, Call, DeletedTally, Evaluation, Experiment, JudgeCall, Step
from teams.spec.members import Harness
from verifiers.verdict import Verdict


class Tally(StrEnum):
    STEPS = "steps"
    CALLS = "calls"
    CALL_ERRORS = "call_errors"
    CALL_SECONDS = "call_seconds"
    TOKENS = "tokens"
    SPEND = "spend_dollars"
    EVALUATIONS = "evaluations"
    RESTARTS = "agent_restarts"


Totals = defaultdict[tuple[str, str], Decimal]  # by a tally and the value of its label
TOKEN_KINDS = {column.removesuffix("_tokens"): Sum(column, default=0) for column in TOKEN_COUNTS}


def ever() -> Totals:
    """Return the totals of all runs. The caller reads from one snapshot, for the deleted ones."""
    totals = of_runs(Experiment.objects.all())
    for deleted in DeletedTally.objects.all():
        totals[deleted.counter, deleted.label] += deleted.amount
    return totals


def of_runs(runs: QuerySet[Experiment]) -> Totals:
    totals: Totals = defaultdict(Decimal)
    for add in (_add_agents, _add_failed_calls, _add_judge_calls, _add_evaluations, _add_spend):
        add(totals, runs)
    return totals


def _add_agents(totals: Totals, runs: QuerySet[Experiment]) -> None:
    exact: DecimalField[Decimal, Decimal] = DecimalField(max_digits=20, decimal_places=3)
    by_harness = Agent.objects.filter(team__experiment__in=runs).values("kind__harness")
    for row in by_harness.order_by().annotate(
        taken=Sum("step_count"),
        restarted=Sum("restarts"),
        waiting=Sum(Cast("wait_seconds", exact)),
        answering=Sum(Cast("model_seconds", exact)),
        **TOKEN_KINDS,
    ):
        totals[Tally.STEPS, row["kind__harness"]] += row["taken"]
        totals[Tally.RESTARTS, ""] += row["restarted"]
        if Harness(row["kind__harness"]).needs_model:
            totals[Tally.CALLS, "agent"] += row["taken"]
            totals[Tally.CALL_SECONDS, "waiting"] += row["waiting"]
            totals[Tally.CALL_SECONDS, "answering"] += row["answering"]
            for kind in TOKEN_KINDS:
                totals[Tally.TOKENS, kind] += cast(Mapping[str, int], row)[kind]


def _add_failed_calls(totals: Totals, runs: QuerySet[Experiment]) -> None:
    failed = Call.objects.filter(experiment__in=runs, state__in=Call.FAILED)
    for kind, count in failed.values_list("error_kind").annotate(Count("pk")):
        totals[Tally.CALLS, "agent"] += count
        totals[Tally.CALL_ERRORS, kind] += count
    stand_ins = Step.objects.filter(agent__team__experiment__in=runs).exclude(fault="")
    for kind, count in stand_ins.values_list("fault").annotate(Count("pk")).order_by():
        if kind == ErrorKind.REJECTED:  # its call is counted above, and so its step is not
            totals[Tally.CALLS, "agent"] -= count
        else:
            totals[Tally.CALL_ERRORS, kind] += count


def _add_judge_calls(totals: Totals, runs: QuerySet[Experiment]) -> None:
    ended = JudgeCall.objects.filter(experiment__in=runs, in_flight=False)
    for row in ended.values("error_kind").annotate(count=Count("pk"), **TOKEN_KINDS):
        totals[Tally.CALLS, "judge"] += row["count"]
        if row["error_kind"]:
            totals[Tally.CALL_ERRORS, row["error_kind"]] += row["count"]
        for kind in TOKEN_KINDS:
            totals[Tally.TOKENS, kind] += cast(Mapping[str, int], row)[kind]


def _add_evaluations(totals: Totals, runs: QuerySet[Experiment]) -> None:
    evaluations = Evaluation.objects.filter(submission__team__experiment__in=runs, reused=False)
    counts = {each.value: Count("pk", Q(verdict=each)) for each in Verdict}
    for verdict, count in evaluations.aggregate(**counts).items():
        totals[Tally.EVALUATIONS, verdict] += count


def _add_spend(totals: Totals, runs: QuerySet[Experiment]) -> None:
    spent = runs.aggregate(
        whole=Sum("cost", default=0),
        judge=Sum("judge_cost", default=0),
        check=Sum("preflight_cost", default=0),
    )
    totals[Tally.SPEND, "agents"] += spent["whole"] - spent["judge"] - spent["check"]
    totals[Tally.SPEND, "judge"] += spent["judge"]
    totals[Tally.SPEND, "check"] += spent["check"]
