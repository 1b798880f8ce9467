"""A snapshot keeps the source in an agent's workspace, for when its machine is lost."""

from django.db import transaction

from teams.actions.lifecycle.leases import Lease
from teams.models import Agent, Snapshot


@transaction.atomic
def store(lease: Lease, data: bytes, left_out: str) -> None:
    """Store the snapshot in place of the agent's last one."""
    lease.fence()
    step = Agent.objects.values_list("step_count", flat=True).get(pk=lease.agent.pk)
    Snapshot.objects.bulk_create(
        [Snapshot(agent=lease.agent, step_number=step, whole=False, data=data, left_out=left_out)],
        update_conflicts=True,
        unique_fields=["agent"],
        update_fields=["step_number", "whole", "data", "left_out"],
    )
