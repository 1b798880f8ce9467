"""A queue offers an agent to any worker. These rules say which of the able ones should take it.

They keep an agent that could work anywhere from filling the only worker that another can use.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable
from uuid import UUID

from django.db.models import Count, Exists, OuterRef, QuerySet

from teams.models import Agent, AgentStatus, Arm, Experiment, MemberKind, Role, Worker
from teams.planning.slots import Slots
from teams.spec.memory import programs_of
from teams.spec.needs import Needs


def interchangeable(workers: Collection[Worker]) -> bool:
    """Tell whether each waiting agent could use all of these workers, or none of them."""
    offers = [worker.offer for worker in workers]
    if all(offer == offers[0] for offer in offers):
        return True
    return all(len({offer.meets(needs) for offer in offers}) == 1 for needs in _waiting_needs())


def best_places(needs: Needs, home: str, workers: Collection[Worker]) -> dict[UUID, int]:
    """Give the free slots of those of these workers that such an agent had best go to, by their id.

    That is the machine with its workspace, if it has room. Otherwise they are the workers with
    room that the fewest kinds of waiting agents could use.
    """
    running = Agent.objects.filter(status=AgentStatus.RUNNING).values_list("worker_id")
    busy = dict(running.annotate(Count("pk")).order_by())
    free = {it: it.slots - busy.get(it.pk, 0) for it in workers if it.offer.meets(needs)}
    able = [worker for worker, slots in free.items() if slots > 0]
    able = [worker for worker in able if home and worker.home == home] or able
    if len(able) > 1:
        wanted = _waiting_needs()
        uses = {worker: sum(map(worker.offer.meets, wanted)) for worker in able}
        able = [worker for worker in able if uses[worker] == min(uses.values())]
    return {worker.pk: free[worker] for worker in able}


def _waiting_needs() -> set[Needs]:
    unplaced = (AgentStatus.QUEUED, AgentStatus.DISPATCHED)
    waiting = Agent.objects.filter(team__arm=OuterRef("pk"), status__in=unplaced)
    arms = Arm.objects.filter(Exists(waiting), experiment__status__in=Experiment.LIVE)
    return set(arms.needs().values())


def takers(agents: QuerySet[Agent]) -> dict[int, Collection[Hashable]]:
    """Give the ids of the workers that may take each waiting agent, by the agent's id.

    Such a worker has the memory for the agent's program, and leaves room for its waiting teammates.
    An agent is left out if its team runs no program, as a free slot is then all that it needs.
    """
    teams = agents.filter(team__arm__kinds__in=MemberKind.objects.running_programs()).values("team")
    waiting = Agent.objects.filter(team__in=teams, status=AgentStatus.DISPATCHED).order_by()
    if not (rows := list(waiting.values_list("pk", "team", "kind", "team__arm"))):
        return {}
    running = Agent.objects.filter(status=AgentStatus.RUNNING).values_list("worker_id", "kind")
    placed = list(running.annotate(Count("pk")).order_by())
    memory = memory_by_kind({row[2] for row in rows} | {row[1] for row in placed})
    slots = Slots.of(Worker.objects.taking(Role.AGENTS))
    for worker, kind, count in placed:
        slots.occupy(worker, count, memory[kind])

    members: dict[int, Counter[int]] = defaultdict(Counter)
    for _, team, kind, _ in rows:
        members[team][memory[kind]] += 1
    needs = Arm.objects.filter(pk__in={row[3] for row in rows}).needs()
    alike = {(team, kind): needs.get(arm, Needs()) for _, team, kind, arm in rows}
    found = {
        (team, kind): _takers(slots, wanted, memory[kind], members[team])
        for (team, kind), wanted in alike.items()
    }
    return {pk: found[team, kind] for pk, team, kind, _ in rows}


def memory_by_kind(kind_ids: Collection[int]) -> Counter[int]:
    """Give the bytes that an agent of each of these kinds takes for its program."""
    kinds = MemberKind.objects.running_programs().filter(pk__in=kind_ids)
    return Counter({kind.pk: kind.program_memory for kind in kinds})


def _takers(slots: Slots, needs: Needs, memory: int, team: Counter[int]) -> list[Hashable]:
    """If the others would not fit either way, admission sends the whole team back."""
    others = team - Counter([memory])

    def leaves_room(worker: Hashable) -> bool:
        after = slots.copy()
        after.occupy(worker, 1, memory)
        return after.fits(needs, others.total(), programs_of(others.items()))

    able = slots.with_room(needs, memory)
    return list(filter(leaves_room, able)) or able
