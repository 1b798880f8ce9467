"""A team's clock runs only while the whole team can work, and does not wait at a mark.

It also stands while the team does nothing but wait for a model that seems to hang. If the model
then answers, it was only slow, and the time is added to the clock after all.
"""

import math
from collections.abc import Collection, Iterable

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q
from django.db.models.functions import Now

from teams.actions.ledger import spending
from teams.actions.lifecycle import starting
from teams.actions.messages import events
from teams.actions.scheduling import marks, stalls
from teams.models import Activity, Agent, AgentStatus, Status, Team, TeamStatus, TeamStop, Worker
from teams.models.teams import clock


@transaction.atomic
def tick(team_ids: Iterable[int], wakeable: float = math.inf) -> None:
    """Advance the clocks of the teams that can work, and stop those of the rest.

    A clock that stands is started only while there are `wakeable` agents left for its team.
    """
    # A team that is locked for a moment is left to the next tick, which loses it nothing.
    free = Team.objects.filter(pk__in=team_ids, status__in=Team.ACTIVE).order_by()
    rows = free.select_for_update(no_key=True, skip_locked=True)
    columns = ("pk", "status", "mark_time", "mark_step", "ticked_at", "stalled_at")
    locked = rows.values_list(*columns, named=True)
    if scheduled := [row.pk for row in locked if (row.mark_time, row.mark_step) != (None, None)]:
        marks.hold(scheduled)
    runs = _ready([row.pk for row in locked])
    stalled_before = {row.pk for row in locked if row.stalled_at and row.pk in runs}
    stalled = stalls.stalled(runs, stalled_before)
    able = runs.keys() - stalled
    standing = {row.pk for row in locked if not row.ticked_at and not row.stalled_at}
    able -= _left_to_a_later_tick(able & standing, wakeable)

    if stood := {pk: runs[pk] for pk in stalled_before - stalled}:
        _add_time_stood(stalls.only_slow(stood))
    starting.run_clocks(able)
    held = Team.objects.filter(pk__in=[row.pk for row in locked if row.pk not in runs])
    held.exclude(ticked_at=None, stalled_at=None).update(
        elapsed=clock(), ticked_at=None, stalled_at=None
    )
    Team.objects.filter(pk__in=stalled, stalled_at=None).update(
        elapsed=clock(), ticked_at=None, stalled_at=Now()
    )
    begun = (row.pk for row in locked if row.pk in able and row.status == TeamStatus.STARTING)
    events.changed(*(events.group("team", pk) for pk in begun))


def _ready(team_ids: Collection[int]) -> dict[int, int]:
    """Give the run of each team that has all its members and the money to go on, by team."""
    absent = Agent.objects.filter(team=OuterRef("pk")).filter(
        Q(status=AgentStatus.DISPATCHED)
        | Q(status=AgentStatus.RUNNING, activity=Activity.STARTING)
        | Q(status=AgentStatus.RUNNING) & ~Q(worker_id__in=Worker.objects.alive().values("pk"))
    )
    whole = Team.objects.filter(
        ~Exists(absent), pk__in=team_ids, waiting_since=None, experiment__status=Status.RUNNING
    )
    unretired = whole.exclude(stop_reason=TeamStop.RETIRED)  # another team has their time
    runs = dict(unretired.order_by().values_list("pk", "experiment"))
    short = spending.short_of_money(set(runs.values()))
    return {pk: run_id for pk, run_id in runs.items() if run_id not in short}


def _left_to_a_later_tick(team_ids: set[int], wakeable: float) -> set[int]:
    """Give the teams whose clocks would run while their agents waited to be woken."""
    if not team_ids:
        return set()
    sizes = Team.objects.filter(pk__in=team_ids).order_by("pk").values_list("pk", "arm__team_size")
    later = set()
    for pk, size in sizes:
        if wakeable <= 0:
            later.add(pk)
        wakeable -= size
    return later


def _add_time_stood(team_ids: Collection[int]) -> None:
    rows = Team.objects.filter(pk__in=team_ids).select_related("arm", "experiment")
    for team in rows.annotate(stood_for=Now() - F("stalled_at")):
        if team.experiment.max_cost and any(map(spending.hourly_rate, team.arm.kinds.all())):
            continue  # this time would be charged all at once, which could pass the cap
        # A call that runs on past a mark costs no time, as the team would have waited there.
        most = min(team.time_limit, team.mark_time or math.inf)
        elapsed = min(team.elapsed + team.stood_for.total_seconds(), most)
        Team.objects.filter(pk=team.pk).update(elapsed=max(elapsed, team.elapsed))
