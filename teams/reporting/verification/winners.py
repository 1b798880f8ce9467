"""This module finds each team's best with its evaluations, and notes where the tables disagree.

A score is stored with its evaluation, its submission and its team. Only the first is scored again,
so the others are held against it here.
"""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from teams.reporting.verification.agreement import in_digits, same
from teams.reporting.verification.record import EvaluationRow, Record, SubmissionRow, TeamRow
from verifiers.verdict import Phase, Verdict


@dataclass(frozen=True)
class Winner:
    team: TeamRow
    submission: SubmissionRow | None = None
    search: EvaluationRow | None = None  # the one that counted
    confirmations: Sequence[EvaluationRow] = ()  # the last attempt with each seed
    confirmed_score: float | None = None
    faults: Sequence[str] = ()


def winners(record: Record) -> Iterator[Winner]:
    """Yield a winner for each team. It has no submission if the team has no valid one."""
    handed_in: dict[int, list[SubmissionRow]] = defaultdict(list)
    for submission in record.submissions.values():
        handed_in[submission.team_id].append(submission)
    by_digest: dict[str, list[EvaluationRow]] = defaultdict(list)
    for _, evaluation in sorted(record.evaluations.items()):
        scored = record.submissions.get(evaluation.submission_id)
        if scored and evaluation.round == record.experiment.rescorings:
            by_digest[scored.digest].append(evaluation)
    for team in record.teams.values():
        best = next((s for s in handed_in[team.id] if s.id == team.best_submission_id), None)
        faults = list(_ranking_faults(record, team, best, handed_in[team.id]))
        if best:
            yield _winner(record, team, best, by_digest[best.digest], faults)
        else:
            yield Winner(team, faults=faults)


def confirmed_mean(scores: Iterable[float | None], floor: float) -> float | None:
    """An invalid confirmation, which has no score, counts as the floor."""
    counted = [floor if score is None else score for score in scores]
    return statistics.mean(counted) if counted else None


def _winner(
    record: Record,
    team: TeamRow,
    best: SubmissionRow,
    of_same_files: Sequence[EvaluationRow],
    faults: list[str],
) -> Winner:
    own = [each for each in of_same_files if each.submission_id == best.id]
    search = next((each for each in reversed(own) if each.phase is Phase.SEARCH), None)
    if search is None or search.verdict != Verdict.VALID:
        search = None
        faults.append("No evaluation gave its search score.")
    elif not same(search.score, best.score):
        faults.append(_mismatch("submission's score", best.score, "its evaluation", search.score))
    elif search.reused:  # copied from an evaluation of the same files, which had its own seed
        scored = (each for each in of_same_files if each.phase is Phase.SEARCH and not each.reused)
        search = next((each for each in scored if each.score == search.score), search)

    confirmations = list({e.seed: e for e in own if e.phase is Phase.CONFIRM}.values())
    finished = bool(confirmations) and all(each.verdict for each in confirmations)
    if record.provisional and not finished:  # they may have ended while the export was written
        return Winner(team, best, search, faults=faults)
    scores = (each.score for each in confirmations if each.verdict != Verdict.ERROR)
    mean = confirmed_mean(scores, record.problem.floor) if finished else None
    if not same(mean, best.confirmed_score):
        faults.append(_mismatch("confirmed score", best.confirmed_score, "its evaluations", mean))
    if len(confirmations) not in (0, wanted := record.problem.confirmations):
        faults.append(f"It has {len(confirmations)} confirmations, where the run made {wanted}.")
    return Winner(
        team, best, search, confirmations if finished else (), best.confirmed_score, faults
    )


def _ranking_faults(
    record: Record, team: TeamRow, best: SubmissionRow | None, handed_in: Sequence[SubmissionRow]
) -> Iterator[str]:
    score = best.score if best else None
    if best is None and team.best_submission_id is not None:
        yield f"Its best, submission {team.best_submission_id}, is not among its submissions."
    elif not same(team.best_score, score):
        yield _mismatch("team's score", team.best_score, "its submission", score)
    run = record.experiment
    if best and best.id == run.best_submission_id and not same(run.best_score, score):
        yield _mismatch("experiment's best score", run.best_score, "its submission", score)
    if record.provisional:  # a better one may have come while the export was written
        return
    for other in handed_in:
        if other.score is not None and record.problem.direction.better(other.score, score):
            yield f"Its submission {other.id} has a better score than the one named as its best."
            return


def _mismatch(what: str, stated: float | None, source: str, found: float | None) -> str:
    return f"The {what} is stored as {in_digits(stated)}, but as {in_digits(found)} by {source}."
