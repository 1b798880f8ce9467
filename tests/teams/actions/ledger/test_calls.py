import random
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from django.db import connection, transaction

from llm.usage import Usage
from teams.actions.ledger import calls, gates, steps
from teams.actions.lifecycle import extending, recovery
from teams.models import Agent, Call, Experiment
from teams.queries.health import health
from teams.spec.schema import Extension
from tests.support.consistency import Record
from tests.support.model_server import PRICE
from tests.support.playing import fresh


def narrow(width, name="m"):
    address = {"name": name, "base_url": "http://127.0.0.1:9/v1"}
    return address | {"price": PRICE, "max_concurrent_calls": width}


def in_flight():
    return list(Call.objects.filter(state="open").order_by("pk"))


def test_a_cheap_call_does_not_pass_a_dear_one_that_waits_for_money(start, claim):
    first, dear, cheap = claim(start((1, 3), max_cost=1))
    asked = ((first, "0.6"), (dear, "0.6"), (cheap, "0.1"))
    made = [calls.reserve(lease, Decimal(most)) for lease, most in asked]
    assert [call.state for call in made] == ["open", "waiting", "waiting"]
    calls.fail(first, made[0], "rate_limit", "", billed=False)
    assert Call.objects.filter(state="open").count() == 2


@pytest.mark.parametrize(("seed", "width"), [(0, None), (1, None), (2, 1), (3, 3)])
def test_cost_and_reservations_never_pass_the_cap(start, claim, seed, width):
    dice = random.Random(seed)
    experiment = start((1, 6), max_cost=1, model=narrow(width))
    leases = claim(experiment)
    for number in range(1, 500):
        lease = dice.choice(leases)
        call = lease.agent.calls.filter(state__in=Call.PENDING).first()
        if call is None:
            calls.reserve(lease, Decimal(dice.randint(5, 30)) / 100)
        elif call.state == "waiting" and dice.random() < 0.2:
            calls.withdraw(lease, call)
        elif dice.random() < 0.05:
            calls.abandon([lease.agent], "interrupted")
        elif call.state == "open" and dice.random() < 0.3:
            calls.fail(lease, call, "timeout", "", billed=dice.random() < 0.5)
        elif call.state == "open":
            usage = Usage(output_tokens=dice.randint(0, int(call.reserved * 100_000)))
            steps.record_reply(lease, number, steps.Reply(usage=usage, call=call))
        experiment.refresh_from_db()
        funded = Call.objects.filter(state__in=Call.PENDING, funded=True)
        promised = sum(each.reserved for each in funded)
        assert experiment.promised == promised
        assert len(in_flight()) == min(len(funded), width or len(funded))
        assert experiment.cost + promised <= 1
        if experiment.stop_reason:
            break
    assert (experiment.stop_reason, promised) == ("max_cost", 0)


def test_a_failed_call_that_reports_usage_is_charged_that_and_not_as_an_estimate(start, claim):
    experiment = start((1, 1), max_cost=5)
    [lease] = claim(experiment)
    call = calls.reserve(lease, Decimal("1.51"))
    calls.fail(lease, call, "empty_reply", "", billed=True, usage=Usage(2_000, output_tokens=100))
    experiment.refresh_from_db()
    agent = Agent.objects.get()
    assert (experiment.cost, agent.cost) == (Decimal("0.005"), Decimal("0.005"))
    assert (agent.input_tokens, agent.output_tokens) == (2_000, 100)
    assert (health(experiment).retries, health(experiment).lost_cost) == (1, 0)


@pytest.mark.parametrize("width", [None, 1])
def test_the_locks_of_one_run_hold_up_no_call_of_another(transactional_db, start, claim, width):
    held_up, waiting = claim(start((1, 2), max_cost=1, model=narrow(width)))
    first, second = claim(start((1, 2), max_cost=1, model=narrow(width, "other")))

    def take_turns():
        try:
            connection.cursor().execute("SET lock_timeout = '5s'")
            made = [calls.reserve(lease, Decimal("0.6")) for lease in (first, second)]
            steps.record_reply(first, 1, steps.Reply(call=made[0]))
            return [call.state for call in made], fresh(made[1]).state
        finally:
            connection.cursor().execute("RESET lock_timeout")
            connection.close()

    with ThreadPoolExecutor(1) as elsewhere, transaction.atomic():
        call = calls.reserve(held_up, Decimal("0.6"))
        calls.reserve(waiting, Decimal("0.6"))
        calls.fail(held_up, call, "timeout", "", billed=False)
        assert elsewhere.submit(take_turns).result() == (["open", "waiting"], "open")


def test_runs_on_one_model_take_its_room_in_turn(start, claim):
    one, other = (claim(start((1, 2), model=narrow(1), max_cost=1)) for _ in range(2))
    order = [one[0], other[0], one[1], other[1]]
    made = [calls.reserve(lease, Decimal("0.1")) for lease in order]
    for lease, call in zip(order, made, strict=True):
        assert in_flight() == [call]
        steps.record_reply(lease, 1, steps.Reply(call=call))
    Record().check()


def test_a_run_that_waits_for_money_or_has_less_room_keeps_no_other_from_the_model(start, claim):
    poor = claim(start((1, 3), model=narrow(1), max_cost=1))
    (rich,) = claim(start((1, 1), model=narrow(2)))
    made = [calls.reserve(lease, Decimal("0.4")) for lease in (*poor, rich)]
    assert [call.state for call in made] == ["open", "waiting", "waiting", "open"]


def test_a_lost_lease_pays_for_its_call_in_flight_and_frees_the_money_of_one_that_waits(
    start, claim
):
    run = start((1, 3), model=narrow(1), max_cost=1)
    *lost, last = claim(run)
    *_, call = (calls.reserve(lease, Decimal("0.4")) for lease in (*lost, last))
    for lease in reversed(lost):
        recovery.take_back_agents(Agent.objects.filter(pk=lease.agent.pk))
    assert (fresh(run).cost, in_flight()) == (Decimal("0.4"), [call])
    Record().check()


def test_giving_up_a_call_that_only_waited_does_not_search_the_gate(start, claim, monkeypatch):
    """Thousands do so when a run stops, and each search would read all the others."""
    leases = claim(start((1, 4), model=narrow(1)))
    made = [calls.reserve(lease, Decimal("0.1")) for lease in leases]
    with monkeypatch.context() as patch:
        patch.delattr(gates, "_OPEN_NEXT")
        calls.withdraw(leases[1], made[1])
        calls.abandon([leases[2].agent], "cancelled")
    calls.withdraw(leases[0], made[0])
    assert in_flight() == [made[3]]
    Record().check()


def test_a_raised_cap_funds_the_calls_that_wait(start, claim):
    run = start((1, 12), max_cost=1)
    for lease in claim(run):
        calls.reserve(lease, Decimal("0.6"))
    extending.extend(run, Extension(cost=6))
    calls.grant(run.pk)
    assert (len(in_flight()), fresh(run).calls_await_money) == (11, True)


def test_a_cap_holds_for_agents_that_began_without_it(start, claim):
    leases = claim(start((1, 2)))
    Experiment.objects.update(max_cost=1)
    assert [calls.reserve(lease, Decimal("0.6")).state for lease in leases] == ["open", "waiting"]
