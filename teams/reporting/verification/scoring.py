"""This module scores each winner again with its stored seeds, and says what it found."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sandbox.files import Files
from sandbox.protocol import ProgressCallback
from teams.reporting.export_reader import Export
from teams.reporting.verification.agreement import Comparison, compare, in_digits
from teams.reporting.verification.record import UNSTARTED, EvaluationRow, Record, as_stored
from teams.reporting.verification.winners import Winner, confirmed_mean, winners
from verifiers.judge import Judge
from verifiers.problem import Problem
from verifiers.verdict import Judgement, Phase, Verdict

MAX_ATTEMPTS = 3  # as in a run, an error is tried again


@dataclass
class TeamCheck:
    """This is what was found for one team. It agrees with the export unless it has faults."""

    team: int
    arm: str
    number: int
    submission: int | None
    stored_score: float | None
    stored_confirmed_score: float | None
    fresh_score: float | None = None
    fresh_confirmed_score: float | None = None
    started: bool = True
    noisy: bool = False
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class ScorerFailed(Exception):
    """Every attempt ended in an error. The message is the last one's feedback."""


@dataclass(frozen=True)
class Rescoring:
    export: Export
    record: Record
    judge: Judge
    problem: Problem
    progress: ProgressCallback

    def teams(self) -> Iterator[TeamCheck]:
        """Yield a check for each team. It raises InputError if the export can't be read."""
        for count, winner in enumerate(winners(self.record), 1):
            team, arm = winner.team, self.record.arms.get(winner.team.arm_id)
            check = TeamCheck(
                team.id,
                arm.name if arm else "",
                team.number,
                team.best_submission_id,
                team.best_score,
                winner.confirmed_score,
                started=team.status not in UNSTARTED,
                faults=list(winner.faults),
            )
            if winner.submission:
                total = len(self.record.teams)
                self.progress(f"Scoring the best of team {team.id} ({count:,} of {total:,})")
                self._score_again(winner, self._solution(winner.submission.digest, check), check)
            yield check

    def floor_faults(self) -> Iterator[str]:
        """Check the stored floor too, as it is the score of each team that has nothing valid."""
        stored, floor = self.record.problem.floor, self.problem.config.floor
        if floor != "starter":
            found = compare(stored, lambda: floor)
        else:
            self.progress("Scoring the starter, which gives the floor")
            try:
                found = self._compare(stored, self.problem.starter_solution(), Phase.SEARCH, 0)
            except ScorerFailed as failed:
                yield f"The starter, which gives the floor, could not be scored. {failed}"
                return
        if not found.agrees:
            yield f"The floor is stored as {in_digits(stored)}, but is {in_digits(found.fresh)}."

    def _solution(self, digest: str, check: TeamCheck) -> Files:
        files = self.export.folder(f"solutions/{digest}")
        if (intact := as_stored(files, digest)) is not None:
            return intact
        check.faults.append("Its files are not those that were handed in: their digest differs.")
        return files

    def _score_again(self, winner: Winner, files: Files, check: TeamCheck) -> None:
        scored = [each for each in winner.confirmations if each.verdict != Verdict.ERROR]
        if errors := len(winner.confirmations) - len(scored):
            total = len(winner.confirmations)
            check.notes.append(f"{errors} of its {total} confirmations had ended in an error.")
        elif self.record.problem.confirmations and not scored:
            check.notes.append("It had not been confirmed.")
        try:
            if winner.search:
                check.fresh_score = self._fresh(winner.search, files, check)
            fresh = [self._fresh(each, files, check) for each in scored]
            check.fresh_confirmed_score = confirmed_mean(fresh, self.record.problem.floor)
        except ScorerFailed as failed:
            check.faults.append(f"It could not be scored. {failed}")

    def _fresh(self, stored: EvaluationRow, files: Files, check: TeamCheck) -> float | None:
        found = self._compare(stored.score, files, stored.phase, stored.seed)
        check.noisy |= found.noisy
        if found.noisy or not found.agrees:
            what = "Search" if stored.phase is Phase.SEARCH else "Confirmation"
            sentence = f"{what} with the seed {stored.seed}: {_in_words(found)}"
            (check.notes if found.agrees else check.faults).append(sentence)
        return found.fresh

    def _compare(self, stored: float | None, files: Files, phase: Phase, seed: int) -> Comparison:
        def score() -> float | None:
            judgement = self._judged(files, phase, seed)
            if judgement.verdict is Verdict.ERROR:
                raise ScorerFailed(judgement.feedback)
            return judgement.score

        return compare(stored, score)

    def _judged(self, files: Files, phase: Phase, seed: int) -> Judgement:
        for _ in range(MAX_ATTEMPTS):
            judgement = self.judge.judge(self.problem, files, phase=phase, seed=seed)
            if judgement.verdict is not Verdict.ERROR:
                break
        return judgement


def _in_words(found: Comparison) -> str:
    stored, fresh = ("invalid" if s is None else in_digits(s) for s in (found.stored, found.fresh))
    if not found.noisy:
        return f"stored {stored}, but {fresh} in each of {found.scorings} scorings."
    if found.fresh is None:
        return f"stored {stored}, as were some of {found.scorings} scorings. The scorer is noisy."
    side = "within" if found.agrees else "outside"
    low, high = found.spread
    return (
        f"stored {stored}, which is {side} the scorer's noise: {low:.6g} to {high:.6g}, from "
        f"{found.scorings} scorings."
    )
