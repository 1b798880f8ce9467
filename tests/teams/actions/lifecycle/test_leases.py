from datetime import timedelta
from decimal import Decimal

import pytest
from django.db.models import F

from teams.actions.ledger import calls, steps
from teams.actions.lifecycle import endings, leases, recovery
from teams.actions.lifecycle.leases import LeaseLost
from teams.actions.messages import posts
from teams.actions.scheduling import clocks
from teams.actions.scoring import submissions
from teams.models import Agent, AgentStop, Team, ToolResult, Worker
from teams.models.teams import MAX_TICK


def test_a_repeated_message_claims_nothing(start, claim, worker):
    (lease,) = claim(start((1, 1)))
    assert leases.claim(lease.agent.pk, worker.pk) is None


def test_a_worker_that_was_given_up_can_write_nothing(start, claim):
    experiment = start((2, 1))
    old, _ = claim(experiment)
    step = steps.record_reply(old, 1, steps.Reply())
    call = calls.reserve(old, Decimal(1))
    recovery.take_back_agents(Agent.objects.all())
    claim(experiment)

    for write in (
        lambda: steps.record_reply(old, 2, steps.Reply(call=call)),
        lambda: steps.record_result(old, step, ToolResult("late")),
        lambda: calls.reserve(old, Decimal(1)),
        lambda: calls.fail(old, call, "timeout", "", billed=False),
        lambda: posts.post(old, "k", "Title", "", attach_best=False),
        lambda: posts.read(old, "k", 1),
        lambda: submissions.hand_in(old, 1, 0, {}, ""),
        lambda: endings.end_agent(old, AgentStop.ERROR),
    ):
        with pytest.raises(LeaseLost):
            write()
    experiment.refresh_from_db()
    assert experiment.cost == 1, "the call that was in flight is paid at its reservation"


def test_a_clock_starts_when_the_team_is_whole(start, worker):
    team = start((2, 1)).teams.get()
    for agent in team.agents.all():
        assert Team.objects.get().ticked_at is None
        leases.claim(agent.pk, worker.pk).fence(activity="working")
        clocks.tick([team.pk])
    assert Team.objects.get().ticked_at is not None


def test_an_hour_down_costs_a_team_one_tick(start, claim):
    (lease,) = claim(start((1, 1)))
    clocks.tick([lease.agent.team_id])
    Team.objects.update(ticked_at=F("ticked_at") - timedelta(hours=1))
    Worker.objects.update(seen_at=F("seen_at") - timedelta(hours=1))

    assert recovery.take_back_from_the_dead() == 1
    assert lease.clock() == Team.objects.get().elapsed + MAX_TICK
