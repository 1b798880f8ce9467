import random
from decimal import Decimal

import pytest
from django.db.models import F

from llm.usage import Usage
from teams.actions.ledger import calls, spending, steps
from teams.actions.lifecycle import endings, extending, recovery
from teams.actions.scheduling import clocks
from teams.models import Agent, AgentStop, Call, Experiment, Team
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


def beat_for(lease, seconds):
    """Take the heartbeats of a worker that holds this agent, and none of its teammates."""
    for _ in range(seconds):
        Team.objects.exclude(ticked_at=None).update(elapsed=F("elapsed") + 1)
        clocks.tick([lease.agent.team_id])
        spending.charge_time(lease.agent.kind, Agent.objects.filter(pk=lease.agent.pk))


def test_the_cap_allows_for_time_that_a_silent_worker_has_not_charged(start, claim):
    run = start((4, 1), model=hourly(36), max_cost=0.5)
    awake, *silent = claim(run)
    beat_for(awake, 14)
    end_all([awake, *silent])
    assert fresh(run).cost <= 0.5


def test_an_agent_that_is_taken_back_has_paid_for_its_time(start, claim):
    run = start((2, 1), model=hourly(36))
    awake, silent = claim(run)
    beat_for(awake, 14)
    recovery.take_back_agents(Agent.objects.filter(pk=silent.agent.pk))
    assert fresh(silent.agent).cost >= Decimal("0.14")


def test_an_agent_that_ends_pays_for_its_time_with_no_look_at_the_others(start, claim, monkeypatch):
    """When 10,000 reach their time limit together, each look would add up all of them."""
    run = start((2, 1), model=hourly(36), max_cost=100)
    awake, silent = claim(run)
    beat_for(awake, 14)
    monkeypatch.delattr(spending, "RemainingBudget")
    endings.end_agent(silent, AgentStop.ERROR)
    assert fresh(silent.agent).cost >= Decimal("0.14")
    assert fresh(run).cost == fresh(silent.agent).cost + fresh(awake.agent).cost


def test_agents_that_rejoin_a_team_are_not_charged_past_the_cap(start, claim):
    run = start((20, 1), model=hourly(36), max_steps=1, max_cost=100)
    last, *early = claim(run)
    for lease in early:
        steps.record_reply(lease, 1, steps.Reply())
        endings.end_agent(lease, AgentStop.MAX_STEPS)
    pass_seconds(run, 1)
    cap = float(fresh(run).cost) + 0.1
    Experiment.objects.update(max_cost=cap)
    extending.extend(run, Extension(steps=1))
    Team.objects.exclude(ticked_at=None).update(elapsed=F("elapsed") + 1)
    end_all([last, *claim(run)])
    assert fresh(run).cost <= cap
