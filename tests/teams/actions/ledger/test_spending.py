import random
from decimal import Decimal

import pytest

from llm.completion import Usage
from teams.actions.ledger import calls, steps
from teams.actions.lifecycle import endings, extending
from teams.models import AgentStop, Call, Team
from teams.spec.schema import Extension
from tests.support.playing import end_all, fresh, pass_seconds, promised


def hourly(rate):
    price = {"input": 1, "output": 10, "per_agent_hour": rate}
    return {"name": "m", "base_url": "http://127.0.0.1:9/v1", "price": price}


@pytest.mark.parametrize("call_seconds", [3, 25])
def test_tokens_and_hours_together_spend_nearly_all_of_the_cap(start, claim, call_seconds):
    dice = random.Random(call_seconds)
    run = start((5, 2), model=hourly(3.6), max_cost=1)
    leases, due = claim(run), {}
    for second in range(1, 300):
        pending = {call.agent_id: call for call in Call.objects.filter(state__in=Call.PENDING)}
        for lease in leases:
            call = pending.get(lease.agent.pk)
            if call is None:
                calls.reserve(lease, Decimal("0.1"))
            elif call.state == "open" and call.pk not in due:
                due[call.pk] = second + dice.randint(1, call_seconds)
            elif due.get(call.pk) == second:
                reply = steps.Reply(usage=Usage(output_tokens=2_000), call=call)
                steps.record_reply(lease, second, reply)
        pass_seconds(run, 1)
        assert promised(run) <= 1
        if fresh(run).stop_reason:
            break
    assert fresh(run).stop_reason == "max_cost"
    assert not Call.objects.filter(state="open").exists(), "no call is cut off"
    assert fresh(run).cost > 1 - 0.1 - 0.06, "all but one call and six seconds"


def test_clocks_stand_while_calls_in_flight_have_reserved_what_time_would_cost(start, claim):
    run = start((1, 1), model=hourly(36), max_cost=1)
    (lease,) = claim(run)
    call = calls.reserve(lease, Decimal("0.9"))
    pass_seconds(run, 20)
    assert (fresh(run).stop_reason, Team.objects.get().ticked_at) == ("", None)
    assert promised(run) <= 1
    steps.record_reply(lease, 1, steps.Reply(call=call))
    pass_seconds(run, 1)
    assert Team.objects.get().ticked_at


@pytest.mark.parametrize("team_has_ended", [False, True])
def test_a_revived_agent_pays_nothing_for_the_time_that_it_had_ended(start, claim, team_has_ended):
    run = start((2, 1), model=hourly(3_600), max_steps=1)
    early, late = claim(run)
    steps.record_reply(early, 1, steps.Reply())
    endings.end_agent(early, AgentStop.MAX_STEPS)
    Team.objects.update(elapsed=500)
    if team_has_ended:
        end_all([late])
    before = fresh(early.agent).cost
    extending.extend(run, Extension(steps=1))
    claim(run)
    pass_seconds(run, 1)
    assert 1 <= fresh(early.agent).cost - before < 100
