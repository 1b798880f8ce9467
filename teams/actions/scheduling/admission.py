"""Which teams start, and when. A team starts whole, and arms take turns."""

import math
from collections import Counter, deque
from fractions import Fraction

from django.db import transaction
from django.db.models import Count, QuerySet
from django.db.models.functions import Now

from teams.actions import locks
from teams.actions.lifecycle import recovery
from teams.actions.messages import events
from teams.actions.scheduling import dispatch
from teams.models import Agent, AgentStatus, Experiment, Role, Status, Team, TeamStatus, Worker
from teams.models.teams import clock
from teams.queries.capacity import lacking


@transaction.atomic
def admit() -> None:
    """Start waiting teams while there are slots, first for the person who holds fewest."""
    locks.take(locks.Lock.ADMISSION)
    workers = list(Worker.objects.taking(Role.AGENTS))
    slots = sum(worker.slots for worker in workers)
    _make_room(slots)
    lines = _lines()
    if not lines:
        return
    busy, by_owner = _busy_agents("team__experiment"), _busy_agents("team__experiment__owner")
    missing = {
        each: lacking(each.problem.resources, each.problem.agent_resources) for each in lines
    }
    admitted = []
    while lines:
        experiment = min(lines, key=lambda each: (by_owner[each.owner_id], busy[each.pk], each.pk))
        line = lines[experiment]
        size = line[0].arm.team_size
        largest = max(team.arm.team_size for team in line) if not busy[experiment.pk] else size
        needs = set(experiment.problem.agent_resources)
        usable = sum(worker.slots for worker in workers if needs <= worker.resources.keys())
        _explain_wait(experiment, largest, usable, missing[experiment])
        at_most = min(experiment.max_running_agents or usable, usable if needs else math.inf)
        if missing[experiment] or largest > usable or busy[experiment.pk] + size > at_most:
            del lines[experiment]
            continue
        if busy.total() + size > slots:
            break  # smaller teams don't slip past, or a large one might never start
        admitted.append(line.popleft())
        busy[experiment.pk] += size
        by_owner[experiment.owner_id] += size
        if not line:
            del lines[experiment]
    _start(admitted)


def _make_room(slots: int) -> None:
    """After a worker has left, teams that are each partly placed would wait for each other."""
    excess = _busy().count() - slots if slots else 0
    if excess <= 0:
        return
    leaving = Worker.objects.alive().filter(draining=True).values("pk")
    incomplete = Team.objects.filter(
        agents__status=AgentStatus.DISPATCHED, experiment__stop_reason=""
    ).exclude(pk__in=_busy().filter(worker_id__in=leaving).values("team"))
    # All rows are locked first, without waiting, as taking agents back takes later locks.
    chosen: list[Team] = []
    for team in incomplete.distinct().order_by("-pk"):
        if excess > 0 and (freed := _lock(team)):
            excess -= freed
            chosen.append(team)
    for team in chosen:
        _send_back(team)


def _lock(team: Team) -> int:
    """How many busy members it has, or 0 if any row is in use just now."""
    members, row = _busy().filter(team=team), Team.objects.filter(pk=team.pk)
    free = [len(rows.select_for_update(no_key=True, skip_locked=True)) for rows in (members, row)]
    return free[0] if free == [members.count(), 1] else 0


def _send_back(team: Team) -> None:
    recovery.take_back_agents(team.agents.all())
    team.agents.filter(status=AgentStatus.DISPATCHED).update(status=AgentStatus.QUEUED)
    Team.objects.filter(pk=team.pk, status__in=Team.ACTIVE).update(
        status=TeamStatus.QUEUED, elapsed=clock(), ticked_at=None
    )
    events.experiment_changed(team.experiment_id)


def _lines() -> dict[Experiment, deque[Team]]:
    """Waiting teams, ordered so that each arm is always the same share of the way through."""
    waiting = Team.objects.filter(
        status=TeamStatus.QUEUED,
        experiment__status__in=(Status.QUEUED, Status.RUNNING),
        experiment__stop_reason="",
    ).prefetch_related("arm", "experiment__problem")
    lines: dict[Experiment, deque[Team]] = {}
    for team in sorted(waiting, key=_turn):
        lines.setdefault(team.experiment, deque()).append(team)
    return lines


def _turn(team: Team) -> tuple[Fraction, int]:
    return Fraction(team.number - 1, team.arm.team_count), team.arm.index


def _busy() -> QuerySet[Agent]:
    return Agent.objects.filter(status__in=(AgentStatus.DISPATCHED, AgentStatus.RUNNING))


def _busy_agents(by: str) -> Counter[int]:
    return Counter(dict(_busy().values_list(by).annotate(Count("pk")).order_by()))


def _explain_wait(experiment: Experiment, size: int, slots: int, missing: str) -> None:
    detail = f"No team can start: {missing}. Add one with `pat worker`." if missing else ""
    if 0 < slots < size:
        detail = (
            f"A team of {size} can't start: the workers have {slots} agent slots for it. "
            f"Start pat again with PAT_AGENT_SLOTS={size} or more, or add a worker."
        )
    if experiment.detail != detail:
        experiment.detail = detail
        unpaused = Experiment.objects.exclude(status=Status.PAUSED)
        unpaused.filter(pk=experiment.pk, stop_reason="").update(detail=detail)
        events.experiment_changed(experiment.pk)


def _start(teams: list[Team]) -> None:
    agents = Agent.objects.filter(team__in=teams, status=AgentStatus.QUEUED)
    place = {team.pk: index for index, team in enumerate(teams)}
    members = sorted(agents.values_list("team_id", "pk"), key=lambda row: place[row[0]])
    agents.update(status=AgentStatus.DISPATCHED, dispatched_at=Now())
    Team.objects.filter(pk__in=[team.pk for team in teams]).update(status=TeamStatus.STARTING)
    for experiment_id in sorted({team.experiment_id for team in teams}):
        Experiment.objects.filter(pk=experiment_id, status=Status.QUEUED).update(
            status=Status.RUNNING, started_at=Now()
        )
        events.experiment_changed(experiment_id)
    dispatch.run_agents(pk for _, pk in members)
