"""These actions reserve money before a model call, and settle it afterwards.

A run's row holds its cost and the sum of its reservations, so that one statement can check the cap
and reserve under it. A call that this statement can't fund waits for `funding`. A funded call to a
model with `max_concurrent_calls` then waits at that model's gate.
"""

from collections.abc import Sequence
from decimal import Decimal

from django.db import transaction
from django.db.models import F, OuterRef, Subquery, Sum

from llm.usage import Usage
from teams.actions import statements
from teams.actions.ledger import funding, gates, spending
from teams.actions.lifecycle.leases import Lease, fenced
from teams.models import Activity, Agent, Call, CallState

# All that other writers can change is read from the run's row, as Postgres checks that row anew if
# it has had to wait for it.
_RESERVE = fenced(
    f"activity = '{Activity.THINKING}'",
    f""",
    paid AS (
        UPDATE teams_experiment run SET promised = promised + %(most)s FROM held
        WHERE run.id = %(experiment)s AND (
            max_cost IS NULL OR stop_reason = '' AND NOT calls_await_money
            AND cost + promised + %(most)s <= max_cost::numeric
            AND (
                cost + promised + %(most)s <= allowance AND allowance_until > clock_timestamp()
                OR {spending.KEEPS_NOTHING_BACK}
            )
        )
        RETURNING run.id
    )
    INSERT INTO teams_call (experiment_id, agent_id, state, funded, gate, gate_width, reserved,
        cost, input_tokens, cached_tokens, cache_write_tokens, output_tokens, error_kind, detail,
        created_at)
    SELECT %(experiment)s, held.id,
        CASE WHEN paid.id IS NOT NULL AND %(width)s::integer IS NULL THEN '{CallState.OPEN}'
            ELSE '{CallState.WAITING}' END,
        paid.id IS NOT NULL, %(gate)s, %(width)s, %(most)s, 0, 0, 0, 0, 0, '', '', now()
    FROM held LEFT JOIN paid ON true
    RETURNING id, state, funded""",
)
_RELEASE = """
    UPDATE teams_experiment SET cost = cost + %(cost)s, promised = promised - %(reserved)s
    WHERE id = %(experiment)s RETURNING calls_await_money"""


def reserve(lease: Lease, most: Decimal) -> Call:
    """Ask to make a call that costs at most `most`. It may be made once its state is OPEN."""
    agent, model = lease.agent, lease.agent.kind.model
    assert model
    run, width = agent.team.experiment_id, model.max_concurrent_calls
    pk, state, funded = lease.write(
        _RESERVE, experiment=run, gate=gates.name(model), width=width, most=most
    )
    if state == CallState.WAITING:
        if pk in pass_on(agent, money=not funded):
            state = CallState.OPEN
        else:
            lease.fence(activity=Activity.WAITING)
    return Call(pk, experiment_id=run, agent_id=agent.pk, state=state, reserved=most)


@transaction.atomic
def withdraw(lease: Lease, call: Call) -> None:
    """Give up a call that was never sent."""
    lease.fence()
    spending.lock_run(call.experiment_id)
    row = Call.objects.filter(pk=call.pk)
    pending = list(row.filter(state__in=Call.PENDING).select_for_update())  # or a gate may open it
    row.delete()
    _release(lease.agent, pending, cost=Decimal(0))


@transaction.atomic
def fail(
    lease: Lease,
    call: Call,
    error_kind: str,
    detail: str,
    *,
    billed: bool,
    usage: Usage | None = None,
) -> None:
    """Record a call that gave no usable reply, and charge the usage that the provider reported.

    If it reported none and may have billed the call, the call costs its reservation.
    """
    if usage:
        state, cost = CallState.CHARGED, lease.agent.kind.tariff.cost(usage)
    else:
        state, cost = (CallState.LOST, call.reserved) if billed else (CallState.REFUSED, Decimal(0))
    usage = usage or Usage()
    metered = usage.counts | {"cost": cost}
    lease.fence(activity=Activity.RETRYING, **{name: F(name) + n for name, n in metered.items()})
    row = Call.objects.filter(pk=call.pk)
    pending = list(row.filter(state__in=Call.PENDING))
    row.update(
        state=state,
        error_kind=error_kind,
        detail=detail,
        cache_write_1h_tokens=usage.cache_write_1h_tokens,
        **metered,
    )
    _release(lease.agent, pending, cost=cost)


def abandon(agents: Sequence[Agent], error_kind: str) -> None:
    """Settle whatever these locked agents of one kind have pending, as nobody hears the reply."""
    rows = Call.objects.filter(agent__in=agents, state__in=Call.PENDING)
    if not rows.exists():
        return
    spending.lock_run(agents[0].team.experiment_id)
    pending = list(rows.select_for_update())  # so that no gate opens one meanwhile
    cost = sum((call.reserved for call in pending if call.state == CallState.OPEN), Decimal(0))
    rows.filter(state=CallState.WAITING).delete()
    own = rows.filter(agent=OuterRef("pk")).order_by().values("agent").annotate(sum=Sum("reserved"))
    callers = Agent.objects.filter(pk__in=rows.values("agent"))
    callers.update(cost=F("cost") + Subquery(own.values("sum")))
    rows.update(state=CallState.LOST, cost=F("reserved"), error_kind=error_kind)
    _release(agents[0], pending, cost=cost)


def pass_on(agent: Agent, *, money: bool, room: bool = True) -> set[int]:
    """Give waiting calls the `room` at the agent's model, and the `money` of its run.

    This returns the ids of the calls that it opens.
    """
    opened, at_gates = funding.fund(agent.team.experiment_id) if money else (set(), set())
    if room:
        at_gates |= gates.limiting(agent.kind.model)
    return opened | gates.open_next(at_gates)


def grant(experiment_id: int) -> set[int]:
    """Open those of the run's waiting calls that there is money and room for. Return their ids."""
    opened, _ = funding.fund(experiment_id)
    at_gates = Call.objects.filter(experiment=experiment_id, state=CallState.WAITING, funded=True)
    return opened | gates.open_next(at_gates.values_list("gate", flat=True).distinct())


def _release(agent: Agent, ended: Sequence[Call], *, cost: Decimal) -> None:
    """Replace these calls' reservations by their cost in the run's row, and pass on what is freed.

    A call that only waited frees no room. When a run stops, thousands of those would each search
    the gate's whole queue, under a lock that other runs need.
    """
    run = agent.team.experiment_id
    reserved = sum((call.reserved for call in ended if call.funded), Decimal(0))
    awaited = statements.first_row(_RELEASE, experiment=run, reserved=reserved, cost=cost)
    were_open = any(call.state == CallState.OPEN for call in ended)
    pass_on(agent, money=awaited == (True,), room=were_open)
