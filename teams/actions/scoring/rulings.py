"""A person corrects the scores: by disqualifying files, or by scoring everything again.

No evaluation is changed or deleted, so the earlier verdicts stay on record.
"""

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F

from inputs.faults import Fault, InputError
from inputs.text import storable_text
from teams.actions import locks
from teams.actions.messages import events, log
from teams.actions.scoring import evaluating, ranking
from teams.actions.scoring.versions import store_version
from teams.models import (
    Evaluation,
    EvaluationProgress,
    Experiment,
    ExperimentStop,
    LogKind,
    Status,
    Submission,
    Team,
    TeamStatus,
)
from teams.models.submissions import UNSCORED
from teams.planning.plans import ready_for
from teams.queries.capacity import unavailable
from teams.queries.problems import problem_of, unpacked
from verifiers.problem import Problem
from verifiers.verdict import Phase

MAX_REASON = 2_000


def disqualify(submission: Submission, judge: User, reason: str) -> None:
    """With it go all of the experiment's submissions of the same files. Raises InputError."""
    reason = storable_text(reason.strip())
    if not 0 < len(reason) <= MAX_REASON:
        raise InputError([Fault("reason", f"is required, in at most {MAX_REASON:,} characters")])
    _rule(submission, judge, reason, disqualifies=True)


def reinstate(submission: Submission, judge: User) -> None:
    """Undo that. Raises InputError if it is not disqualified."""
    _rule(submission, judge, "", disqualifies=False)


@transaction.atomic
def _rule(submission: Submission, judge: User, reason: str, *, disqualifies: bool) -> None:
    locks.take(locks.Lock.ADMISSION)
    experiment = Experiment.objects.select_related("problem").get(teams=submission.team_id)
    standing = experiment.rulings.filter(blob=submission.blob_id).last()
    if not disqualifies and not (standing and standing.disqualifies):
        raise InputError([Fault("", f"Submission {submission.pk} is not disqualified.")])
    experiment.rulings.create(
        blob_id=submission.blob_id, disqualifies=disqualifies, reason=reason, judge=judge
    )
    twins = Submission.objects.filter(team__experiment=experiment, blob=submission.blob_id)
    locked = twins.select_for_update(no_key=True, of=["self"]).order_by("pk")
    for twin in locked.select_related(*evaluating.WITH_CONTEXT):
        last = twin.evaluations.filter(phase=Phase.SEARCH).order_by("pk").last()
        if last and last.progress == EvaluationProgress.DONE and twin.verdict != UNSCORED:
            evaluating.state(twin, last)
        events.agent_changed(twin.agent)
    team_ids = set(twins.values_list("team", flat=True))
    ranking.rank_anew(experiment, team_ids)
    for team in Team.objects.filter(pk__in=team_ids).exclude(status__in=Team.LIVE):
        evaluating.queue_confirmations(team)
    done = f"disqualified: {reason}" if disqualifies else "reinstated."
    log.record(experiment, LogKind.RULED, f"Submission {submission.pk} was {done}")


def rescore(experiment: Experiment, judge: User, corrected: Problem) -> None:
    """Score every submission with this version of the problem, and confirm the new winners.

    It keeps its packages, as far as they fit the new version, and runs until the scoring is done.
    Raises InputError or SandboxError.
    """
    _require_rescorable(experiment, corrected)
    if reason := unavailable(corrected):
        raise InputError([Fault("problem", f"is unavailable: {reason}")])
    experiment = Experiment.objects.select_related("problem").get(pk=experiment.pk)
    earlier = problem_of(experiment)
    corrected, floor = ready_for(judge, _on_its_packages(corrected, earlier))
    before = earlier.packages
    # The record stands if nothing else was asked for, even if this machine has other builds.
    after = corrected.packages if before and not corrected.asks_the_same_as(earlier) else before
    with transaction.atomic():
        locks.take(locks.Lock.ADMISSION)
        row = Experiment.objects.filter(pk=experiment.pk)
        experiment = row.get()
        _require_rescorable(experiment, corrected)
        version = store_version(corrected, floor, experiment.problem.slug)
        judged = Submission.objects.filter(team__experiment=experiment).exclude(verdict=UNSCORED)
        judged.update(verdict="", score=None, confirmed_score=None, feedback="", metrics={})
        team_ids = set(judged.values_list("team", flat=True))
        ranking.rank_anew(experiment, team_ids)
        Team.objects.filter(pk__in=team_ids).update(status=TeamStatus.RUNNING)
        # If it failed, the scorer may have been the cause. Winding up decides that anew.
        failed = experiment.stop_reason == ExperimentStop.ERROR
        row.update(
            problem=version,
            packages=after.model_dump() if after else None,
            rescorings=F("rescorings") + 1,
            status=Status.RUNNING,
            stop_reason=ExperimentStop.COMPLETED if failed else experiment.stop_reason,
            detail="",
            finish_by=None,
            ended_at=None,
        )
        evaluating.queue_search(
            list(judged.select_related(*evaluating.WITH_CONTEXT).order_by("pk"))
        )
        versions = f"{experiment.problem.blob_id[:12]} to {version.blob_id[:12]}"
        detail = f"The problem's version went from {versions}."
        if before and after and (changes := after.changes_since(before)):
            detail += f" Its packages changed: {', '.join(changes)}."
        log.record(experiment, LogKind.RESCORED, detail)


def _on_its_packages(corrected: Problem, earlier: Problem) -> Problem:
    lacking = settings.PAT_RESOURCES.lacking(corrected.config.resources)
    if lacking and earlier.packages and not corrected.asks_the_same_as(earlier):
        elsewhere = f"asks for other packages, so rescore on a machine that can score it: {lacking}"
        raise InputError([Fault("problem", elsewhere)])
    return corrected.succeeding(earlier, settings.PAT_CACHE_DIR)


def _require_rescorable(experiment: Experiment, corrected: Problem) -> None:
    name, was, now = (
        f"Experiment {experiment.pk}",
        unpacked(experiment.problem).config,
        corrected.config,
    )
    evaluations = Evaluation.objects.filter(submission__team__experiment=experiment)
    if experiment.live:
        raise InputError([Fault("", f"{name} has not ended. Wait for that, or stop it.")])
    if evaluations.filter(progress__in=Evaluation.PENDING).exists():
        raise InputError([Fault("", f"{name} is confirming a new winner. Try again after that.")])
    if not evaluations.exists():
        raise InputError([Fault("", f"{name} has no submission to score.")])
    for key in ("direction", "scoring", "solution"):
        if getattr(now, key) != getattr(was, key):
            raise InputError([Fault("problem", f"must keep its {key}, as the agents worked to it")])
