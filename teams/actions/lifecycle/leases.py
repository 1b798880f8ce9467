"""A lease says which worker may write for an agent.

A worker claims an agent and gets an epoch. Every write for that agent checks the epoch first, so a
worker that was given up for dead can change nothing when it wakes.
"""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import transaction

from teams.actions import blobs, statements
from teams.actions.lifecycle.moves import AgentMove
from teams.actions.messages import events
from teams.actions.scheduling import dispatch
from teams.models import Activity, Agent, AgentStatus, Team
from teams.models.teams import CLOCK_SQL

_CLOCK = f"SELECT {CLOCK_SQL} FROM teams_team WHERE id = %(team)s"


def fenced(changes: str, rest: str) -> str:
    """Build a statement for `Lease.write`, in which `held` is empty if the lease is gone.

    Otherwise `held` is the agent's row. Every write in `rest` must depend on it, which also makes
    the agent the statement's first lock.
    """
    return f"""
        WITH held AS (
            UPDATE teams_agent SET {changes}
            WHERE id = %(agent)s AND epoch = %(epoch)s AND status = '{AgentStatus.RUNNING}'
            RETURNING id, team_id
        ) {rest}"""


class LeaseLost(Exception):
    """The agent is no longer this worker's."""


@dataclass(frozen=True)
class Lease:
    agent: Agent  # as it was when claimed, with its kind, team, arm, experiment and problem
    epoch: int

    def fence(self, **changes: Any) -> None:
        """Lock and update the agent's row, as a transaction's first write, or raise LeaseLost."""
        held = Agent.objects.filter(pk=self.agent.pk, epoch=self.epoch, status=AgentStatus.RUNNING)
        if not held.update(epoch=self.epoch, **changes):
            raise LeaseLost(f"agent {self.agent.pk}, epoch {self.epoch}")
        events.agent_changed(self.agent)

    def write(self, statement: str, **values: Any) -> tuple[Any, ...]:
        """Run a `fenced` statement and return its row, or raise LeaseLost."""
        row = statements.first_row(statement, agent=self.agent.pk, epoch=self.epoch, **values)
        if row is None:
            raise LeaseLost(f"agent {self.agent.pk}, epoch {self.epoch}")
        events.agent_changed(self.agent)
        return row

    def clock(self) -> float:
        row = statements.first_row(_CLOCK, team=self.agent.team_id)
        if row is None:
            raise LeaseLost(f"agent {self.agent.pk}, whose run was deleted")
        return float(row[0])


@transaction.atomic
def claim(agent_id: int, worker_id: UUID) -> Lease | None:
    """Take a lease on the agent, or return None if it is not waiting for a worker."""
    admitted = Team.objects.filter(status__in=Team.ACTIVE)
    row = Agent.objects.filter(pk=agent_id, team__in=admitted)
    if not AgentMove.CLAIM.apply(row, worker_id=worker_id):
        return None
    related = ("kind__arm__experiment", "team__arm", "team__experiment__problem")
    agent = Agent.objects.select_related(*related).get(pk=agent_id)
    return Lease(agent, agent.epoch)


@transaction.atomic
def report_activity(lease: Lease, activity: Activity) -> None:
    """Record what the agent does now, and have its team's clock ticked at once."""
    lease.fence(activity=activity)
    dispatch.wake()


@transaction.atomic
def report_ready(lease: Lease, prompt: str) -> None:
    """The agent has its workspace. Its team's clock runs once that is true of every member."""
    lease.fence(activity=Activity.WORKING, prompt_id=blobs.store(prompt.encode()))
    dispatch.wake()
