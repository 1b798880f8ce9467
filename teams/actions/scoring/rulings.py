"""A person corrects the scores: by disqualifying files, or by scoring everything again.

No evaluation is changed or deleted, so the earlier verdicts stay on record.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, OuterRef, Q, Subquery

from inputs.faults import InputError
from inputs.text import storable_text
from sandbox.packages import Packages
from teams.actions import locks
from teams.actions.ledger import quotas
from teams.actions.lifecycle import control
from teams.actions.messages import events, log
from teams.actions.scoring import evaluating, ranking, rejudging
from teams.actions.scoring.versions import store_version
from teams.analysis.phrases import counted
from teams.models import Evaluation, Experiment, LogKind, Ruling, Submission, Team
from teams.models.submissions import DISQUALIFIED, UNSCORED, standing
from teams.planning.reruns import require_rescorable
from teams.queries import descendants, ruling_preview
from verifiers.readiness import ReadyProblem
from verifiers.verdict import Phase

MAX_REASON = 2_000


@transaction.atomic
def disqualify(submission: Submission, judge: User, reason: str) -> None:
    """Disqualify all of the run's submissions of these files, or raise InputError."""
    reason, experiment = checked_reason(reason), _locked_run(submission)
    ruling = Ruling(experiment=experiment, blob_id=submission.blob_id, disqualifies=True)
    _rule(ruling, judge, reason)
    log.record(experiment, LogKind.RULED, f"Submission {submission.pk} was disqualified: {reason}")


@transaction.atomic
def disqualify_with_descendants(
    submission: Submission,
    judge: User,
    reason: str,
    *,
    spare: Collection[int] = (),
    titles: bool = False,
    expect: int | None = None,
) -> int:
    """Disqualify the submission and all that descend from it, and return how many they are now.

    This replaces an earlier such ruling on it. It raises InputError and changes nothing if the
    input is bad, or if they are not as many as the caller has seen and `expect`s.
    """
    reason, experiment = checked_reason(reason), _locked_run(submission)
    ruling = ruling_preview.proposal(submission, spare, titles=titles)
    count = len(descendants.cover(ruling).submissions)
    if expect not in (None, count):
        found = f"is {expect:,}, but the ruling would now cover {counted(count, 'submission')}"
        raise InputError(f"{found}. Preview it again", field="expect")
    ruling.experiment = experiment
    _rule(ruling, judge, reason)
    done = f"was disqualified with all that descend from it, {count - 1:,} so far: {reason}"
    log.record(experiment, LogKind.RULED, f"Submission {submission.pk} {done}")
    return count


@transaction.atomic
def reinstate(submission: Submission, judge: User) -> None:
    """Undo the latest ruling on the submission or on its files, or raise InputError.

    Whatever another ruling covers stays disqualified.
    """
    experiment = _locked_run(submission)
    against = descendants.against(submission, standing(experiment.rulings.all()))
    if not against:
        raise InputError(f"Submission {submission.pk} is not disqualified.")
    if (undone := undoable(submission, against)) is None:
        raise InputError(
            f"Submission {submission.pk} descends from submission {against[-1].submission_id}. "
            "Undo the ruling on that one, or make it again and spare this one."
        )
    subject = {"blob_id": undone.blob_id, "submission_id": undone.submission_id}
    _rule(Ruling(experiment=experiment, disqualifies=False, **subject), judge, "")
    whole = " with its descendants" if undone.submission_id else ""
    log.record(experiment, LogKind.RULED, f"Submission {submission.pk} was reinstated{whole}.")


def undoable(submission: Submission, against: Sequence[Ruling]) -> Ruling | None:
    """Return the one that `reinstate` would undo, of the rulings that cover the submission."""
    own = (each for each in reversed(against) if each.submission_id in (None, submission.pk))
    return next(own, None)


def checked_reason(reason: str) -> str:
    reason = storable_text(reason.strip())
    if not 0 < len(reason) <= MAX_REASON:
        raise InputError(f"is required, in at most {MAX_REASON:,} characters", field="reason")
    return reason


def _locked_run(submission: Submission) -> Experiment:
    if team := Team.objects.filter(pk=submission.team_id).first():
        locks.take_runs([team.experiment_id])
        return control.as_it_is(team.experiment_id)
    raise InputError(f"Submission {submission.pk} has been deleted with its run.")


def _rule(ruling: Ruling, judge: User, reason: str) -> None:
    """Store the ruling, and work the verdicts out anew from all that stand."""
    ruling.judge, ruling.reason = judge, reason
    ruling.save()
    experiment = ruling.experiment
    changed = _settle(experiment)
    ranking.rank_anew(experiment, set(changed.values()))
    events.changed(*(events.group("agent", pk) for pk in changed))
    ended = Team.objects.filter(pk__in=changed.values()).exclude(status__in=Team.LIVE)
    for team in ended.select_related("experiment__problem"):
        evaluating.queue_confirmations(team)


def _settle(experiment: Experiment) -> dict[int, int]:
    """Rewrite the verdicts that rulings touch, and map each of their agents to its team.

    A submission that awaits its verdict is judged by the rulings when that comes.
    """
    covered = descendants.covering(standing(experiment.rulings.all()))
    judged = Submission.objects.filter(team__experiment=experiment)
    judged = judged.exclude(verdict__in=["", UNSCORED])
    touched = judged.filter(Q(verdict=DISQUALIFIED) | Q(pk__in=covered))
    ruled, freed, teams = defaultdict(list), [], {}
    for pk, digest, agent, team in touched.values_list("pk", "blob", "agent", "team"):
        teams[agent] = team
        if ruling := covered.get(pk):
            ruled[ruling, ruling.blob_id == digest].append(pk)
        else:
            freed.append(pk)
    for (ruling, same_files), ids in ruled.items():
        judged.filter(pk__in=ids).update(**evaluating.ruled_out(ruling, same_files=same_files))
    last = Evaluation.objects.filter(submission=OuterRef("pk"), phase=Phase.SEARCH).order_by("-pk")
    scorers = {name: Subquery(last.values(name)[:1]) for name in ("verdict", "score", "feedback")}
    judged.filter(pk__in=freed).update(**scorers)
    return teams


def rescore(
    experiment: Experiment,
    corrected: ReadyProblem,
    cost: float | None = None,
    stored: Callable[[], None] = lambda: None,
) -> None:
    """Score every submission with what `reruns.correction` gave, and confirm the new winners.

    The experiment runs until the scoring is done. `cost` is added to its cap, for a judge model.
    This raises InputError if it can't be rescored. `stored` is the last thing in the transaction.
    """
    try:
        _rescore(experiment, corrected, cost, stored)
    except InputError:
        quotas.charge_check(experiment.owner, corrected.judge_cost)
        raise


def _rescore(
    experiment: Experiment, corrected: ReadyProblem, cost: float | None, stored: Callable[[], None]
) -> None:
    with transaction.atomic():
        locks.take_runs([experiment.pk])
        experiment = control.as_it_is(experiment.pk)
        require_rescorable(experiment, corrected.problem)
        before = experiment.packages and Packages.model_validate(experiment.packages)
        after = corrected.problem.packages
        version = store_version(corrected.problem, corrected.floor, experiment.problem.slug)
        judged = Submission.objects.filter(team__experiment=experiment).exclude(verdict=UNSCORED)
        judged.update(verdict="", score=None, confirmed_score=None, feedback="", metrics={})
        team_ids = set(judged.values_list("team", flat=True))
        ranking.rank_anew(experiment, team_ids)
        control.reopen_for_scoring(experiment.pk, team_ids)
        Experiment.objects.filter(pk=experiment.pk).update(
            problem=version,
            packages=after.model_dump() if after else None,
            rescorings=F("rescorings") + 1,
            finish_by=None,
        )
        evaluating.queue_search(
            list(judged.select_related(*evaluating.WITH_CONTEXT).order_by("pk"))
        )
        confirmations = len(team_ids) * version.confirmations
        rejudging.take_on(experiment, corrected, judged.count() + confirmations, cost)
        versions = f"{experiment.problem.blob_id[:12]} to {version.blob_id[:12]}"
        detail = f"The problem's version went from {versions}."
        if before and after and (changes := after.changes_since(before)):
            detail += f" Its packages changed: {', '.join(changes)}."
        log.record(experiment, LogKind.RESCORED, detail)
        stored()
