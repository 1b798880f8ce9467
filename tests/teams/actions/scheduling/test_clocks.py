from datetime import timedelta
from decimal import Decimal

import pytest
from django.db.models import F
from django.utils import timezone

from teams.actions.ledger import calls, steps
from teams.actions.lifecycle import pausing
from teams.models import Agent, Call, Team
from teams.queries import health
from teams.runtime.worker import heartbeat, held
from tests.support.playing import fresh, pass_seconds


def wait_for_replies(leases, seconds):
    made = [calls.reserve(lease, Decimal(0)) for lease in leases]
    Call.objects.update(created_at=timezone.now() - timedelta(seconds=seconds))
    return made


def stand_for(run, seconds):
    pass_seconds(run, 1)
    assert not run.teams.exclude(ticked_at=None).exists()
    Team.objects.update(stalled_at=F("stalled_at") - timedelta(seconds=seconds))


def test_a_provider_that_hangs_costs_a_team_no_more_time(start, claim):
    run = start((2, 1))
    leases = claim(run)
    made = wait_for_replies(leases, 30)
    stand_for(run, 500)
    assert "has not answered" in health.warnings(fresh(run))[0].text
    calls.fail(leases[0], made[0], "timeout", "", billed=True)
    model = leases[0].agent.kind.saved_model_id
    pausing.await_model(run.pk, model, "No reply in 600 s", 0)
    pass_seconds(run, 1)
    steps.record_reply(leases[0], 1, steps.Reply(call=calls.reserve(leases[0], Decimal(0))))
    pausing.model_is_back(run.pk, model)
    pass_seconds(run, 1)
    team = Team.objects.get()
    assert team.ticked_at
    assert team.elapsed < 100


@pytest.mark.parametrize(("stood", "least", "most"), [(200, 200, 300), (5_000, 600, 610)])
def test_a_reply_that_was_only_slow_takes_all_its_time(start, claim, stood, least, most):
    run = start((1, 1))
    (lease,) = claim(run)
    (call,) = wait_for_replies([lease], 30)
    stand_for(run, stood)
    steps.record_reply(lease, 1, steps.Reply(call=call))
    pass_seconds(run, 1)
    assert least <= Team.objects.get().elapsed < most


@pytest.mark.parametrize("why", ["a teammate works", "others are answered", "it is always slow"])
def test_a_long_call_alone_stops_no_clock(start, claim, why):
    run = start((2, 2))
    first, second, other, _ = claim(run)
    wait_for_replies([first] if why == "a teammate works" else [first, second], 30)
    if why == "others are answered":
        steps.record_reply(other, 1, steps.Reply(call=calls.reserve(other, Decimal(0))))
    if why == "it is always slow":
        Agent.objects.update(step_count=2, model_seconds=50)
    pass_seconds(run, 1)
    assert fresh(first.agent.team).ticked_at


def test_a_team_on_a_dead_connection_is_not_charged_when_others_are_answered(start, claim):
    run = start((1, 2))
    hung, other = claim(run)
    first, second = wait_for_replies([hung, other], 30)
    stand_for(run, 400)
    steps.record_reply(other, 1, steps.Reply(call=second))
    pass_seconds(run, 1)
    assert not fresh(hung.agent.team).ticked_at
    calls.fail(hung, first, "timeout", "", billed=True)
    pass_seconds(run, 1)
    assert fresh(hung.agent.team).ticked_at
    assert fresh(hung.agent.team).elapsed < 100 < fresh(other.agent.team).elapsed


def test_a_team_that_waits_behind_a_hung_call_fares_as_the_team_that_made_it(start, claim):
    model = {"name": "m", "base_url": "http://127.0.0.1:9/v1", "max_concurrent_calls": 1}
    run = start((1, 2), model=model)
    first, second = claim(run)
    hung, waiting = wait_for_replies([first, second], 30)
    stand_for(run, 200)
    calls.withdraw(second, waiting)
    stand_for(run, 0)
    steps.record_reply(first, 1, steps.Reply(call=hung))
    pass_seconds(run, 1)
    assert all(200 <= team.elapsed < 300 for team in run.teams.all())


@pytest.mark.parametrize("why", ["a pause", "an absent teammate", "a slow reply"])
def test_a_team_is_on_hold_while_its_clock_stands_for_time_that_is_not_added_later(
    start, claim, worker, monkeypatch, why
):
    monkeypatch.setattr(held, "WORKER_ID", worker.pk)
    run = start((2, 1))
    first, second = claim(run)
    assert not heartbeat._reports()[first.agent.pk].on_hold
    if why == "a pause":
        pausing.pause(run)
    elif why == "an absent teammate":
        second.fence(activity="starting")
    else:
        wait_for_replies([first, second], 30)
    pass_seconds(run, 1)
    report = heartbeat._reports()[first.agent.pk]
    assert (report.ticking, report.on_hold) == (False, why != "a slow reply")
