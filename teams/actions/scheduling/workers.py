"""Which worker takes an agent, and taking a worker out of service."""

from uuid import UUID

from django.db.models.functions import Now

from teams.actions.scheduling import dispatch
from teams.actions.workspaces import cargo
from teams.models import Agent, Role, Worker
from teams.models.workers import LEASE


def drain(worker_id: UUID) -> None:
    """It takes no more work, hands its agents on after their current call, and stops."""
    Worker.objects.filter(pk=worker_id).update(draining=True)
    dispatch.wake()


def belongs_elsewhere(agent: Agent, here: str) -> bool:
    """Whether the machine with its workspace has room for it, or has yet to send that on.

    A machine that has been silent for a short while may only be restarting.
    """
    if agent.home in ("", here):
        return False
    there = Worker.objects.filter(home=agent.home, role=Role.AGENTS, seen_at__gt=Now() - 2 * LEASE)
    if there and cargo.uncarried(agent.home).filter(pk=agent.pk).exists():
        return True
    needs = Agent.objects.values_list("team__experiment__problem__agent_resources", flat=True)
    return any(
        not each.draining
        and each.resources.keys() >= set(needs.get(pk=agent.pk))
        and Agent.objects.filter(worker_id=each.pk).count() < each.slots
        for each in there
    )
