"""This module finds the gains that went far beyond all others in a run. It judges none of them.

Every score that was an agent's best is a rung of one ladder. A leap crosses a gap in that ladder,
so copies of a trick, which land above the gap, can't hide it.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from teams.analysis.phrases import scores_apart
from teams.analysis.schema import Record
from teams.analysis.warning import RunWarning, WarningKind
from verifiers.config import Direction
from verifiers.verdict import within_limit

LEAST_RUNGS = 8  # below a gap; with fewer, the run's usual gains can't be told
FIRST_GAINS = 3  # of each agent, which are large in any run
TIMES = 3  # as wide as the better half of the rungs below it
MOST_NAMED = 3


class Scored(NamedTuple):
    id: int
    team: int
    agent: int
    digest: str
    score: float
    forked_from: int | None = None  # the first of its team's ancestors

    @property
    def family(self) -> int:
        """Name its team. Forks count as part of the team they come from, whose gains they have."""
        return self.forked_from or self.team


class Leap(Record):
    """A leap is a team's first hand-in beyond a gap."""

    submission: int
    team: int
    score: float
    next_best: float  # the best score below the gap

    @property
    def in_words(self) -> str:
        score, next_best = scores_apart(self.score, self.next_best)
        return f"leapt to {score}, far beyond the run's other gains, which end at {next_best}"


class _Rung(NamedTuple):
    height: float  # a score, with a sign that makes higher better
    team: int
    agent: int


def find(valid: Iterable[Scored], goal: Direction, floor: float) -> list[Leap]:
    """Return a run's leaps, oldest first. `valid` is its valid submissions, in that order too."""
    records = list(_records(valid, goal, floor))
    # Scoring the same files again gives no new rung, however noisy the scorer is.
    firsts = {each.digest: each for each in reversed(records)}.values()
    distinct = {each.score: each for each in firsts}.values()
    ladder = sorted(_Rung(goal.sign * each.score, each.family, each.agent) for each in distinct)
    leaps: dict[int, Leap] = {}
    for below, above in _gaps(ladder):
        beyond = (
            each for each in reversed(records) if goal.sign * each.score > (below + above) / 2
        )
        for each in {each.family: each for each in beyond}.values():
            leap = Leap(
                submission=each.id, team=each.team, score=each.score, next_best=goal.sign * below
            )
            leaps.setdefault(each.id, leap)
    return [leaps[pk] for pk in sorted(leaps)]


def _records(valid: Iterable[Scored], goal: Direction, floor: float) -> Iterator[Scored]:
    bests: dict[int, float] = {}
    for each in valid:
        if goal.better(each.score, bests.get(each.agent, floor)):
            bests[each.agent] = each.score
            yield each._replace(score=within_limit(each.score))


def _gaps(ladder: Sequence[_Rung]) -> Iterator[tuple[float, float]]:
    """Yield the two ends of each gap that is a leap, from the lowest up."""
    heights = [rung.height for rung in ladder]
    tops = {rung.team: place for place, rung in enumerate(ladder)}
    teams: set[int] = set()  # that have a rung below the gap
    first_gains = FIRST_GAINS * len({rung.agent for rung in ladder})
    for place in range(1, len(ladder)):
        teams.add(ladder[place - 1].team)
        below, above = heights[place - 1], heights[place]
        # The second term is for a polished optimum, whose last gains are too tiny to go by.
        usual = max(TIMES * (below - heights[place // 2]), (below - heights[0]) / len(teams))
        if place < LEAST_RUNGS or above - below <= usual:
            continue
        # A gap that most teams cross is likely the first real work after a slow start. Then there
        # are few gains below it, or the teams spread out as widely on its far side.
        across = sum(top >= place for top in tops.values())
        spread = heights[(place + len(ladder) - 1) // 2] - above
        ordinary = place <= first_gains or (across > 1 and spread >= above - below)
        if 2 * across <= len(tops) or not ordinary:
            yield below, above


def leap_warnings(leaps: Sequence[Leap]) -> list[RunWarning]:
    """Return one warning for all of a run's leaps, or none if it has none."""
    named = [f"Submission {leap.submission} {leap.in_words}." for leap in leaps[:MOST_NAMED]]
    if more := len(leaps) - len(named):
        named.append(f"So did {more:,} more.")
    look = "A breakthrough and a hole in the scorer both look like that, so read the solution."
    return [RunWarning(WarningKind.LEAP, " ".join([*named, look]))] if leaps else []
