import pytest

from inputs.faults import InputError
from teams.actions import accounts
from teams.actions.lifecycle import endings, extending
from teams.actions.scoring import rulings
from teams.models import AgentStop, Evaluation
from teams.spec.schema import Extension
from tests.support.playing import end_all, fresh, hand_in, score_next


@pytest.fixture
def reached(start, claim, worker):
    """Give a run that a cheat has ended at its target, the cheat, and a person to judge it."""
    run = start((1, 1), target_score=10)
    (lease,) = claim(run)
    cheat = hand_in(lease, 99)
    score_next(worker, 99)
    end_all([lease], AgentStop.TARGET_SCORE)
    while Evaluation.objects.filter(progress="queued").exists():
        score_next(worker, 99)
    endings.wind_up(run.pk)
    assert (fresh(run).status, fresh(run).stop_reason) == ("finished", "target_score")
    return run, cheat, accounts.local_owner()


def test_a_target_that_a_cheat_reached_is_withdrawn_and_the_run_can_go_on(reached, claim):
    run, cheat, judge = reached
    rulings.disqualify(cheat, judge, "It read the answers.")
    assert fresh(run).stop_reason == "target_withdrawn"
    extending.extend(run, Extension(time=60))
    assert (fresh(run).status, len(claim(run))) == ("running", 1)
    rulings.reinstate(cheat, judge)
    assert fresh(run).stop_reason == "target_score"


def test_a_target_stands_again_once_its_submission_is_reinstated(reached):
    run, cheat, judge = reached
    rulings.disqualify(cheat, judge, "It may have read the answers.")
    rulings.reinstate(cheat, judge)
    assert (fresh(run).status, fresh(run).stop_reason) == ("finished", "target_score")
    with pytest.raises(InputError, match="can't go on"):
        extending.extend(run, Extension(time=60))
