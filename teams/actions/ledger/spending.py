"""These functions say what is left under an experiment's cap, and charge its agents' time."""

from collections import defaultdict
from collections.abc import Collection
from decimal import Decimal

from django.db import transaction
from django.db.models import Count, F, Q, QuerySet, Sum
from django.db.models.functions import Greatest, Least

from teams.actions import locks
from teams.actions.lifecycle import control
from teams.models import Agent, Call, CallState, Experiment, ExperimentStop, JudgeCall, MemberKind
from teams.models.teams import MAX_TICK, clock, time_limit
from teams.queries import judge_spend

# Time is paid for after it has passed, so this much of it is kept back under a cap.
SECONDS_AHEAD = 2 * MAX_TICK
_CHARGEABLE = Least(clock("team__"), time_limit("team__"))  # the seconds that an agent pays for


class RemainingBudget:
    """This is what a capped experiment can still promise. It is exact under the CALLS lock."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        in_flight = experiment.calls.filter(state=CallState.OPEN)
        self.promised = _reserved(in_flight)
        if experiment.judge_config:
            self.promised += _reserved(experiment.judge_calls.filter(in_flight=True))
        owed, self._time_ahead = _unpaid_time(experiment)
        cap = Decimal(str(experiment.max_cost))
        self.for_the_judge = cap - experiment.cost - owed - self._time_ahead
        self._set_aside = judge_spend.set_aside(experiment)
        self._left = self.for_the_judge - self._set_aside
        self._refused: Decimal | None = None

    @property
    def covers_time(self) -> bool:
        """Tell whether the clocks can run on, even if every call in flight costs its most."""
        return self.promised <= self._left

    def take(self, amount: Decimal) -> bool:
        """Promise the amount, unless it or an earlier one did not fit."""
        # A further call leaves some more time over, or the clocks would stop at the next tick.
        spare = self._time_ahead if self.promised and amount else 0
        if self._refused is None and self.promised + amount + spare > self._left:
            self._refused = amount
        if self._refused is None:
            self.promised += amount
        return self._refused is None

    def end_run_if_spent(self) -> None:
        """End the run if it can't go on, and no call in flight may yet give money back."""
        only_for_scoring = self._set_aside and self._left < 0
        can_go_on = self.promised or (self._refused is None and self.covers_time)
        if can_go_on and not only_for_scoring:
            return
        left = f"${max(self._left, 0):,.4f} was left"
        detail = (
            f"The next call could cost ${self._refused:,.4f}, and {left}." if self._refused else ""
        )
        if self._set_aside:
            kept = min(self._set_aside, max(self.for_the_judge, Decimal(0)))
            detail = f"{detail} ${kept:,.4f} was kept for the judge model's last scores.".strip()
        # An extension takes no CALLS lock, and may have raised the cap since it was read.
        run = self._experiment
        same_cap = Experiment.objects.filter(pk=run.pk, max_cost=run.max_cost)
        if same_cap.select_for_update(no_key=True).exists():
            control.decide_end(run.pk, ExperimentStop.MAX_COST, detail)


def short_of_money(experiment_ids: Collection[int]) -> set[int]:
    """Find the runs whose clocks must stand, as their time could cost more than is left."""
    hourly = MemberKind.objects.filter(
        arm__experiment__in=experiment_ids, model_config__price__per_agent_hour__gt=0
    )
    capped = Experiment.objects.filter(
        pk__in=hourly.values("arm__experiment"), max_cost__isnull=False
    )
    return {run.pk for run in capped if not RemainingBudget(run).covers_time}


def add(experiment_id: int, cost: Decimal) -> None:
    if cost:
        Experiment.objects.filter(pk=experiment_id).update(cost=F("cost") + cost)


def hourly_rate(kind: MemberKind) -> Decimal:
    price = kind.model.price if kind.model else None
    return Decimal(str(price.per_agent_hour or 0)) if price else Decimal(0)


@transaction.atomic
def charge_time(kind: MemberKind, agents: QuerySet[Agent]) -> None:
    """Charge these agents of a kind with a price by the hour, up to their teams' clocks."""
    free = agents.select_for_update(no_key=True, skip_locked=True, of=["self"])
    due = defaultdict(list)
    for pk, charged, seconds in free.values_list("pk", "charged_seconds", _CHARGEABLE):
        due[charged, round(seconds, 2)].append(pk)
    total = Decimal(0)
    for (charged, seconds), ids in due.items():
        if seconds > charged:
            cost = round(hourly_rate(kind) * Decimal(seconds - charged) / 3600, 12)
            Agent.objects.filter(pk__in=ids).update(charged_seconds=seconds, cost=F("cost") + cost)
            total += cost * len(ids)
    locks.take(locks.Lock.CALLS)
    experiment_id = kind.arm.experiment_id
    add(experiment_id, total)
    if capped := Experiment.objects.filter(pk=experiment_id).exclude(max_cost=None).first():
        RemainingBudget(capped).end_run_if_spent()


def _reserved(calls: QuerySet[Call] | QuerySet[JudgeCall]) -> Decimal:
    total: Decimal = calls.aggregate(total=Sum("reserved", default=0))["total"]
    return total


def _unpaid_time(experiment: Experiment) -> tuple[Decimal, Decimal]:
    """Give the cost of the time that has passed but is not yet charged, and of the time ahead.

    A silent worker charges nothing, while its agents' teammates keep their clocks running.
    """
    kinds = MemberKind.objects.filter(arm__experiment=experiment)
    rates = {kind.pk: rate for kind in kinds if (rate := hourly_rate(kind))}
    owed = ahead = Decimal(0)
    if rates:
        unended = Agent.objects.filter(kind__in=rates, stop_reason="")
        by_kind = unended.values_list("kind").annotate(
            seconds=Sum(Greatest(_CHARGEABLE - F("charged_seconds"), 0.0)),
            working=Count("pk", filter=Q(status__in=Agent.BUSY)),
        )
        for kind_id, seconds, working in by_kind.order_by():
            owed += rates[kind_id] * Decimal(seconds) / 3600
            ahead += rates[kind_id] * Decimal(working * SECONDS_AHEAD) / 3600
    return owed, ahead
