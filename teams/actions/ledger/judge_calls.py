"""These actions reserve money before a scorer's call to its model, and settle it afterwards.

Such a call may use what agents must leave, and never waits behind theirs.
"""

from dataclasses import dataclass, field
from decimal import Decimal

from django.db import transaction
from django.db.models import F
from django.db.models.functions import Greatest

from llm.usage import Usage
from teams.actions import locks
from teams.actions.ledger import calls, gates, spending
from teams.models import Agent, Evaluation, EvaluationProgress, Experiment, JudgeCall, Team


class OverLimit(Exception):
    """A scorer may make no further call. The message says why."""


@dataclass(frozen=True)
class Bill:
    cost: Decimal
    usage: Usage = field(default_factory=Usage)
    estimated: bool = False
    error_kind: str = ""


@transaction.atomic
def reserve(evaluation: Evaluation, most: Decimal) -> int | None:
    """Open a call that costs at most `most`, and return its id, or None if it has to wait.

    This raises OverLimit if the cap can't pay for it, or the evaluation has gone to another worker.
    """
    run_id, most = evaluation.submission.agent.team.experiment_id, round(most, 12)
    locks.take_runs([run_id], shared=True)
    run = spending.lock_run(run_id)
    held = Evaluation.objects.filter(epoch=evaluation.epoch, progress=EvaluationProgress.RUNNING)
    if run is None or not held.filter(pk=evaluation.pk).exists():
        raise OverLimit("This worker no longer holds the evaluation.")
    assert run.judge
    if run.max_cost is not None:
        budget = spending.RemainingBudget(run)
        if most > budget.for_the_judge:
            raise OverLimit(
                f"The call could cost ${most:,.4f}, and ${max(budget.for_the_judge, 0):,.4f} was "
                "left under the run's spending cap."
            )
        if most + budget.promised > budget.for_the_judge:
            return None
    gate = gates.name(run.judge)
    if width := run.judge.max_concurrent_calls:
        locks.take_gate(gate)
        if JudgeCall.objects.filter(in_flight=True, gate=gate).count() >= width:
            return None
    Experiment.objects.filter(pk=run_id).update(promised=F("promised") + most)
    return run.judge_calls.create(
        evaluation_id=evaluation.pk,
        epoch=evaluation.epoch,
        model=run.judge.name,
        gate=gate,
        reserved=most,
    ).pk


@transaction.atomic
def settle(experiment_id: int, call_id: int, bill: Bill) -> None:
    """Charge the call to its team and its run, unless it is settled already."""
    locks.take_runs([experiment_id], shared=True)
    row = JudgeCall.objects.filter(pk=call_id, in_flight=True)
    found = row.values_list("evaluation", "evaluation__submission__team", "reserved").first()
    if found is None:
        return
    evaluation_id, team_id, reserved = found
    team = Team.objects.filter(pk=team_id)
    team.select_for_update(no_key=True).exists()
    spending.lock_run(experiment_id)
    paid_before = JudgeCall.objects.filter(evaluation=evaluation_id, cost__gt=0).exists()
    if not row.update(
        in_flight=False,
        cost=bill.cost,
        estimated=bill.estimated,
        error_kind=bill.error_kind,
        cache_write_1h_tokens=bill.usage.cache_write_1h_tokens,
        **bill.usage.counts,
    ):
        return
    team.update(judge_cost=F("judge_cost") + bill.cost)
    run = Experiment.objects.filter(pk=experiment_id)
    run.update(
        cost=F("cost") + bill.cost,
        promised=F("promised") - reserved,
        allowance_until=None,  # as what is set aside for the judge follows its bills
        judge_cost=F("judge_cost") + bill.cost,
        judged=F("judged") + int(bool(bill.cost) and not paid_before),
        judge_headroom=Greatest("judge_headroom", Decimal(0) if bill.error_kind else reserved),
    )
    calls.grant(experiment_id)
    # Agents with no model of their own ask for no money, so nothing else would end their run.
    at_work = Agent.objects.filter(team__experiment=experiment_id, stop_reason="")
    if (capped := run.exclude(max_cost=None).filter(stop_reason="").first()) and at_work.exists():
        spending.RemainingBudget(capped).end_run_if_spent()


def abandon() -> None:
    """Settle at their reservations the calls of evaluations that their workers have lost."""
    lost = JudgeCall.objects.filter(in_flight=True).exclude(
        evaluation__epoch=F("epoch"), evaluation__progress=EvaluationProgress.RUNNING
    )
    for run_id, pk, reserved in lost.values_list("experiment", "pk", "reserved"):
        settle(run_id, pk, Bill(reserved, estimated=True, error_kind="interrupted"))
