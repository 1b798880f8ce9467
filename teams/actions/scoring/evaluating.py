"""These actions decide what is scored and in which order, and record what a verdict changes."""

import statistics
from collections.abc import Collection, Sequence
from dataclasses import asdict
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Now

from teams.actions import locks
from teams.actions.messages import events
from teams.actions.scheduling import dispatch, marks, patience
from teams.actions.scoring import ranking
from teams.models import (
    Evaluation,
    EvaluationProgress,
    Experiment,
    Pause,
    Ruling,
    Status,
    Submission,
    Team,
)
from teams.models.submissions import DISQUALIFIED, START, UNSCORED, standing
from teams.queries import descendants
from teams.queries.seeds import derive_seed
from verifiers.consulting import OUTAGE, OVER_LIMIT
from verifiers.verdict import Judgement, Phase, Verdict

MAX_ATTEMPTS = 3
MOST_MESSAGES = 64  # a worker that is woken scores until nothing is waiting
WITH_CONTEXT = ("agent__team__arm", "agent__team__experiment__problem")


def queue_search(submissions: Sequence[Submission]) -> None:
    _queue([_new(s, Phase.SEARCH, "score", s.step_number, s.call_index or 0) for s in submissions])


def queue_finals(team: Team) -> bool:
    """Queue each member's start and its last files. Return whether any were left unscored."""
    last = team.submissions.order_by("agent_id", "-number").distinct("agent_id").values("pk")
    waiting = Submission.objects.filter(Q(pk__in=last) | START, team=team, verdict=UNSCORED)
    finals = list(waiting.select_related(*WITH_CONTEXT))
    waiting.update(verdict="")
    queue_search(finals)
    return bool(finals)


def queue_confirmations(team: Team) -> bool:
    """Queue the confirmations of the team's best if it has had none, and tell whether it did."""
    experiment = team.experiment
    if not team.best_submission_id or not experiment.problem.confirmations:
        return False
    best = Submission.objects.select_related(*WITH_CONTEXT).get(pk=team.best_submission_id)
    if _of_round(best, Phase.CONFIRM, experiment.rescorings).exists():
        return False
    _queue(
        [_new(best, Phase.CONFIRM, "confirm", n) for n in range(experiment.problem.confirmations)]
    )
    return True


def confirm_if_ended(team_id: int) -> None:
    """Confirm a best that changed after its team ended, which winding up no longer can."""
    ended = Team.objects.filter(pk=team_id).exclude(status__in=Team.LIVE)
    if team := ended.select_related("experiment__problem").first():
        queue_confirmations(team)


def _new(submission: Submission, phase: Phase, *purpose: str | int) -> Evaluation:
    experiment = submission.agent.team.experiment
    return Evaluation(
        submission=submission,
        problem_id=experiment.problem_id,
        round=experiment.rescorings,
        phase=phase.value,
        seed=derive_seed(submission.agent, *purpose),
    )


def _queue(evaluations: list[Evaluation]) -> None:
    Evaluation.objects.bulk_create(evaluations, batch_size=1_000)
    dispatch.evaluate(min(len(evaluations), MOST_MESSAGES))


@transaction.atomic
def claim(worker_id: UUID, problem_ids: Collection[int] | None = None) -> Evaluation | None:
    """Take the oldest waiting evaluation of the team that was served longest ago.

    Only these problems count, if they are given. An evaluation is passed over if its verdict is
    about to be known from the same files.
    """
    twins = _twins(OuterRef("problem"), OuterRef("submission__blob"), OuterRef("round")).filter(
        submission__team__experiment=OuterRef("submission__team__experiment"),
        progress=EvaluationProgress.RUNNING,
    )
    evaluation = (
        Evaluation.objects.filter(progress=EvaluationProgress.QUEUED)
        .filter(~Exists(twins), Q() if problem_ids is None else Q(problem__in=problem_ids))
        .exclude(submission__team__experiment__pause_reason=Pause.DATA)
        .exclude(_awaits_its_judge())
        .select_for_update(no_key=True, skip_locked=True, of=["self"])
        .select_related("problem", *(f"submission__{path}" for path in WITH_CONTEXT))
        .order_by(F("submission__team__served_at").asc(nulls_first=True), "pk")
        .first()
    )
    if evaluation:
        evaluation.epoch += 1
        Evaluation.objects.filter(pk=evaluation.pk).update(
            progress=EvaluationProgress.RUNNING,
            epoch=evaluation.epoch,
            worker_id=worker_id,
            started_at=Now(),
        )
        Team.objects.filter(pk=evaluation.submission.team_id).update(served_at=Now())
    return evaluation


def _awaits_its_judge() -> Q:
    """While a run waits for its judge model, one evaluation at a time tries it, when that is due.

    In a pause for another reason, those that have found the model down wait for its end.
    """
    running = Evaluation.objects.filter(
        submission__team__experiment=OuterRef("pk"), progress=EvaluationProgress.RUNNING
    )
    paused = Experiment.objects.filter(status=Status.PAUSED, judge_model__isnull=False)
    for_it = paused.filter(awaited_model=F("judge_model"))
    not_due = for_it.filter(Q(retry_at__gt=Now()) | Exists(running))
    otherwise = Q(submission__team__experiment__in=paused.exclude(pk__in=for_it), outages__gt=0)
    return Q(submission__team__experiment__in=not_due) | otherwise


def known_verdict(evaluation: Evaluation) -> Judgement | None:
    """Return the score that the same files got earlier in the run, if the problem is deterministic.

    Only a valid verdict is reused. A busy machine can cause any kind of failure: a timeout, a kill
    for memory, or a rejection by a scorer that keeps its own clock.
    """
    if not evaluation.problem.deterministic or evaluation.phase != Phase.SEARCH:
        return None
    submission = evaluation.submission
    twins = _twins(evaluation.problem_id, submission.blob_id, evaluation.round).filter(
        submission__team__experiment=submission.agent.team.experiment_id,
        verdict=Verdict.VALID,
    )
    if (twin := twins.first()) is None:
        return None
    return Judgement(Verdict.VALID, twin.score, twin.feedback, twin.metrics, withheld=twin.withheld)


def _twins(problem: object, blob: object, scoring_round: object) -> QuerySet[Evaluation]:
    same = {"problem": problem, "submission__blob": blob, "round": scoring_round}
    return Evaluation.objects.filter(problem__deterministic=True, phase=Phase.SEARCH, **same)


@transaction.atomic
def record_verdict(evaluation: Evaluation, judgement: Judgement, *, reused: bool = False) -> None:
    """Record the outcome, unless the evaluation has gone to another worker. Errors are retried."""
    submission = evaluation.submission
    locks.take_runs([submission.agent.team.experiment_id], shared=True)
    held = Evaluation.objects.filter(
        pk=evaluation.pk, epoch=evaluation.epoch, progress=EvaluationProgress.RUNNING
    )
    outcome = asdict(judgement)
    del outcome["judge_cost"]  # which the ledger has
    if not held.update(progress=EvaluationProgress.DONE, reused=reused, **outcome):
        return
    events.agent_changed(submission.agent)
    if judgement.verdict is Verdict.ERROR and (retry := _retry(evaluation, judgement.feedback)):
        _queue([retry])
        return
    # Locked first, so that another confirmation is either seen here or sees this.
    Submission.objects.select_for_update(no_key=True).filter(pk=submission.pk).exists()
    if evaluation.phase == Phase.CONFIRM:
        _confirm(submission, evaluation)
        return
    _apply_verdict(submission, judgement)
    gained = ranking.offer(submission)
    patience.follow_verdict(submission, judgement.seconds, gained=gained)
    if gained:
        marks.follow_gain(submission)
    confirm_if_ended(submission.team_id)
    dispatch.wake(submission.agent_id)


def _retry(failed: Evaluation, feedback: str) -> Evaluation | None:
    """An outage of the judge model uses up no attempt, as long as the run can pause for it."""
    same = {
        name: getattr(failed, name) for name in ("submission", "problem", "round", "phase", "seed")
    }
    run = Experiment.objects.filter(pk=failed.submission.agent.team.experiment_id)
    if feedback.startswith(OUTAGE) and run.filter(status=Status.PAUSED).exists():
        return Evaluation(attempt=failed.attempt, outages=failed.outages + 1, **same)
    if feedback.startswith(OVER_LIMIT) or failed.attempt >= MAX_ATTEMPTS:
        return None
    return Evaluation(attempt=failed.attempt + 1, **same)


def _apply_verdict(submission: Submission, judged: Judgement) -> None:
    """Give the submission that verdict, unless a person's ruling covers it."""
    outcome = {name: getattr(judged, name) for name in ("verdict", "score", "feedback", "metrics")}
    rulings = standing(submission.agent.team.experiment.rulings.all())
    if found := descendants.against(submission, rulings):
        outcome |= ruled_out(found[-1], same_files=found[-1].blob_id == submission.blob_id)
    Submission.objects.filter(pk=submission.pk).update(**outcome)
    submission.score = outcome["score"]


def ruled_out(ruling: Ruling, *, same_files: bool) -> dict[str, str | None]:
    """Return the columns of a submission that the ruling covers."""
    what = (
        "these files" if same_files else f"all that descends from submission {ruling.submission_id}"
    )
    feedback = f"A person disqualified {what}: {ruling.reason}"
    return {"verdict": DISQUALIFIED, "score": None, "feedback": feedback}


def _confirm(submission: Submission, evaluation: Evaluation) -> None:
    """Store the confirmations' mean. An invalid one counts as the floor, an error not at all."""
    runs = list(_of_round(submission, Phase.CONFIRM, evaluation.round))
    floor = evaluation.problem.floor
    scores = [floor if r.score is None else r.score for r in runs if r.verdict != Verdict.ERROR]
    if scores and all(run.progress == EvaluationProgress.DONE for run in runs):
        Submission.objects.filter(pk=submission.pk).update(confirmed_score=statistics.mean(scores))


def _of_round(submission: Submission, phase: Phase, scoring_round: int) -> QuerySet[Evaluation]:
    return submission.evaluations.filter(phase=phase, round=scoring_round)
