import uuid

import pytest

from teams.actions.lifecycle import control, deleting, endings
from teams.actions.lifecycle.leases import LeaseLost
from teams.actions.scheduling import dispatch
from teams.actions.scoring import evaluating
from teams.models import AgentStop, Experiment, ExperimentStop, ProblemVersion, Worker
from teams.queries.leaderboard import leaderboard
from teams.runtime.worker.reconcile import reconcile
from tests.support.machines import lasting_heartbeat
from tests.support.playing import end_all, fresh, hand_in
from verifiers.verdict import Judgement, Verdict


def add_scorer(**resources):
    row = {"host": "scorer", "pid": 1, "role": "evaluations", "slots": 1, "resources": resources}
    return Worker.objects.create(id=uuid.uuid4(), seen_at=lasting_heartbeat(), **row)


@pytest.fixture
def unscorable(start, claim):
    """Give a run whose one hand-in waits for a GPU that no worker has."""
    add_scorer()
    run = start((1, 1), max_cost=1)
    (lease,) = claim(run)
    hand_in(lease, 5)
    ProblemVersion.objects.update(resources=["gpu"])
    return run, lease


@pytest.mark.parametrize("reason", [None, ExperimentStop.MAX_COST, ExperimentStop.COMPLETED])
def test_a_run_that_nobody_can_score_can_be_stopped_and_deleted(unscorable, reason):
    run, lease = unscorable
    if reason:
        control.decide_end(run.pk, reason)
    end_all([lease])
    reconcile()
    assert fresh(run).live, "it waits for a worker, until a person says otherwise"
    control.stop(run)
    reconcile()
    assert (fresh(run).live, fresh(run).stop_reason) == (False, reason or "stopped")
    deleting.delete(run)
    assert not Experiment.objects.exists()


def test_what_a_stop_left_unscored_is_scored_when_a_worker_can(unscorable):
    run, lease = unscorable
    control.stop(run)
    end_all([lease], AgentStop.STOPPED)
    reconcile()
    assert (fresh(run).status, leaderboard(fresh(run)).provisional) == ("stopped", True)
    scorer = add_scorer(gpu=["0"])
    while evaluation := evaluating.claim(scorer.pk):
        evaluating.record_verdict(evaluation, Judgement(Verdict.VALID, 5))
    assert (fresh(run).best_score, leaderboard(fresh(run)).provisional) == (5, False)


def test_a_stopped_run_waits_for_scores_that_a_worker_can_give(unscorable):
    run, lease = unscorable
    add_scorer(gpu=["0"])
    control.stop(run)
    end_all([lease], AgentStop.STOPPED)
    reconcile()
    assert fresh(run).live


@pytest.mark.parametrize(
    ("causes", "said"),
    [
        ("AAA", "A."),
        ("BAAA", "3 of them: A.\n1 of them: B."),
        ("AABCDE", "2 of them: A.\n1 of them: B.\n1 of them: C.\n2 of them had other causes."),
    ],
)
def test_each_lost_team_is_counted_under_its_own_cause(start, claim, causes, said):
    run = start((1, len(causes)))
    for lease, cause in zip(claim(run), causes, strict=True):
        endings.end_agent(lease, AgentStop.ERROR, f"{cause}.")
    endings.wind_up(run.pk)
    assert fresh(run).detail == f"{len(causes)} of {len(causes)} teams were lost. {said}"


def test_an_agent_whose_run_was_deleted_has_only_lost_its_lease(start, claim):
    run = start((1, 1))
    (lease,) = claim(run)
    end_all([lease])
    deleting.delete(run)
    with pytest.raises(LeaseLost):
        endings.end_agent(lease, AgentStop.STUCK)


def test_an_ending_wakes_those_who_may_wait_for_it_even_if_they_are_not_idle_yet(
    start, claim, monkeypatch
):
    lead, first, second = claim(start({"team_size": 3, "topology": "orchestrated"}))
    woken = []
    monkeypatch.setattr(dispatch, "wake", woken.append)
    endings.end_agent(first, AgentStop.ERROR)
    assert woken == [lead.agent.pk]
    endings.end_agent(lead, AgentStop.ERROR)
    assert woken == [lead.agent.pk, second.agent.pk]
