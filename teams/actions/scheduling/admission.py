"""Admission starts waiting teams by the rule in `planning/turns.py`, and sends others back.

A team goes back to the queue if the workers no longer have room for all of it, or if its run is
paused while another team waits for slots. So does one that waits at a mark, if a team that it is to
be ranked with needs its room, or if it has waited long and any team does.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from datetime import timedelta
from fractions import Fraction
from uuid import UUID

from django.db import transaction
from django.db.models import Case, Count, Exists, F, Min, OuterRef, Q, QuerySet, When
from django.db.models.functions import Coalesce, Now

from teams.actions import locks, statements
from teams.actions.lifecycle import starting
from teams.actions.messages import events
from teams.models import (
    Activity,
    Agent,
    AgentStatus,
    Arm,
    Experiment,
    MemberKind,
    Pause,
    Role,
    Status,
    Team,
    TeamStatus,
    Worker,
)
from teams.planning.slots import Slots, no_team_can_start
from teams.planning.takers import memory_by_kind
from teams.planning.turns import Line, WaitingTeam, next_teams
from teams.queries.capacity import unscorable
from teams.spec.memory import Programs, programs_of
from teams.spec.needs import Needs

LONG_WAIT = timedelta(minutes=1)  # at a mark; a team that goes back loses its processes

# Such an agent waits, or is on a worker that is leaving or lost. With none, no team has to move.
_any_without_a_place = statements.poll(
    Agent.objects.filter(
        ~Exists(Worker.objects.taking(Role.AGENTS).filter(pk=OuterRef("worker_id"))),
        status__in=(AgentStatus.QUEUED, *Agent.BUSY),
    )
)


@dataclass(frozen=True)
class _BusyAgents:
    """These agents have a slot or are waiting for one, and are alike in all of the following."""

    worker_id: UUID | None
    run_id: int
    owner_id: int
    study: str
    arm: int
    unplaced_team: int | None  # their team, if one of its members is on no worker that stays
    sent_back: bool
    kind: int
    memory: int  # for the program of each, in bytes
    count: int


@transaction.atomic
def admit() -> None:
    """Start the waiting teams that there is room for."""
    locks.take(locks.Lock.ADMISSION)
    if not _any_without_a_place():
        return
    slots = Slots.of(Worker.objects.taking(Role.AGENTS))
    busy = _busy_agents(slots)
    leaving = _occupy(slots, busy)
    by_run: Counter[int] = Counter()
    by_owner: Counter[int] = Counter()
    by_study: Counter[Hashable] = Counter()
    for agents in busy:
        by_study[_study(agents.study, agents.owner_id, agents.run_id)] += agents.count
        by_run[agents.run_id] += agents.count
        by_owner[agents.owner_id] += agents.count

    lines = _lines(by_run)
    scorers = Worker.objects.offers(Role.EVALUATIONS) if lines else []
    missing = {run: unscorable(run.problem, scorers) for run in lines}
    details = {run: _why_waiting(line, slots, missing[run]) for run, line in lines.items()}
    details = {run: detail for run, detail in details.items() if detail != run.detail}
    able = [line for run, line in lines.items() if not missing[run]]
    turns = next_teams(able, slots, by_owner, by_study)
    admitted = {team.pk: line.run_id for line, team in turns}
    if any(line.lacks_slots for line in able):
        leaving |= _paused_teams(MemberKind.objects.all())
    elif any(line.lacks_memory for line in able):
        leaving |= _paused_teams(MemberKind.objects.running_programs())
    leaving |= _teams_at_marks([line for line in able if line.teams])

    changed = {*leaving.values(), *admitted.values(), *(run.pk for run in details)}
    if not changed:
        return
    locks.take_runs(changed)
    starting.exchange_teams(leaving, list(admitted))
    for run, detail in details.items():
        Experiment.objects.filter(pk=run.pk, stop_reason="", pause_reason="").update(detail=detail)
    for pk in changed:
        events.experiment_changed(pk)


def _study(name: str, owner_id: int, run_id: int) -> Hashable:
    return (name, owner_id) if name else run_id


def _busy_agents(slots: Slots) -> list[_BusyAgents]:
    busy = Agent.objects.filter(status__in=Agent.BUSY)
    unplaced = busy.exclude(worker_id__in=list(slots.free)).values("team")
    rows = busy.values(
        "worker_id",
        "kind",
        run_id=F("team__experiment"),
        owner_id=F("team__experiment__owner"),
        study=F("team__experiment__study"),
        arm=F("team__arm"),
        unplaced_team=Case(When(team__in=unplaced, then=F("team"))),
        sent_back=Q(team__status=TeamStatus.QUEUED),
    )
    counted = list(rows.annotate(count=Count("pk")).order_by())
    memory = memory_by_kind({row["kind"] for row in counted})
    return [_BusyAgents(**row, memory=memory[row["kind"]]) for row in counted]


def _occupy(slots: Slots, busy: list[_BusyAgents]) -> dict[int, int]:
    """Take the busy agents' slots, and give the runs of the teams that must go back, by team.

    Teams that are each partly placed would wait for each other, so the oldest are made whole.
    """
    whole = [agents for agents in busy if not agents.unplaced_team and not agents.sent_back]
    for agents in whole:
        slots.occupy(agents.worker_id, agents.count, agents.memory)
    as_placed = slots.copy()
    unplaced: dict[int, list[_BusyAgents]] = {}
    for agents in busy:
        if agents.unplaced_team:
            unplaced.setdefault(agents.unplaced_team, []).append(agents)
    needs = Arm.objects.filter(pk__in={members[0].arm for members in unplaced.values()}).needs()
    leaving = {}
    for team_id, members in sorted(unplaced.items()):
        team = members[0]
        # With no worker at all there is nothing to make room in, as when the only one restarts.
        if team.sent_back or (
            slots.free and not _make_whole(members, needs.get(team.arm, Needs()), slots, as_placed)
        ):
            leaving[team_id] = team.run_id
    for agents in busy:
        if agents.worker_id in slots.free and (agents.sent_back or agents.unplaced_team in leaving):
            slots.occupy(agents.worker_id, agents.count, agents.memory)
    return leaving


def _make_whole(members: list[_BusyAgents], needs: Needs, slots: Slots, as_placed: Slots) -> bool:
    """Take the room for a team that is partly placed, or return False if there is none.

    Slots are all alike, but free memory may lie in parts that are too small. So a team's waiting
    agents must also fit beside those that are placed, where they are, which `as_placed` counts.
    """
    size, programs = _shape(members)
    placed = [agents for agents in members if agents.worker_id in slots.rooms]
    waiting = [agents for agents in members if agents.worker_id not in slots.rooms]
    for agents in placed:
        as_placed.occupy(agents.worker_id, agents.count, agents.memory)
    stranded = programs and not as_placed.fits(needs, *_shape(waiting))
    if not stranded and slots.take(needs, size, programs):
        return True
    for agents in placed:
        as_placed.occupy(agents.worker_id, -agents.count, agents.memory)
    return False


def _shape(members: list[_BusyAgents]) -> tuple[int, Programs]:
    size = sum(agents.count for agents in members)
    return size, programs_of((agents.memory, agents.count) for agents in members)


def _lines(running: Counter[int]) -> dict[Experiment, Line]:
    """Give each run's waiting teams. One that was sent back waits until all its agents are back."""
    members = Agent.objects.filter(team=OuterRef("pk"))
    waiting = Team.objects.filter(
        Exists(members.filter(status=AgentStatus.QUEUED)),
        ~Exists(members.filter(status__in=Agent.BUSY)),
        status=TeamStatus.QUEUED,
        stop_reason="",
        waiting_since=None,
        experiment__status__in=(Status.QUEUED, Status.RUNNING),
        experiment__stop_reason="",
    )
    teams: dict[int, list[WaitingTeam]] = {}
    lane = Coalesce("lane", "number")  # a replacement has the turn of the team that it follows
    columns = ("experiment", lane, "arm__team_count", "arm__index", "arm__team_size", "pk")
    rows = list(waiting.values_list("arm", *columns))
    programs = _programs_by_arm({row[0] for row in rows})
    needs = Arm.objects.filter(pk__in={row[0] for row in rows}).needs()
    for arm_id, run_id, number, count, index, size, pk in rows:
        wants = programs.get(arm_id, ()), needs.get(arm_id, Needs())
        team = WaitingTeam(Fraction(number - 1, count), index, size, pk, *wants)
        teams.setdefault(run_id, []).append(team)
    runs = Experiment.objects.filter(pk__in=teams).select_related("problem").order_by("pk")
    lines = {}
    places: dict[tuple[Hashable, str], int] = {}
    for run in runs.defer("spec", "problem__statement"):
        study = _study(run.study, run.owner_id, run.pk)
        lines[run] = Line(
            deque(sorted(teams[run.pk])),
            most_running=run.max_running_agents,
            running=running[run.pk],
            run_id=run.pk,
            owner_id=run.owner_id,
            study=study,
            place=places.setdefault((study, run.problem.slug), run.pk),
        )
    return lines


def _programs_by_arm(arm_ids: Collection[int]) -> dict[int, Programs]:
    kinds = defaultdict(list)
    for kind in MemberKind.objects.running_programs().filter(arm__in=arm_ids):
        kinds[kind.arm_id].append((kind.program_memory, kind.count))
    return {arm_id: programs_of(pairs) for arm_id, pairs in kinds.items()}


def _paused_teams(kinds: QuerySet[MemberKind]) -> dict[int, int]:
    """Give the runs of the paused teams with such agents that can give up their room, by team.

    A run that waits for a model keeps one team to try it. Slots on a full disk are of no use.
    """
    paused = Agent.objects.filter(status__in=Agent.BUSY, team__experiment__status=Status.PAUSED)
    trying = paused.filter(
        kind__saved_model=F("team__experiment__awaited_model"),
        activity__in=(Activity.THINKING, Activity.RETRYING),
    )
    kept = trying.values("team__experiment").annotate(first=Min("team")).values("first")
    able = paused.filter(kind__in=kinds, team__status__in=Team.ACTIVE).exclude(
        team__in=kept.order_by()
    )
    able = able.exclude(team__experiment__pause_reason=Pause.DISK)
    return dict(able.values_list("team", "team__experiment"))


def _teams_at_marks(held_up: Collection[Line]) -> dict[int, int]:
    """Give the runs of the teams at marks that must make room for these lines, by team."""
    if not held_up:
        return {}
    in_line = Q(experiment__in=[line.run_id for line in held_up])
    rivals = Team.objects.filter(
        arm=OuterRef("arm"),
        repeat=OuterRef("repeat"),
        status=TeamStatus.QUEUED,
        stop_reason="",
        waiting_since=None,
    )
    for_a_rival = in_line & Exists(rivals) & Q(arm__schedule__has_key="at")
    for_anyone = any(line.lacks_slots or line.lacks_memory for line in held_up)
    waited_long = Q(waiting_since__lt=Now() - LONG_WAIT) & (Q() if for_anyone else in_line)
    waiting = Team.objects.filter(status__in=Team.ACTIVE, waiting_since__isnull=False)
    return dict(waiting.filter(for_a_rival | waited_long).values_list("pk", "experiment"))


def _why_waiting(line: Line, slots: Slots, missing: str) -> str:
    return no_team_can_start(missing) if missing else line.too_large(slots)
