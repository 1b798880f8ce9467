"""A team is stalled while it does nothing but wait for a model that seems to hang.

Every heartbeat asks this, for up to 10,000 agents. So each query here is one pass over its rows,
and none has a subquery for each agent.
"""

from collections.abc import Collection
from datetime import timedelta
from typing import NamedTuple

from django.db.models import DurationField, Exists, ExpressionWrapper, F, OuterRef, Q, QuerySet
from django.db.models.functions import Greatest, Now

from teams.models import Activity, Agent, Call, CallState, MemberKind

SILENCE = timedelta(seconds=20)  # a model seems to hang once it has answered no agent for so long
USUAL_REPLIES = 3  # and a call has also taken so many times as long as its agent's mean reply
AT_WORK = (Activity.WORKING, Activity.SCORING, Activity.RETRYING, Activity.OUTSIDE)
AT_THE_MODEL = (Activity.THINKING, Activity.WAITING)

_USUAL = ExpressionWrapper(
    F("agent__model_seconds") / Greatest("agent__step_count", 1) * timedelta(seconds=USUAL_REPLIES),
    DurationField(),
)
_IS_OVERDUE = Q(created_at__lt=Now() - SILENCE) & Q(created_at__lt=Now() - _USUAL)


class _Calls(NamedTuple):
    """One or more calls in flight are alike in these."""

    team: int
    run: int
    model: int
    overdue: bool


def stalled(runs: dict[int, int], standing: Collection[int]) -> set[int]:
    """Find the teams that only wait for calls which seem to hang, or for a turn behind those.

    `runs` has the run of each team to look at, and `standing` those that were stalled before.
    """
    silent = _silent_kinds(set(runs.values()))
    suspects = runs.keys() if silent else standing
    calls = _calls_in_flight() if suspects else []
    if not (overdue := [call for call in calls if call.overdue]):
        return set()
    members = Agent.objects.filter(team__in=suspects)
    idle = set(suspects) - _teams_of(members.filter(activity__in=AT_WORK))
    idle -= {call.team for call in calls if not call.overdue}
    calling = idle & {call.team for call in overdue}
    held_up = Q(team__experiment__in={call.run for call in overdue})
    held_up |= Q(kind__saved_model__in={call.model for call in overdue})
    behind = idle & _teams_of(members.filter(held_up, activity=Activity.WAITING))
    unanswered = (calling | behind) & _waiting_for(silent, members)
    # A call that hung stays hung when the provider recovers, unless its own team has an answer.
    still = calling.intersection(standing)
    return unanswered | (still - _answered_since_stall(still))


def only_slow(runs: dict[int, int]) -> set[int]:
    """Find those of these stalled teams whose model has answered after all, given their runs."""
    members = Agent.objects.filter(team__in=runs)
    behind = _teams_of(members.filter(activity=Activity.WAITING))
    unanswered = _waiting_for(_silent_kinds(set(runs.values())), members)
    return _answered_since_stall(runs) | (behind - unanswered)


def _calls_in_flight() -> list[_Calls]:
    calls = Call.objects.filter(state=CallState.OPEN).order_by().annotate(overdue=_IS_OVERDUE)
    rows = calls.values_list("agent__team", "experiment", "agent__kind__saved_model", "overdue")
    return [_Calls(*row) for row in rows.distinct()]


def _silent_kinds(run_ids: Collection[int]) -> set[int]:
    """Find the kinds of member whose model has lately answered no agent of their run."""
    kinds = MemberKind.objects.filter(arm__experiment__in=run_ids, saved_model__isnull=False)
    lately = Agent.objects.filter(kind=OuterRef("pk"), answered_at__gt=Now() - SILENCE)
    rows = list(kinds.values_list("pk", "arm__experiment", "saved_model", Exists(lately)))
    heard = {(run, model) for _, run, model, answered in rows if answered}
    return {pk for pk, run, model, _ in rows if (run, model) not in heard}


def _waiting_for(kind_ids: Collection[int], members: QuerySet[Agent]) -> set[int]:
    return _teams_of(members.filter(kind__in=kind_ids, activity__in=AT_THE_MODEL))


def _answered_since_stall(team_ids: Collection[int]) -> set[int]:
    members = Agent.objects.filter(team__in=team_ids)
    return _teams_of(members.filter(answered_at__gt=F("team__stalled_at")))


def _teams_of(agents: QuerySet[Agent]) -> set[int]:
    return set(agents.order_by().values_list("team", flat=True).distinct())
