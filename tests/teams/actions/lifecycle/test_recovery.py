import os
from decimal import Decimal

import pytest

from teams.actions.ledger import calls, steps
from teams.actions.lifecycle import recovery
from teams.actions.scheduling import dispatch
from teams.actions.scoring import evaluating
from teams.models import Agent, Evaluation, Submission, Worker
from tests.support.playing import hand_in

NO_SUCH_PID = 2**22 + 1  # above the kernel's limit


@pytest.mark.parametrize(
    ("host", "pid", "taken"),
    [("here", NO_SUCH_PID, 1), ("here", os.getpid(), 0), ("elsewhere", NO_SUCH_PID, 0)],
    ids=["gone", "living", "on another machine"],
)
def test_only_a_worker_known_to_be_gone_loses_its_lease_early(start, claim, host, pid, taken):
    claim(start((1, 1)))
    Worker.objects.update(host=host, pid=pid)
    recovery.expire_vanished("here")
    assert recovery.take_back_from_the_dead() == taken


def drop_often(run, claim, between=lambda lease, number: None):
    for number in range(1, 16):
        for lease in claim(run):
            between(lease, number)
        recovery.take_back_agents(Agent.objects.all())
    return Agent.objects.get()


def test_an_agent_that_is_dropped_again_and_again_with_no_step_ends(start, claim):
    agent = drop_often(start((1, 1)), claim)
    assert (agent.status, agent.stop_reason, agent.restarts) == ("finished", "error", 10)
    assert "10 times in a row" in agent.detail


def test_a_member_that_is_given_up_wakes_its_lead(start, claim, monkeypatch):
    lead, member = claim(start({"team_size": 2, "topology": "orchestrated"}))
    dropped = Agent.objects.filter(pk=member.agent.pk)
    dropped.update(drops=recovery.MOST_AGENT_DROPS - 1)
    woken = []
    monkeypatch.setattr(dispatch, "wake", lambda pk=None: woken.append(pk))
    recovery.take_back_agents(dropped)
    assert dropped.get().status == "finished"
    assert lead.agent.pk in woken


def test_an_agent_that_takes_steps_may_be_dropped_any_number_of_times(start, claim):
    def step(lease, number):
        steps.record_reply(lease, number, steps.Reply())

    assert drop_often(start((1, 1)), claim, step).status == "dispatched"


def test_a_worker_that_stops_in_good_order_counts_against_no_agent(start, claim):
    run = start((1, 1))
    Worker.objects.update(draining=True)
    assert drop_often(run, claim).status == "dispatched"


def test_agents_come_back_in_batches_and_each_pays_for_its_own_lost_call(
    start, claim, monkeypatch, django_assert_max_num_queries
):
    monkeypatch.setattr(recovery, "AGENTS_AT_ONCE", 8)
    run = start((2, 3), (1, 10), max_cost=100)
    idle, *calling = claim(run)
    owed = {lease.agent.pk: Decimal(cents) / 100 for cents, lease in enumerate(calling, 1)}
    for lease in calling:
        calls.reserve(lease, owed[lease.agent.pk])
    with django_assert_max_num_queries(60):  # for three batches
        assert recovery.take_back_agents(Agent.objects.all()) == 16
    assert dict(Agent.objects.values_list("pk", "cost")) == owed | {idle.agent.pk: 0}
    assert set(Agent.objects.values_list("status", "restarts", "drops")) == {("dispatched", 1, 1)}
    run.refresh_from_db()
    assert (run.cost, run.promised) == (sum(owed.values()), 0)


def test_a_submission_that_kills_every_worker_that_scores_it_ends_as_an_error(start, claim, worker):
    hand_in(*claim(start((1, 1))), 5)
    for _ in range(30):
        evaluating.claim(worker.pk)
        recovery.take_back_evaluations(Evaluation.objects.all())
    assert Submission.objects.get().verdict == "error"
    assert not Evaluation.objects.filter(progress__in=Evaluation.PENDING).exists()
