import random
from decimal import Decimal

import pytest

from llm.usage import Usage
from teams.actions.ledger import calls, steps
from teams.models import Agent, Call
from teams.queries.health import health


def test_a_cheap_call_does_not_pass_a_dear_one_that_waits_for_money(start, claim):
    first, dear, cheap = claim(start((1, 3), max_cost=1))
    asked = ((first, "0.6"), (dear, "0.6"), (cheap, "0.1"))
    made = [calls.reserve(lease, Decimal(most)) for lease, most in asked]
    assert [call.state for call in made] == ["open", "waiting", "waiting"]
    calls.fail(first, made[0], "rate_limit", "", billed=False)
    assert Call.objects.filter(state="open").count() == 2


@pytest.mark.parametrize("seed", range(4))
def test_cost_and_reservations_never_pass_the_cap(start, claim, seed):
    dice = random.Random(seed)
    experiment = start((1, 6), max_cost=1)
    leases = claim(experiment)
    for number in range(1, 500):
        lease = dice.choice(leases)
        call = lease.agent.calls.filter(state__in=Call.PENDING).first()
        if call is None:
            calls.reserve(lease, Decimal(dice.randint(5, 30)) / 100)
        elif call.state == "open" and dice.random() < 0.3:
            calls.fail(lease, call, "timeout", "", billed=dice.random() < 0.5)
        elif call.state == "open":
            usage = Usage(output_tokens=dice.randint(0, int(call.reserved * 100_000)))
            steps.record_reply(lease, number, steps.Reply(usage=usage, call=call))
        experiment.refresh_from_db()
        promised = sum(each.reserved for each in Call.objects.filter(state="open"))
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
