"""These queries tell where agents' workspaces are, and which of them are still wanted."""

from collections.abc import Collection, Hashable

from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from teams.models import Agent, AgentStatus, Arm, Cargo, CargoState, Experiment, Role, Worker
from teams.models.workers import LEASE


def may_go_on() -> QuerySet[Agent]:
    """Return the agents that may still work, now or once their run is extended."""
    return Agent.objects.filter(
        ~Q(status=AgentStatus.FINISHED) | Q(stop_reason__in=Agent.LIMITS),
        team__stop_reason="",
        team__experiment__stop_reason__in=Experiment.EXTENDABLE,
    )


def uncarried(home: str) -> QuerySet[Agent]:
    """Return the agents that have work on that machine which they may yet need on another."""
    worked = may_go_on().filter(home=home, step_count__gt=0, workspace_freed=False)
    return worked.exclude(cargo__state__in=(CargoState.LOADED, CargoState.FAILED))


def failed_cargoes(home: str) -> QuerySet[Cargo]:
    """Return the cargoes of that machine that could not be stored."""
    return Cargo.objects.filter(agent__home=home, state=CargoState.FAILED)


def given_up() -> QuerySet[Agent]:
    """Return the agents whose workspace a person has freed, unless their run is live again."""
    freed = Agent.objects.filter(workspace_freed=True)
    return freed.exclude(team__experiment__status__in=Experiment.LIVE)


def belongs_elsewhere(agent: Agent, here: str, takers: Collection[Hashable] | None = None) -> bool:
    """Tell whether another machine has the agent's workspace, and should keep the agent for now.

    It should if it has room for the agent, or has yet to send the workspace on. A machine that has
    been silent for a short while may only be restarting. `takers` are the only workers that have
    room, if it takes more than a slot.
    """
    if agent.home in ("", here):
        return False
    there = Worker.objects.filter(home=agent.home, role=Role.AGENTS, seen_at__gt=Now() - 2 * LEASE)
    if there and uncarried(agent.home).filter(pk=agent.pk).exists():
        return True
    needs = Arm.objects.filter(teams__agents=agent.pk).needs().values()
    return any(
        not each.draining
        and (takers is None or each.pk in takers)
        and all(map(each.offer.meets, needs))
        and Agent.objects.filter(worker_id=each.pk).count() < each.slots
        for each in there
    )
