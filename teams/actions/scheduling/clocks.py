"""A team's clock runs only while the whole team can work, and does not wait at a mark.

It also stands while the team does nothing but wait for a model that seems to hang. If the model
then answers, it was only slow, and the time is added to the clock after all.
"""

import math
from collections.abc import Collection, Iterable
from datetime import timedelta

from django.db import transaction
from django.db.models import DurationField, Exists, ExpressionWrapper, F, OuterRef, Q, QuerySet
from django.db.models.functions import Greatest, Now

from teams.actions.ledger import spending
from teams.actions.lifecycle import starting
from teams.actions.messages import events
from teams.actions.scheduling import marks
from teams.models import (
    Activity,
    Agent,
    AgentStatus,
    Call,
    CallState,
    Status,
    Team,
    TeamStatus,
    TeamStop,
    Worker,
)
from teams.models.teams import clock

SILENCE = timedelta(seconds=20)  # a model seems to hang once it has answered no agent for so long
USUAL_REPLIES = 3  # and a call has also taken so many times as long as its agent's mean reply


@transaction.atomic
def tick(team_ids: Iterable[int]) -> None:
    """Advance the clocks of the teams that can work, and stop those of the rest."""
    # A team that is locked for a moment is left to the next tick, which loses it nothing.
    free = Team.objects.filter(pk__in=team_ids, status__in=Team.ACTIVE)
    rows = free.select_for_update(no_key=True, skip_locked=True)
    locked = {team.pk: team for team in rows.only("status", "mark_time", "mark_step")}
    if scheduled := [pk for pk, t in locked.items() if (t.mark_time, t.mark_step) != (None, None)]:
        marks.hold(scheduled)
    teams = Team.objects.filter(pk__in=locked)
    absent = Agent.objects.filter(team=OuterRef("pk")).filter(
        Q(status=AgentStatus.DISPATCHED)
        | Q(status=AgentStatus.RUNNING, activity=Activity.STARTING)
        | Q(status=AgentStatus.RUNNING) & ~Q(worker_id__in=Worker.objects.alive().values("pk"))
    )
    unretired = teams.exclude(stop_reason=TeamStop.RETIRED)  # another team has their time
    whole = unretired.filter(~Exists(absent), waiting_since=None, experiment__status=Status.RUNNING)
    runs = dict(whole.values_list("pk", "experiment"))
    short = spending.short_of_money(set(runs.values()))
    ready = {pk for pk, run_id in runs.items() if run_id not in short}
    stalled = _stalled(ready)
    able = ready - stalled

    _add_time_of_slow_replies(able)
    starting.run_clocks(able)
    standing = teams.exclude(pk__in=able).exclude(ticked_at=None, stalled_at=None)
    standing.exclude(pk__in=stalled).update(elapsed=clock(), ticked_at=None, stalled_at=None)
    standing.filter(stalled_at=None).update(elapsed=clock(), ticked_at=None, stalled_at=Now())
    begun = (pk for pk in able if locked[pk].status == TeamStatus.STARTING)
    events.changed(*(events.group("team", pk) for pk in begun))


def _stalled(team_ids: Collection[int]) -> set[int]:
    """Find the teams that only wait for calls which seem to hang, or for a turn behind those."""
    mean_reply = F("agent__model_seconds") / Greatest("agent__step_count", 1)
    usual = ExpressionWrapper(mean_reply * timedelta(seconds=USUAL_REPLIES), DurationField())
    in_flight = Call.objects.filter(state=CallState.OPEN)
    is_overdue = Q(created_at__lt=Now() - SILENCE) & Q(created_at__lt=Now() - usual)
    overdue = in_flight.filter(is_overdue)
    if not overdue.exists():
        return set()
    members = Agent.objects.filter(team=OuterRef("pk"))
    at_work = (Activity.WORKING, Activity.SCORING, Activity.RETRYING, Activity.OUTSIDE)
    idle = Team.objects.filter(
        ~Exists(members.filter(activity__in=at_work)),
        ~Exists(in_flight.exclude(is_overdue).filter(agent__team=OuterRef("pk"))),
        pk__in=team_ids,
    )
    calling = idle.filter(pk__in=overdue.values("agent__team"))
    held_up = Q(team__experiment__in=overdue.values("experiment"))
    held_up |= Q(kind__saved_model__in=overdue.values("agent__kind__saved_model"))
    behind = idle.filter(Exists(members.filter(held_up, activity=Activity.WAITING)))
    unanswered = _ids(calling | behind) - _ids(_answered(calling | behind))
    # A call that hung stays hung when the provider recovers, unless its own team has an answer.
    still = calling.filter(~_answered_since_stall(), stalled_at__isnull=False)
    return unanswered | _ids(still)


def _ids(teams: QuerySet[Team]) -> set[int]:
    return set(teams.values_list("pk", flat=True))


def _answered_since_stall() -> Exists:
    return Exists(Agent.objects.filter(team=OuterRef("pk"), answered_at__gt=OuterRef("stalled_at")))


def _answered(teams: QuerySet[Team]) -> QuerySet[Team]:
    """Keep the teams that wait only for models which have lately answered an agent of their run."""
    lately = Agent.objects.filter(
        team__experiment=OuterRef("team__experiment"),
        kind__saved_model=OuterRef("kind__saved_model"),
        answered_at__gt=Now() - SILENCE,
    )
    waiting = Agent.objects.filter(
        team=OuterRef("pk"), activity__in=(Activity.THINKING, Activity.WAITING)
    )
    return teams.filter(~Exists(waiting.filter(~Exists(lately), kind__saved_model__isnull=False)))


def _add_time_of_slow_replies(team_ids: Collection[int]) -> None:
    stood = Team.objects.filter(pk__in=team_ids, stalled_at__isnull=False)
    if not stood.exists():
        return
    behind = _answered(stood).filter(agents__activity=Activity.WAITING)
    slow = stood.filter(_answered_since_stall() | Q(pk__in=behind.values("pk")))
    rows = slow.select_related("arm", "experiment")
    for team in rows.annotate(stood_for=Now() - F("stalled_at")):
        if team.experiment.max_cost and any(map(spending.hourly_rate, team.arm.kinds.all())):
            continue  # this time would be charged all at once, which could pass the cap
        # A call that runs on past a mark costs no time, as the team would have waited there.
        most = min(team.time_limit, team.mark_time or math.inf)
        elapsed = min(team.elapsed + team.stood_for.total_seconds(), most)
        Team.objects.filter(pk=team.pk).update(elapsed=max(elapsed, team.elapsed))
