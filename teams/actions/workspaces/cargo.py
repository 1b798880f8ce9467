"""A cargo is a whole workspace that is stored for a planned move.

It is stored while no worker holds its agent. Every write checks that this is still so, and that the
agent's epoch is the one at which the loading began. Other machines leave the agent alone until the
cargo is loaded, for as long as the heartbeat of its own machine's worker lasts.
"""

from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, F, Q, QuerySet
from django.db.models.functions import Now

from teams.actions import statements
from teams.actions.lifecycle.leases import LeaseLost
from teams.actions.scheduling import dispatch
from teams.models import (
    Agent,
    AgentStatus,
    Cargo,
    CargoState,
    Role,
    Worker,
)
from teams.queries import whereabouts

SPARE_LIFE = timedelta(days=1)  # so that a worker that restarts often copies a workspace only once

# The ORM would send each part as text, and hold hundreds of them in memory until a collection.
_ADD_PART = """
    INSERT INTO teams_cargopart (cargo_id, number, data) VALUES (%(cargo)s, %(number)s, %(data)b)
    RETURNING id"""


def begin(agent: Agent) -> Cargo:
    """Make an empty cargo in place of any that was left unfinished, or raise LeaseLost."""
    drop(Cargo.objects.filter(agent=agent, agent__epoch=agent.epoch))
    with transaction.atomic():
        _fence(agent)
        return Cargo.objects.create(agent=agent)


@transaction.atomic
def add_part(cargo: Cargo, number: int, data: bytes) -> None:
    """Store the next part of the cargo, or raise LeaseLost."""
    _change(cargo, size=F("size") + len(data))
    statements.first_row(_ADD_PART, cargo=cargo.pk, number=number, data=data)


@transaction.atomic
def complete(cargo: Cargo, left_out: str) -> None:
    """Mark the cargo as whole and offer its agent to other workers, or raise LeaseLost."""
    _change(cargo, state=CargoState.LOADED, left_out=left_out)
    _offer(cargo.agent)


def give_up(agent: Agent) -> None:
    """Let the agent go on elsewhere from its snapshot, or raise LeaseLost."""
    cargo = begin(agent)
    with transaction.atomic():
        _change(cargo, state=CargoState.FAILED)
        _offer(agent)


def drop(cargoes: QuerySet[Cargo]) -> None:
    for pk in list(cargoes.values_list("pk", flat=True)):
        with transaction.atomic():
            # The lock keeps a part from being added between the two deletions.
            for cargo in cargoes.filter(pk=pk).select_for_update(of=["self"]):
                cargo.delete()


def drop_needless(home: str) -> None:
    """Delete the cargoes that no agent can use, and the old ones of a machine that is back."""
    back = Exists(Worker.objects.taking(Role.AGENTS).filter(home=home))
    spare = Q(back, agent__home=home, agent__status=AgentStatus.FINISHED)
    old = Q(created_at__lt=Now() - SPARE_LIFE) & (spare | ~Q(state=CargoState.LOADED))
    drop(Cargo.objects.filter(old | ~Q(agent__in=whereabouts.may_go_on())))


def _fence(agent: Agent) -> None:
    same = Agent.objects.filter(pk=agent.pk, epoch=agent.epoch, workspace_freed=False)
    if not same.exclude(status=AgentStatus.RUNNING).update(epoch=agent.epoch):
        raise LeaseLost(f"agent {agent.pk}, epoch {agent.epoch}")


def _change(cargo: Cargo, **changes: object) -> None:
    _fence(cargo.agent)
    if not Cargo.objects.filter(pk=cargo.pk).update(**changes):
        raise LeaseLost(f"the cargo of agent {cargo.agent.pk}")


def _offer(agent: Agent) -> None:
    waiting = Agent.objects.filter(pk=agent.pk, status=AgentStatus.DISPATCHED)
    dispatch.run_agents(waiting.values_list("pk", flat=True))
