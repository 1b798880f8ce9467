"""This module says what is left under a run's cap, how fast that goes, and how long it lasts.

Agents' rates are measured on their teams' clocks, so a pause or a wait to start lowers none.
"""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import fmean
from typing import NamedTuple

from django.db.models import F, FloatField, OuterRef, Subquery, Sum
from django.db.models.functions import Coalesce, Greatest

from teams.actions.ledger.spending import hourly_rate
from teams.analysis.runway import Runway, Spender, runway
from teams.models import Agent, Call, Experiment, Step, TeamStatus
from teams.models.teams import clock, max_steps, time_limit
from teams.queries import judge_spend

HOUR = 3_600
RECENT = HOUR
# A large run is measured over less than that: over so many steps in all, and at least so many each.
MOST_STEPS, FEWEST_EACH = 100_000, 10
LEAST_MEASURED = 60  # seconds


@dataclass(frozen=True)
class Money:
    left: float | None  # None with no cap
    hourly: float | None = None  # None unless agents have worked for long enough to tell
    runway: Runway | None = None
    ends_at: datetime | None = None  # the runway's end, unless the run is paused


class _Pace(NamedTuple):
    """This is what a working agent has lately done, and what it has left."""

    kind: int
    seconds: float
    cost: float
    step_seconds: float  # the mean of all its steps
    seconds_left: float
    steps_left: int | None


def money_left(run: Experiment, now: datetime) -> Money:
    """Only the cap can end a run. Its owner's quota has counted all of that since the launch."""
    left = None if run.max_cost is None else max(run.max_cost - float(run.cost), 0)
    paces = _paces(run) if run.live and not run.ending else []
    if max((each.seconds for each in paces), default=0) < LEAST_MEASURED:
        return Money(left)
    spenders = _spenders(run, paces, now)
    usable = math.inf if left is None else max(left - float(judge_spend.set_aside(run)), 0)
    ahead = runway(spenders, usable)
    ends_at = None if run.pause_reason else now + timedelta(seconds=ahead.seconds)
    return Money(left, HOUR * sum(each.rate for each in spenders), ahead, ends_at)


def _paces(run: Experiment) -> list[_Pace]:
    """Read each agent's latest steps by their numbers, which are indexed, as times are not."""
    working = Agent.objects.filter(
        team__experiment=run, team__status=TeamStatus.RUNNING, stop_reason=""
    ).order_by()
    each = max(MOST_STEPS // max(working.count(), 1), FEWEST_EACH)
    own, first = Step.objects.filter(agent=OuterRef("pk")).order_by(), OuterRef("step_count") - each
    hour_ago = OuterRef("team__elapsed") - RECENT
    recent = own.filter(number__gt=first, at__gt=hour_ago).values("agent")
    start = Greatest(
        Subquery(own.filter(number=first).values("at")), F("team__elapsed") - RECENT, 0.0
    )
    cost = recent.annotate(total=Sum("cost", output_field=FloatField())).values("total")
    rows = working.values_list(
        "kind",
        F("team__elapsed") - start,
        Coalesce(Subquery(cost), 0.0),
        F("team__elapsed") / Greatest("step_count", 1),
        time_limit("team__") - clock("team__"),
        max_steps("team__") - F("step_count"),
    )
    return [_Pace._make(row) for row in rows]


def _spenders(run: Experiment, paces: list[_Pace], now: datetime) -> list[Spender]:
    """Give a spender for each working agent. They share out the work of those yet to start."""
    kinds = (kind for arm in run.arms.all() for kind in arm.kinds.all())
    by_time = {kind.pk: float(hourly_rate(kind)) / HOUR for kind in kinds}
    besides = _rate_besides_steps(run, now) / len(paces)
    step_seconds = fmean(each.step_seconds for each in paces)
    # An agent that has only just begun, as in a new wave, is taken to spend as the others do.
    measured = {each: each.cost / each.seconds for each in paces if each.seconds >= LEAST_MEASURED}
    usual = fmean(measured.values())

    def lasts(seconds: float, steps: int | None) -> float:
        return max(seconds if steps is None else min(seconds, steps * step_seconds), 0)

    waiting = Agent.objects.filter(team__experiment=run, stop_reason="")
    limits = waiting.exclude(team__status=TeamStatus.RUNNING).values_list(
        time_limit("team__") - F("team__elapsed"), max_steps("team__") - F("step_count")
    )
    later = sum(lasts(*each) for each in limits) / len(paces)
    most = max((run.finish_by - now).total_seconds(), 0) if run.finish_by else math.inf
    return [
        Spender(
            rate=measured.get(each, usual) + by_time[each.kind] + besides,
            seconds=min(lasts(each.seconds_left, each.steps_left) + later, most),
        )
        for each in paces
    ]


def _rate_besides_steps(run: Experiment, now: datetime) -> float:
    """Give the dollars a second that have lately gone to the judge model and to failed calls.

    An agent's end cuts its call off, which then costs its whole reservation. That will not recur.
    """
    failed = run.calls.filter(state__in=Call.FAILED, agent__stop_reason="")
    start = max(now - timedelta(seconds=RECENT), run.started_at or now)
    cost = sum(
        calls.filter(created_at__gt=start).aggregate(total=Sum("cost", default=0))["total"]
        for calls in (run.judge_calls.all(), failed)
    )
    return float(cost) / max((now - start).total_seconds(), LEAST_MEASURED)
