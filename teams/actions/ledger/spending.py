"""An experiment's money: what is left under its cap, and what its agents' time costs."""

from collections import defaultdict
from decimal import Decimal

from django.db import transaction
from django.db.models import Count, F, QuerySet, Sum
from django.db.models.functions import Least

from teams.actions import locks
from teams.actions.lifecycle import control
from teams.models import Agent, AgentStatus, Arm, CallState, Experiment, ExperimentStop
from teams.models.teams import MAX_TICK, clock

# Time is paid for after it has passed, so this much of it is kept back under a cap.
SECONDS_AHEAD = 2 * MAX_TICK


class RemainingBudget:
    """What a capped experiment can still promise. True while the CALLS lock is held."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        in_flight = experiment.calls.filter(state=CallState.OPEN)
        self._promised = in_flight.aggregate(total=Sum("reserved", default=0))["total"]
        self._left = Decimal(str(experiment.max_cost)) - experiment.cost - _time_ahead(experiment)
        self._refused = False

    def take(self, amount: Decimal) -> bool:
        """Promise the amount, unless it or an earlier one didn't fit. Ends a run that is spent."""
        if not self._refused and self._promised + amount <= self._left:
            self._promised += amount
            return True
        if not self._refused and not (amount and self._promised):
            detail = f"The next call could cost ${amount:,.4f}, and ${self._left:,.4f} was left."
            control.decide_end(
                self._experiment.pk, ExperimentStop.MAX_COST, detail if amount else ""
            )
        self._refused = True
        return False


def add(experiment_id: int, cost: Decimal) -> None:
    if cost:
        Experiment.objects.filter(pk=experiment_id).update(cost=F("cost") + cost)


def hourly_rate(arm: Arm) -> Decimal:
    price = arm.model.price if arm.model else None
    return Decimal(str(price.per_agent_hour or 0)) if price else Decimal(0)


@transaction.atomic
def charge_time(arm: Arm, agents: QuerySet[Agent]) -> None:
    """Charge these agents of an arm with a price by the hour, up to their teams' clocks."""
    free = agents.select_for_update(no_key=True, skip_locked=True, of=["self"])
    now = Least(clock("team__"), "team__arm__time_limit")
    due = defaultdict(list)
    for pk, charged, seconds in free.values_list("pk", "charged_seconds", now):
        due[charged, round(seconds, 2)].append(pk)
    total = Decimal(0)
    for (charged, seconds), ids in due.items():
        if seconds > charged:
            cost = round(hourly_rate(arm) * Decimal(seconds - charged) / 3600, 12)
            Agent.objects.filter(pk__in=ids).update(charged_seconds=seconds, cost=F("cost") + cost)
            total += cost * len(ids)
    locks.take(locks.Lock.CALLS)
    add(arm.experiment_id, total)
    if capped := Experiment.objects.filter(pk=arm.experiment_id).exclude(max_cost=None).first():
        RemainingBudget(capped).take(Decimal(0))


def _time_ahead(experiment: Experiment) -> Decimal:
    rates = {arm.pk: rate for arm in experiment.arms.all() if (rate := hourly_rate(arm))}
    if not rates:
        return Decimal(0)
    working = Agent.objects.filter(
        team__arm__in=rates, status__in=(AgentStatus.DISPATCHED, AgentStatus.RUNNING)
    )
    counts = working.values_list("team__arm").annotate(Count("pk")).order_by()
    per_hour = sum(rates[arm_id] * count for arm_id, count in counts)
    return per_hour * Decimal(SECONDS_AHEAD) / 3600
