from datetime import timedelta

import pytest
from django.utils import timezone

from sandbox.files import File
from teams.actions.lifecycle import endings, finish_by, recovery
from teams.actions.scoring import evaluating, submissions
from teams.models import AgentStop, Blob, Evaluation, Experiment, ProblemVersion, Submission, Team
from teams.queries import results
from teams.queries.privacy import Clearance
from tests.support import reports
from tests.support.records import CRASH
from verifiers.verdict import Judgement, Verdict

FILES = {"answer.txt": File(b"1")}


def test_a_repeated_hand_in_makes_no_twin_and_equal_files_are_stored_once(start, claim):
    (lease,) = claim(start((1, 1)))
    blobs = Blob.objects.count()
    numbers = [submissions.hand_in(lease, step, 0, FILES, "").number for step in (1, 1, 2)]
    assert numbers == [1, 1, 2]
    assert (Evaluation.objects.count(), Blob.objects.count()) == (2, blobs + 1)


def test_a_busy_team_does_not_hold_up_another(start, claim, worker):
    busy, quiet = claim(start((1, 2)))
    for step, lease in enumerate([busy, busy, busy, quiet, quiet]):
        submissions.hand_in(lease, step, 0, FILES, "")
    order = [evaluating.claim(worker.pk).submission.step_number for _ in range(5)]
    assert order == [0, 3, 1, 4, 2]


def test_a_submission_counts_by_when_it_was_handed_in(start, claim, worker):
    experiment = start((1, 1))
    (lease,) = claim(experiment)
    submissions.hand_in(lease, 1, 0, FILES, "")
    Team.objects.update(elapsed=601)
    with pytest.raises(submissions.TooLate):
        submissions.hand_in(lease, 2, 0, FILES, "")
    endings.end_agent(lease, AgentStop.TIME_LIMIT)
    endings.wind_up(experiment.pk)
    assert Team.objects.get().status in Team.LIVE

    evaluating.record_verdict(evaluating.claim(worker.pk), Judgement(Verdict.VALID, 5))
    endings.wind_up(experiment.pk)
    evaluating.record_verdict(evaluating.claim(worker.pk), Judgement(Verdict.VALID, 4))  # confirms
    endings.wind_up(experiment.pk)
    assert Team.objects.values_list("status", "best_score", "submission_count").get() == (
        "finished",
        5,
        1,
    )


def test_a_verdict_from_a_worker_that_was_given_up_is_dropped(start, claim, worker):
    (lease,) = claim(start((1, 1)))
    submissions.hand_in(lease, 1, 0, FILES, "")
    old = evaluating.claim(worker.pk)
    recovery.take_back_evaluations(Evaluation.objects.all())
    new = evaluating.claim(worker.pk)

    evaluating.record_verdict(old, Judgement(Verdict.VALID, 99))
    evaluating.record_verdict(new, Judgement(Verdict.VALID, 5))
    assert Submission.objects.get().score == 5


@pytest.mark.parametrize("scoring", ["live", "deadline"])
def test_what_is_unscored_at_finish_by_is_scored_late_and_is_provisional_until_then(
    start, claim, worker, scoring
):
    experiment = start((1, 1), finish_by=timezone.now() + timedelta(hours=1))
    ProblemVersion.objects.update(scoring=scoring)
    (lease,) = claim(experiment)
    submissions.hand_in(lease, 1, 0, FILES, "")
    Experiment.objects.update(finish_by=timezone.now())
    finish_by.enforce(experiment.pk)
    endings.end_agent(lease, AgentStop.TIME_LIMIT)

    def state():
        found, report = results.result(experiment.pk, Clearance.PUBLIC), reports.report(experiment)
        assert report.provisional == found.provisional
        best = found.best and (found.best.score, found.best.confirmed_score)
        return found.status, found.provisional, best, report.problems[0].arms[0].failures

    finish_by.enforce(experiment.pk)
    assert state() == ("finished", True, None, 0)
    evaluating.record_verdict(evaluating.claim(worker.pk), Judgement(Verdict.VALID, 5))
    assert state() == ("finished", True, (5, None), 0)
    evaluating.record_verdict(evaluating.claim(worker.pk), Judgement(Verdict.VALID, 4))
    assert state() == ("finished", False, (5, 4), 0)


@pytest.mark.parametrize(
    ("lost_members", "verdicts", "status"),
    [
        (1, ["valid"], "finished"),
        (2, [], "finished"),
        (3, ["valid"], "lost"),
        (0, ["error", "invalid"], "finished"),
        (0, ["error", "error"], "lost"),
    ],
)
def test_a_team_is_lost_only_with_all_its_members_or_all_its_hand_ins(
    start, claim, worker, lost_members, verdicts, status
):
    experiment = start((3, 1))
    leases = claim(experiment)
    for lease, verdict in zip(leases, verdicts, strict=False):
        submissions.hand_in(lease, 1, 0, FILES, "")
        judgement = Judgement(Verdict(verdict), 5 if verdict == "valid" else None)
        while evaluation := evaluating.claim(worker.pk):
            evaluating.record_verdict(evaluation, judgement)
    ProblemVersion.objects.update(confirmations=0)
    for number, lease in enumerate(leases):
        endings.end_agent(lease, AgentStop.ERROR if number < lost_members else AgentStop.STUCK)
    endings.wind_up(experiment.pk)
    assert Team.objects.get().status == status


def test_a_run_fails_if_its_scorer_crashes_on_everything_and_no_starter_clears_it(
    start, claim, worker
):
    experiment = start((1, 1))
    (lease,) = claim(experiment)
    submissions.hand_in(lease, 1, 0, FILES, "")
    while evaluation := evaluating.claim(worker.pk):
        evaluating.record_verdict(evaluation, Judgement(Verdict.ERROR, feedback=CRASH))
    endings.end_agent(lease, AgentStop.STUCK)
    endings.wind_up(experiment.pk)
    experiment.refresh_from_db()
    assert (experiment.status, Team.objects.get().status) == ("failed", "finished")
    assert "crashed on everything" in experiment.detail


def test_an_agent_must_wait_between_hand_ins_if_told_to(start, claim):
    (lease,) = claim(start((1, 1), submission_interval="5m"))
    submissions.hand_in(lease, 1, 0, FILES, "")
    with pytest.raises(submissions.TooOften, match="once every 5m"):
        submissions.hand_in(lease, 2, 0, FILES, "")
    Team.objects.update(elapsed=310)
    assert submissions.hand_in(lease, 3, 0, FILES, "").number == 2


@pytest.mark.parametrize(
    ("first", "reused"),
    [
        (Judgement(Verdict.VALID, 5), True),
        (Judgement(Verdict.INVALID, feedback="The solution ran past its time limit of 1s."), False),
        (Judgement(Verdict.INVALID, feedback="Too slow, says the scorer."), False),
    ],
)
def test_only_a_valid_verdict_is_reused_for_the_same_files(start, claim, worker, first, reused):
    (lease,) = claim(start((1, 1)))
    ProblemVersion.objects.update(deterministic=True)
    for step in (1, 2):
        submissions.hand_in(lease, step, 0, FILES, "")
    evaluating.record_verdict(evaluating.claim(worker.pk), first)
    assert evaluating.known_verdict(evaluating.claim(worker.pk)) == (first if reused else None)


def test_a_valid_start_does_not_save_a_team_whose_own_hand_ins_all_met_our_fault(
    start, claim, worker
):
    experiment = start((1, 1))
    (lease,) = claim(experiment)
    for _ in range(2):
        submissions.hand_in_start(lease, FILES)
    evaluating.record_verdict(evaluating.claim(worker.pk), Judgement(Verdict.VALID, 5))
    submissions.hand_in(lease, 1, 0, FILES, "")
    endings.end_agent(lease, AgentStop.STUCK)
    for _ in range(2):  # the second time for the start's confirmation
        while evaluation := evaluating.claim(worker.pk):
            evaluating.record_verdict(evaluation, Judgement(Verdict.ERROR, feedback="No disk."))
        endings.wind_up(experiment.pk)
    assert Team.objects.values_list("status", "submission_count").get() == ("lost", 2)
    assert [(arm.teams, arm.lost) for arm in reports.arms(experiment)] == [(0, 1)]
