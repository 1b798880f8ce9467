"""A step's writes are the harness's hot path, so their number is held."""

from decimal import Decimal

import pytest

from llm.completion import ToolCall
from llm.usage import Usage
from teams.actions import statements
from teams.actions.ledger import calls, steps
from teams.actions.lifecycle.leases import Lease, LeaseLost
from teams.models import Call, Step, ToolResult

USAGE = Usage(input_tokens=1_000, output_tokens=100)


@pytest.fixture
def prepared(monkeypatch):
    """The statements that go around the ORM, and so around Django's own count."""
    sent, send = [], statements.first_row
    monkeypatch.setattr(
        statements, "first_row", lambda sql, **values: sent.append(sql) or send(sql, **values)
    )
    return sent


def take_step(lease, number):
    call = calls.reserve(lease, Decimal(1))
    reply = steps.Reply(calls=[ToolCall("a", "shell", "{}")], usage=USAGE, call=call)
    step = steps.record_reply(lease, number, reply)
    steps.record_result(lease, step, ToolResult("done"))


@pytest.mark.parametrize(
    ("settings", "count", "begins_and_ends"), [({}, 3, 0), ({"max_cost": 100}, 7, 4)]
)
def test_a_step_takes_a_fixed_number_of_statements(
    start, claim, prepared, django_assert_num_queries, settings, count, begins_and_ends
):
    experiment = start((3, 2), **settings)
    lease, *_ = claim(experiment)
    for number in range(1, 6):
        prepared.clear()
        with django_assert_num_queries(begins_and_ends):
            take_step(lease, number)
        assert len(prepared) == count
    experiment.refresh_from_db()
    assert experiment.cost == sum(step.cost for step in Step.objects.all()) == Decimal("0.015")
    assert not Call.objects.exists()


def test_a_stale_lease_changes_nothing_through_a_prepared_statement(start, claim):
    experiment = start((1, 1))
    (lease,) = claim(experiment)
    step = steps.record_reply(lease, 1, steps.Reply(calls=[ToolCall("a", "shell", "{}")]))
    call, stale = calls.reserve(lease, Decimal(1)), Lease(lease.agent, lease.epoch - 1)
    for write in (
        lambda: calls.reserve(stale, Decimal(1)),
        lambda: steps.record_reply(stale, 2, steps.Reply(usage=USAGE, call=call)),
        lambda: steps.record_result(stale, step, ToolResult("late")),
    ):
        with pytest.raises(LeaseLost):
            write()
    experiment.refresh_from_db()
    assert (experiment.cost, Call.objects.get().pk, Step.objects.get().results) == (0, call.pk, [])
