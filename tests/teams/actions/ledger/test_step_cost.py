"""A step's writes are the harness's hot path, so their number is held."""

from decimal import Decimal

import pytest
from django.db.models.functions import Now

from llm.completion import ToolCall
from llm.usage import Usage
from teams.actions import statements
from teams.actions.ledger import calls, steps
from teams.actions.lifecycle.leases import Lease, LeaseLost
from teams.models import Call, Experiment, Step, Team, ToolResult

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


@pytest.mark.parametrize("settings", [{}, {"max_cost": 100}])
def test_a_step_takes_three_statements_with_or_without_a_cap(
    start, claim, prepared, django_assert_num_queries, settings
):
    experiment = start((3, 2), **settings)
    lease, *_ = claim(experiment)
    for number in range(1, 6):
        prepared.clear()
        with django_assert_num_queries(0):
            take_step(lease, number)
        assert len(prepared) == 3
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


def test_with_a_price_by_the_hour_only_a_step_now_and_then_works_out_what_is_kept_back(
    start, claim, django_assert_num_queries
):
    price = {"input": 1, "output": 10, "per_agent_hour": 3.6}
    model = {"name": "m", "base_url": "http://127.0.0.1:9/v1", "price": price}
    run = start((3, 2), model=model, max_cost=100)
    lease, *_ = claim(run)
    take_step(lease, 1)
    with django_assert_num_queries(0):
        take_step(lease, 2)
    Team.objects.update(elapsed=599)  # which no worker has charged
    Experiment.objects.update(allowance_until=Now(), max_cost=4)
    assert calls.reserve(lease, Decimal(1)).state == "waiting"
