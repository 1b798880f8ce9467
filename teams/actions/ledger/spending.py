"""These functions say what is left under an experiment's cap, and charge its agents' time."""

from collections import defaultdict
from collections.abc import Collection
from datetime import timedelta
from decimal import Decimal

from django.db import transaction
from django.db.models import Count, F, Q, QuerySet, Sum
from django.db.models.functions import Greatest, Least

from teams.actions.lifecycle import control
from teams.models import Agent, Experiment, ExperimentStop, MemberKind
from teams.models.teams import MAX_TICK, clock, time_limit
from teams.queries import judge_spend

# Time is paid for after it has passed, so this much of it is kept back under a cap.
SECONDS_AHEAD = 2 * MAX_TICK
_CHARGEABLE = Least(clock("team__"), time_limit("team__"))  # the seconds that an agent pays for
# What is kept back for time and for a judge takes a look at every agent. So a run that keeps some
# back works it out only this often, until it nears its cap.
ALLOWANCE_LASTS = timedelta(seconds=10)
NO_ALLOWANCE = Decimal(-1)  # which not even a free call fits
# This is a condition in SQL on the row `run`.
KEEPS_NOTHING_BACK = """
    run.judge_config IS NULL AND NOT EXISTS (
        SELECT FROM teams_memberkind kind JOIN teams_arm arm ON arm.id = kind.arm_id
        WHERE arm.experiment_id = %(experiment)s
        AND (kind.model_config #>> '{price,per_agent_hour}')::float8 > 0
    )"""


def lock_run(experiment_id: int) -> Experiment | None:
    """Lock and read the run's row, whose holder alone may fund, or give up, a waiting call."""
    return Experiment.objects.select_for_update(no_key=True).filter(pk=experiment_id).first()


class RemainingBudget:
    """This is what a capped experiment can still promise. It is exact while its row is locked."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self.promised = experiment.promised
        owed, self._time_ahead, self._most_a_second = _unpaid_time(experiment)
        cap = Decimal(str(experiment.max_cost))
        self.for_the_judge = cap - experiment.cost - owed - self._time_ahead
        self._set_aside = judge_spend.set_aside(experiment)
        self._left = self.for_the_judge - self._set_aside
        self._refused: Decimal | None = None

    @property
    def covers_time(self) -> bool:
        """Tell whether the clocks can run on, even if every call in flight costs its most."""
        return self.promised <= self._left

    @property
    def has_refused(self) -> bool:
        return self._refused is not None

    @property
    def allowance(self) -> Decimal:
        """Give a sum of cost and reservations that is safe for as long as ALLOWANCE_LASTS.

        It leaves the time of every agent, and half of the rest for what the judge may come to need.
        """
        seconds = Decimal(ALLOWANCE_LASTS.total_seconds() + 2 * SECONDS_AHEAD)
        used = self._experiment.cost + self.promised
        free = self._left - self.promised - seconds * self._most_a_second
        return round(used + free / 2, 12) if free > 0 else NO_ALLOWANCE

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
        """End the run if it can't go on, and no call in flight may yet give money back.

        The run's row must have been locked since it was read, or an extension could be missed.
        """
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
        control.decide_end(self._experiment.pk, ExperimentStop.MAX_COST, detail)


def short_of_money(experiment_ids: Collection[int]) -> set[int]:
    """Find the runs whose clocks must stand, as their time could cost more than is left."""
    hourly = MemberKind.objects.filter(
        arm__experiment__in=experiment_ids, model_config__price__per_agent_hour__gt=0
    )
    capped = Experiment.objects.filter(
        pk__in=hourly.values("arm__experiment"), max_cost__isnull=False
    )
    return {run.pk for run in capped if not RemainingBudget(run).covers_time}


def hourly_rate(kind: MemberKind) -> Decimal:
    price = kind.model.price if kind.model else None
    return Decimal(str(price.per_agent_hour or 0)) if price else Decimal(0)


@transaction.atomic
def charge_time(kind: MemberKind, agents: QuerySet[Agent]) -> None:
    """Charge these agents of a kind with a price by the hour, and end a run that can't pay more."""
    total = _charge_agents(kind, agents)
    run = Experiment.objects.get(pk=kind.arm.experiment_id)
    run.cost += total
    # This first look comes before the lock, for which all the run's calls would wait meanwhile.
    seems_short = run.max_cost is not None and not RemainingBudget(run).covers_time
    _charge_run(run.pk, total)
    if seems_short and (locked := lock_run(run.pk)):
        RemainingBudget(locked).end_run_if_spent()


@transaction.atomic
def charge_last_time(kind: MemberKind, ended: QuerySet[Agent]) -> None:
    """Charge agents that have ended. The heartbeat checks the cap, as that looks at every agent."""
    _charge_run(kind.arm.experiment_id, _charge_agents(kind, ended))


def _charge_agents(kind: MemberKind, agents: QuerySet[Agent]) -> Decimal:
    """Charge them up to their teams' clocks, and return the sum."""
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
    return total


def _charge_run(experiment_id: int, cost: Decimal) -> None:
    if cost:
        Experiment.objects.filter(pk=experiment_id).update(cost=F("cost") + cost)


def _unpaid_time(experiment: Experiment) -> tuple[Decimal, Decimal, Decimal]:
    """Give the cost of the time not yet charged, of the time ahead, and of a second of all agents.

    A silent worker charges nothing, while its agents' teammates keep their clocks running.
    """
    kinds = MemberKind.objects.filter(arm__experiment=experiment)
    rates = {kind.pk: rate for kind in kinds if (rate := hourly_rate(kind))}
    owed = ahead = a_second = Decimal(0)
    if rates:
        unended, unpaid = Q(stop_reason=""), Greatest(_CHARGEABLE - F("charged_seconds"), 0.0)
        by_kind = (
            Agent.objects.filter(kind__in=rates)
            .values_list("kind")
            .annotate(
                seconds=Sum(unpaid, filter=unended, default=0.0),
                working=Count("pk", filter=unended & Q(status__in=Agent.BUSY)),
                everyone=Count("pk"),
            )
        )
        for kind_id, seconds, working, everyone in by_kind.order_by():
            owed += rates[kind_id] * Decimal(seconds) / 3600
            ahead += rates[kind_id] * Decimal(working * SECONDS_AHEAD) / 3600
            a_second += rates[kind_id] * everyone / 3600
    return owed, ahead, a_second
