"""Team clocks. One runs only while the whole team can work."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q
from django.db.models.functions import Coalesce, Now

from teams.actions.messages import events
from teams.models import Activity, Agent, AgentStatus, Status, Team, TeamStatus, Worker
from teams.models.teams import clock


@transaction.atomic
def tick(team_ids: Iterable[int]) -> None:
    """Advance the clocks of the teams that can work, and stop those of the rest."""
    # A team that is locked for a moment is left to the next tick, which loses it nothing.
    free = Team.objects.filter(pk__in=team_ids, status__in=Team.ACTIVE)
    locked = dict(free.select_for_update(no_key=True, skip_locked=True).values_list("pk", "status"))
    teams = Team.objects.filter(pk__in=locked)
    absent = Agent.objects.filter(team=OuterRef("pk")).filter(
        Q(status=AgentStatus.DISPATCHED)
        | Q(status=AgentStatus.RUNNING, activity=Activity.STARTING)
        | Q(status=AgentStatus.RUNNING) & ~Q(worker_id__in=Worker.objects.alive().values("pk"))
    )
    able = set(
        teams.filter(~Exists(absent), experiment__status=Status.RUNNING).values_list(
            "pk", flat=True
        )
    )
    teams.filter(pk__in=able).update(
        elapsed=clock(),
        ticked_at=Now(),
        status=TeamStatus.RUNNING,
        started_at=Coalesce(F("started_at"), Now()),
    )
    teams.exclude(pk__in=able).exclude(ticked_at=None).update(elapsed=clock(), ticked_at=None)
    events.changed(*(events.group("team", pk) for pk in able if locked[pk] == TeamStatus.STARTING))
