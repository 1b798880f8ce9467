"""A leaderboard holds each team's best with its confirmed score, and names the run's best.

It is worked out from the evaluations when it is read, so every run is judged by today's rules.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from teams.analysis.gaps import Yardstick
from teams.analysis.pools import Attempt
from teams.analysis.warning import RunWarning, WarningKind
from teams.models import (
    Evaluation,
    EvaluationProgress,
    Experiment,
    ProblemVersion,
    Submission,
    Team,
)
from teams.models.submissions import SCORERS_ERROR
from verifiers.verdict import Phase, Verdict, within_limit


class TeamBest(NamedTuple):
    team_id: int
    arm_id: int
    status: str
    submission_id: int
    score: float


class Confirmation(NamedTuple):
    """A confirmation is one evaluation in the phase `confirm`."""

    submission_id: int
    round: int
    seed: int
    progress: str
    verdict: str
    score: float | None
    crashed: bool


@dataclass(frozen=True, kw_only=True)
class Entry(Attempt):
    """An entry is a team's best submission."""

    score: float
    team_id: int
    arm_id: int
    submission_id: int
    failed_confirmations: int  # each counts as the floor in `confirmed`
    crashed: bool = False  # it has no confirmed score, as the scorer crashed there on every team
    gap: bool = False

    @property
    def value(self) -> float:
        """The score to quote is the confirmed one, or the search score if there is none."""
        return self.score if self.confirmed is None else self.confirmed


@dataclass(frozen=True)
class Leaderboard:
    problem: ProblemVersion
    entries: Sequence[Entry]  # by search score; of two equal ones, the earlier hand-in is first
    being_scored: Collection[int]  # the ids of the teams for which an evaluation is pending
    provisional: bool  # the run, or its scoring, has not ended
    yardstick: Yardstick

    @cached_property
    def by_team(self) -> dict[int, Entry]:
        return {entry.team_id: entry for entry in self.entries}

    @cached_property
    def winner(self) -> Entry | None:
        """The winner is the best entry by search score, unless its confirmation refutes it."""
        if self.entries and self.entries[0].gap:
            return self.entries[self.yardstick.winner(self.entries)]
        return self.entries[0] if self.entries else None

    @property
    def refuted(self) -> Entry | None:
        """Return the best entry by search score if another has taken its place, and else None."""
        return self.entries[0] if self.winner and self.winner is not self.entries[0] else None

    @property
    def replacement(self) -> str:
        """Say which submission took the place of a refuted one. Return "" if none was refuted."""
        refuted, winner = self.refuted, self.winner
        if not (refuted and winner):
            return ""
        return (
            f"Submission {refuted.submission_id} has the best search score, {refuted.score:.7g}, "
            f"but confirmation refutes it, at {refuted.value:.7g}. Submission "
            f"{winner.submission_id} takes its place, with {winner.score:.7g} in search and "
            f"{winner.value:.7g} confirmed."
        )

    def of_arm(self, arm_id: int) -> Self:
        return replace(self, entries=[entry for entry in self.entries if entry.arm_id == arm_id])

    def entry_of(self, submission: Submission) -> Entry | None:
        """Return an entry for any valid submission, its team's best or not, and else None."""
        best = self.by_team.get(submission.team_id)
        if best and best.submission_id == submission.pk:
            return best
        if best is None or submission.score is None:
            return None
        other = Entry(
            score=submission.score,
            confirmed=submission.confirmed_score,
            confirmations=self.problem.confirmations or 1,
            team_id=best.team_id,
            arm_id=best.arm_id,
            submission_id=submission.pk,
            failed_confirmations=0,
        )
        return replace(other, gap=self.yardstick.has_gap(other))

    @property
    def merit(self) -> float:
        """Return a number that is higher for a better run of the problem."""
        return self.problem.goal.sign * self.winner.value if self.winner else -math.inf

    def warnings(self) -> list[RunWarning]:
        """Warn of what confirmation found and the search scores don't show."""
        found, teams = [], len(self.entries)
        if self.replacement:
            found.append(RunWarning(WarningKind.REFUTED, self.replacement))
        if failed := sum(bool(entry.failed_confirmations) for entry in self.entries):
            found.append(
                RunWarning(
                    WarningKind.FAILED_CONFIRMATION,
                    f"The best solution failed in confirmation for {failed:,} of {teams:,} teams, "
                    "which counts as the floor.",
                )
            )
        missing = sum(entry.confirmed is None and not entry.awaited for entry in self.entries)
        if missing and self.problem.confirmations:
            found.append(not_confirmed(missing, teams))
        return found


def not_confirmed(missing: int, teams: int) -> RunWarning:
    return RunWarning(
        WarningKind.UNCONFIRMED,
        f"The best solution could not be confirmed for {missing:,} of {teams:,} teams, through a "
        "fault of the scorer or of the system. Once that is mended, score the run again.",
    )


def leaderboard(experiment: Experiment) -> Leaderboard:
    return leaderboards([experiment])[experiment]


def leaderboards(experiments: Collection[Experiment]) -> dict[Experiment, Leaderboard]:
    """Return each experiment's leaderboard, in three queries if their problems are loaded."""
    ids = [experiment.pk for experiment in experiments]
    evaluations = Evaluation.objects.filter(submission__team__experiment__in=ids).order_by("pk")
    # These are read first, so that a verdict that comes meanwhile leaves the result provisional.
    pending: dict[int, set[int]] = defaultdict(set)
    waiting = evaluations.filter(progress__in=Evaluation.PENDING)
    for run, team in waiting.values_list("submission__team__experiment", "submission__team"):
        pending[run].add(team)
    bests: dict[int, list[TeamBest]] = defaultdict(list)
    scored = Team.objects.filter(experiment__in=ids, best_submission__isnull=False)
    columns = ("pk", "arm", "status", "best_submission", "best_score")
    for run, *best in scored.values_list("experiment", *columns):
        bests[run].append(TeamBest._make(best))
    confirmations: dict[int, list[Confirmation]] = defaultdict(list)
    rows = evaluations.filter(phase=Phase.CONFIRM).annotate(crashed=SCORERS_ERROR)
    for run, *row in rows.values_list("submission__team__experiment", *Confirmation._fields):
        confirmations[run].append(Confirmation._make(row))
    return {e: assemble(e, bests[e.pk], confirmations[e.pk], pending[e.pk]) for e in experiments}


def confirmations_of(teams: Collection[Team]) -> list[Confirmation]:
    """Return the confirmations of the teams' submissions, oldest first."""
    found = Evaluation.objects.filter(submission__team__in=teams, phase=Phase.CONFIRM)
    rows = found.annotate(crashed=SCORERS_ERROR).order_by("pk").values_list(*Confirmation._fields)
    return [Confirmation._make(row) for row in rows]


def assemble(
    experiment: Experiment,
    bests: Iterable[TeamBest],
    confirmations: Iterable[Confirmation],
    being_scored: Collection[int],
) -> Leaderboard:
    """Build a leaderboard without reading the database. The confirmations must be oldest first."""
    problem, floor = experiment.problem, within_limit(experiment.problem.floor)
    # An error is tried again with the same seed, and the last try counts.
    last = {(c.submission_id, c.seed): c for c in confirmations if c.round == experiment.rescorings}
    # If it confirmed anyone, its crashes follow the solution, even if the starter is one of those.
    scorer_works = any(each.verdict in (Verdict.VALID, Verdict.INVALID) for each in last.values())
    crashed = {each.submission_id for each in last.values() if each.crashed and not scorer_works}
    by_submission = defaultdict(list)
    for each in last.values():
        if each.verdict != Verdict.ERROR or (each.crashed and scorer_works):
            by_submission[each.submission_id].append(each)

    def entry(best: TeamBest) -> Entry:
        own = by_submission[best.submission_id]
        if any(each.progress != EvaluationProgress.DONE for each in own):
            own = []
        scores = [floor if each.score is None else within_limit(each.score) for each in own]
        failed = sum(each.score is None for each in own)
        to_come = best.status in Team.LIVE or best.team_id in being_scored
        spread = statistics.stdev(scores) if len(scores) > 1 and not failed else None
        return Entry(
            score=within_limit(best.score),
            confirmed=statistics.mean(scores) if scores else None,
            confirmations=len(scores) or 1,
            confirmed_sd=spread and within_limit(spread),
            awaited=not scores and to_come and bool(problem.confirmations),
            team_id=best.team_id,
            arm_id=best.arm_id,
            submission_id=best.submission_id,
            failed_confirmations=failed,
            crashed=best.submission_id in crashed and not to_come,
        )

    ranked = sorted(bests, key=lambda best: (-problem.goal.sign * best.score, best.submission_id))
    entries = [entry(best) for best in ranked]
    yardstick = Yardstick.of(entries, floor, problem.goal)
    entries = [replace(each, gap=True) if yardstick.has_gap(each) else each for each in entries]
    provisional = experiment.live or bool(being_scored)
    return Leaderboard(problem, entries, being_scored, provisional, yardstick)
