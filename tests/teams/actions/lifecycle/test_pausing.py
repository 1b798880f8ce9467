from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from inputs.faults import InputError
from teams.actions.ledger import calls
from teams.actions.lifecycle import control, deleting, endings, pausing
from teams.actions.scheduling import admission
from teams.models import Experiment, Team, Worker
from teams.runtime.worker.reconcile import reconcile
from tests.support.playing import active_teams, end_all, fresh, hand_back_leavers


def await_model(run, seconds_ago):
    pausing.await_model(run.pk, run.arms.first().kinds.first().saved_model_id, "It is down.", 0)
    Experiment.objects.update(retry_at=timezone.now() - timedelta(seconds=seconds_ago))


def test_a_pause_during_the_first_admission_can_be_resumed(start, claim, monkeypatch):
    Worker.objects.update(slots=0)
    run = start((1, 1))
    Worker.objects.update(slots=1)
    with monkeypatch.context() as patch:
        patch.setattr(admission, "unscorable", lambda *_: pausing.pause(run) or "")
        admission.admit()
    assert fresh(run).status == "paused"
    pausing.resume(run)
    admission.admit()
    claim(run)
    assert (fresh(run).status, bool(Team.objects.get().ticked_at)) == ("running", True)


def test_a_run_goes_on_if_no_agent_is_left_to_try_its_model(start, claim):
    run = start((1, 2), max_running_agents=1)
    first = claim(run)
    await_model(run, seconds_ago=0)
    end_all(first)
    reconcile()
    assert fresh(run).status == "paused"
    await_model(run, seconds_ago=60)
    reconcile()
    assert (fresh(run).status, active_teams(run)) == ("running", ["solo #2"])


def test_a_run_stays_paused_while_an_agent_is_trying_its_model(start, claim):
    run = start((1, 1))
    (lease,) = claim(run)
    await_model(run, seconds_ago=500)
    calls.reserve(lease, Decimal(0))
    reconcile()
    assert fresh(run).status == "paused"


def test_a_paused_run_gives_its_slots_up_once_another_waits_for_them(start, claim):
    Worker.objects.update(slots=4)
    paused = start((2, 2))
    claim(paused)
    Team.objects.update(elapsed=50)
    pausing.pause(paused)
    admission.admit()
    assert len(active_teams(paused)) == 2, "nobody needs them yet"

    other = start((4, 1))
    assert active_teams(other) == [], "the paused agents are finishing their steps"
    hand_back_leavers()
    admission.admit()
    assert (active_teams(paused), len(active_teams(other))) == ([], 1)

    pausing.resume(paused)
    end_all(claim(other))
    admission.admit()
    assert len(claim(paused)) == 4
    assert all(50 <= team.elapsed < 55 and team.ticked_at for team in paused.teams.all())


def test_a_run_that_waits_for_its_model_keeps_one_team_to_try_it(start, claim):
    Worker.objects.update(slots=3)
    waiting = start((1, 3))
    for lease in claim(waiting)[1:]:
        calls.fail(lease, calls.reserve(lease, Decimal(0)), "server_error", "", billed=False)
    await_model(waiting, seconds_ago=0)
    start((2, 1))
    assert active_teams(waiting) == ["solo #2"]


@pytest.mark.parametrize("action", [pausing.pause, pausing.resume])
def test_a_deleted_run_is_refused_in_words(start, action):
    run = start((1, 1))
    control.stop(run)
    endings.wind_up(run.pk)
    deleting.delete(Experiment.objects.get())
    with pytest.raises(InputError, match="has been deleted"):
        action(run)
    endings.wind_up(run.pk)
