"""Slots, clocks, pauses and money follow each member's own model."""

from datetime import timedelta
from decimal import Decimal

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from inputs.faults import InputError
from llm.model import ModelSpec
from teams.actions import saved_models
from teams.actions.ledger import calls, quotas, steps
from teams.actions.lifecycle import control, deleting, endings, pausing
from teams.models import Account, Agent, Call, SavedModel, Team, Worker
from teams.queries import causes
from teams.runtime.worker import heartbeat, held
from tests.support.mixed import LARGE, SEAT, SMALL, mixed
from tests.support.playing import active_teams, end_all, fresh, pass_seconds
from tests.support.records import arm, experiment


def reply(lease):
    steps.record_reply(lease, 1, steps.Reply(call=calls.reserve(lease, Decimal(0))))


def test_a_lead_is_of_the_first_kind_and_each_pays_its_own_hours(start, claim):
    run = start(mixed(topology="orchestrated"), max_cost=100)
    claim(run)
    pass_seconds(run, 3)
    agents = list(Agent.objects.all())
    assert [(each.name, each.kind.model.name) for each in agents] == [
        ("lead", "large"),
        ("alder", "small"),
        ("birch", "small"),
    ]
    rates = [float(each.cost) / each.charged_seconds for each in agents]
    assert rates == pytest.approx([0.01, 0.001, 0.001])
    assert fresh(run).cost == sum(each.cost for each in agents)


def test_one_members_outage_stops_the_whole_team_until_that_model_answers(
    start, claim, worker, monkeypatch
):
    monkeypatch.setattr(held, "WORKER_ID", worker.pk)
    run = start(mixed())
    leases = claim(run)
    large, small, _ = (lease.agent.kind.saved_model_id for lease in leases)
    pausing.await_model(run.pk, small, "It is down.", -1)
    pass_seconds(run, 1)
    reports = [heartbeat._reports()[lease.agent.pk] for lease in leases]
    assert [(each.ticking, each.retry_is_due) for each in reports] == [
        (False, False),
        (False, True),
        (False, True),
    ]
    calls.reserve(leases[0], Decimal(0))  # which is no try of the model that is down
    assert not pausing.claim_retry(run.pk, large, 10)
    assert pausing.claim_retry(run.pk, small, 10)
    pausing.model_is_back(run.pk, large)
    assert fresh(run).status == "paused"
    pausing.model_is_back(run.pk, small)
    pass_seconds(run, 1)
    assert Team.objects.get().ticked_at


def test_the_team_that_keeps_its_slots_has_a_member_that_tries_the_model(start, claim):
    Worker.objects.update(slots=6)
    run = start(mixed(teams=2))
    healthy, *_, failing = claim(run)
    calls.reserve(healthy, Decimal(0))
    calls.fail(failing, calls.reserve(failing, Decimal(0)), "server_error", "", billed=False)
    pausing.await_model(run.pk, failing.agent.kind.saved_model_id, "It is down.", 0)
    start((2, 1))
    assert active_teams(run) == [failing.agent.team.name]


@pytest.mark.parametrize(("answered", "ticks"), [("large", True), ("small", False)])
def test_a_team_stands_for_its_hung_lead_unless_the_leads_model_answers_others(
    start, claim, answered, ticks
):
    run = start(mixed(topology="orchestrated", teams=2))
    lead, *members, other_lead, other_member, _ = claim(run)
    for member in members:
        member.fence(activity="idle")
    calls.reserve(lead, Decimal(0))
    Call.objects.update(created_at=timezone.now() - timedelta(seconds=30))
    reply(other_lead if answered == "large" else other_member)
    pass_seconds(run, 1)
    assert bool(fresh(lead.agent.team).ticked_at) is ticks


def test_a_run_fails_if_the_model_of_one_kind_never_answered(start, claim):
    run = start(mixed())
    large, small, _ = claim(run)
    reply(large)
    calls.fail(small, calls.reserve(small, Decimal(0)), "timeout", "No reply.", billed=False)
    assert causes.failure(run, "").startswith("small at http://127.0.0.1:9/v1 never answered")


def test_a_later_members_model_is_kept_and_renewed_as_the_first_is(start, claim, monkeypatch):
    saved = saved_models.save_model("mine", ModelSpec(**SMALL), "key")
    monkeypatch.setenv("SMALL_KEY", "old")
    inline = SMALL | {"api_key_env": "SMALL_KEY"}
    run = start(mixed({"model": LARGE}, {"model": "mine"}, {"model": inline}))
    with pytest.raises(InputError, match="in use"):
        saved_models.remove_model(saved)
    monkeypatch.setenv("SMALL_KEY", "new")
    saved_models.renew_keys(run)
    assert SavedModel.objects.get(label="small").key_for(SMALL["base_url"]) == "new"
    leases = claim(run)
    control.stop(run)
    end_all(leases)
    endings.wind_up(run.pk)
    deleting.delete(fresh(run))
    assert list(SavedModel.objects.all()) == [saved]


def test_a_quota_holds_for_a_team_whose_first_member_calls_no_model(db):
    run = experiment(arm(2, [1], members=[SEAT, {}]))
    run.owner = User.objects.create(username="member")
    Account.objects.update_or_create(user=run.owner, defaults={"quota": 1})
    with pytest.raises(InputError, match="quota"):
        quotas.enforce(run)
