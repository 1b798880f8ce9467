"""This module compares arms across problems, matching them by name, team size and mix."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from teams.analysis import failures, phrases
from teams.analysis.answer import no_comparison
from teams.analysis.headline import headlined
from teams.analysis.pools import Axis, Comparison, Score
from teams.analysis.rank_tests import LEVEL
from teams.analysis.samples import Allocation, Sample, tied
from teams.analysis.schema import Across, Answer, Certainty, NormalisedArm, NormalisedPoint
from teams.analysis.special import bdtr
from verifiers.verdict import LARGEST_SCORE

SOLOS = 10

Key = tuple[str, int, frozenset[tuple[str, int]]]  # name, team size, members if mixed


@dataclass(frozen=True, eq=False)
class Case:
    """A case is one problem, with what its fixed budget buys of each arm."""

    comparison: Comparison
    samples: Sequence[Sample]
    budget: float | None
    bought: Sequence[Allocation]
    asked: Score | None

    def doubt(self, leader: str | None) -> str:
        """Return why that arm's lead can't be called clear, or "" if there is no such reason."""
        own = (sample for sample in self.samples if sample.pool.name == leader)
        for sample in own if self.comparison.score(self.asked) is Score.SEARCH else ():
            refuted = sample.gaps + sum(attempt.ended_with_gap for attempt in sample.counted)
            if refuted and not self.asked:
                teams = phrases.counted(refuted, "team")
                return f"these are search scores, and {teams} of “{leader}” confirmed clearly worse"
        return self.comparison.doubt

    @cached_property
    def measured(self) -> dict[Key, float]:
        """Return the values that may win or lose. None may, where a failure would win."""
        within = [allocation for allocation in self.bought if not allocation.extrapolated]
        return {} if failures.floor_decides(within) else {_key(p.sample): p.value for p in within}

    @property
    def winner(self) -> Key | None:
        values = self.measured
        ranked = sorted(values, key=lambda key: -values[key])
        alone = len(ranked) > 1 and _beats(values[ranked[0]], values[ranked[1]])
        return ranked[0] if alone else None


@dataclass(frozen=True)
class _Scale:
    name: str
    arms: dict[Key, Sample]
    solos: Sample
    floor: float


def _key(sample: Sample) -> Key:
    return sample.pool.name, sample.pool.team_size, frozenset(sample.pool.members.items())


def _beats(a: float, b: float) -> bool:
    return a > b and not tied(a, b)


def across(cases: Sequence[Case], axis: Axis) -> Across:
    notes: list[str] = []
    alone = Counter(_key(s) for case in cases for s in case.samples if s.solo and s.size)
    ruler = max(sorted(alone), key=alone.__getitem__, default=("solo", 1, frozenset()))
    if len(alone) > 1:
        notes.append(f"There are several arms of solos. “{ruler[0]}” sets the scale.")
    kind, *others = _scores(cases) or {Score.SEARCH}
    if others:
        notes.append("Some problems count confirmed scores, and others search scores.")
    scales = [scale for case in cases if (scale := _scale(case, ruler, notes))]
    unit = min([SOLOS, *(scale.solos.size for scale in scales)])
    if unit < SOLOS:
        notes.append(
            f"Some problem has fewer than {SOLOS} solos, so on every problem a scaled score of 1 "
            f"stands for the best of {unit}."
        )
    usable = []
    for scale in scales:
        if scale.solos.expected[unit - 1] - scale.floor > 1 / LARGEST_SCORE:
            usable.append(scale)
        else:
            notes.append(f"“{scale.name}” is left out, as its solos did no better than the floor.")
    wins = Counter(case.winner for case in cases)
    arms = []
    for key, sample in {key: s for scale in usable for key, s in scale.arms.items()}.items():
        if not all(key in scale.arms for scale in usable):
            named = all(any(own[:2] == key[:2] for own in scale.arms) for scale in usable)
            why = "other members" if named else "no results"
            if (note := f"“{key[0]}” is left out, as it has {why} on some problems.") not in notes:
                notes.append(note)
            continue
        arms.append(
            NormalisedArm(
                name=key[0],
                team_size=key[1],
                colour=sample.pool.colour,
                wins=wins[key],
                curve=_curve(key, usable, unit, axis),
            )
        )
    names = [scale.name for scale in usable]
    return Across(
        problems=names, score=None if others else kind, solos=unit, arms=arms, notes=notes
    )


def _scores(cases: Sequence[Case]) -> set[Score]:
    return {sample.score for case in cases for sample in case.samples}


def _scale(case: Case, ruler: Key, notes: list[str]) -> _Scale | None:
    name, floor = case.comparison.name, case.comparison.floor
    arms = {_key(sample): sample for sample in case.samples if sample.size}
    solos = arms.get(ruler)
    if solos is None:
        notes.append(f"“{name}” is left out, as it has no arm “{ruler[0]}” to measure by.")
        return None
    if floor is None:
        if solos.sign < 0 or any(sample.ranking.values.min() < 0 for sample in arms.values()):
            notes.append(f"“{name}” is left out, as it has no floor to measure from.")
            return None
        notes.append(f"“{name}” has no floor, so it is measured from 0.")
    return _Scale(name, arms, solos, solos.sign * (floor or 0.0))


def _curve(key: Key, scales: Sequence[_Scale], unit: int, axis: Axis) -> list[NormalisedPoint]:
    """Build an arm's curve as far as its smallest pool, so every point covers the same problems."""
    size = min(scale.arms[key].size for scale in scales)
    curves = [
        (scale.arms[key].expected[:size] - scale.floor)
        / (scale.solos.expected[unit - 1] - scale.floor)
        for scale in scales
    ]
    means, medians = np.mean(curves, axis=0).tolist(), np.median(curves, axis=0).tolist()
    costs = [cost for scale in scales if (cost := scale.arms[key].cost(axis))]
    points = []
    for n in range(1, size + 1):
        duels = [won for s in scales if (won := _beats_solos(s, key, n, axis)) is not None]
        points.append(
            NormalisedPoint(
                n=n,
                budget=n * key[1],
                spend=n * sum(costs) / len(costs) if len(costs) == len(scales) else None,
                mean=means[n - 1],
                median=medians[n - 1],
                wins=sum(duels),
                compared=len(duels),
            )
        )
    return points


def _beats_solos(scale: _Scale, key: Key, n: int, axis: Axis) -> bool | None:
    sample = scale.arms[key]
    alone = scale.solos.bought(n * (sample.cost(axis) or 0), axis)
    if sample is scale.solos or not 1 <= alone <= scale.solos.size:
        return None
    return _beats(float(sample.expected[n - 1]), float(scale.solos.expected[alone - 1]))


def overall_answer(cases: Sequence[Case]) -> Answer:
    """Name the arm that wins most problems, with a sign test against solos or the runner-up."""
    measured = [values for case in cases if len(values := case.measured) > 1]
    wins = Counter(winner for case in cases if (winner := case.winner))
    missing = sum(p.n - p.sample.size for case in cases for p in case.bought if p.extrapolated)
    if not wins and missing:
        return Answer(
            sentence="Too few teams ran to compare the arms at this budget.",
            how_sure=f"Measuring it would take {phrases.counted(missing, 'more team')}. "
            "Each problem's own answer is extrapolated.",
            certainty=Certainty.TOO_FEW,
            more_teams=missing,
        )
    if not wins:
        return no_comparison(
            f"No single arm leads on any of the {len(cases):,} problems.",
            "Each problem's own answer says why.",
        )
    keys = dict.fromkeys(key for values in measured for key in values)
    leader, *others = sorted(keys, key=lambda key: -wins[key])
    rival = next((key for key in others if key[1] == 1 and leader[1] > 1), others[0])
    duels = [(v[leader], v[rival]) for v in measured if leader in v and rival in v]
    won, lost = sum(_beats(a, b) for a, b in duels), sum(_beats(b, a) for a, b in duels)
    pairs = math.perm(len(keys), 2)
    p_value = min(1.0, pairs * float(bdtr(lost, won + lost, 0.5)))
    needed = math.ceil(math.log2(pairs / LEVEL))
    if p_value <= LEVEL:
        certainty = Certainty.CLEAR
        how_sure = f"That many wins are unlikely to be chance ({phrases.p_text(p_value)})."
    elif len(duels) < needed:
        certainty = Certainty.TOO_FEW
        how_sure = (
            "So few problems can't tell which is better in general: that takes at least "
            f"{needed}. Each problem's own answer says how sure it is."
        )
    else:
        certainty = Certainty.UNCLEAR
        how_sure = f"The data can't tell this from chance ({phrases.p_text(p_value)})."
    kind, *mixed = _scores(cases)
    labelled = not mixed and any(case.comparison.has_two_scores for case in cases)
    score = f"{kind} score" if labelled else "score"
    ahead = wins[leader] > wins[others[0]]
    opening = "" if ahead and won > lost else "No one arm is ahead of the rest. "
    found = Answer(
        sentence=f"{opening}“{leader[0]}” has the best expected {score} on {wins[leader]:,} of "
        f"{len(cases):,} problems. Against “{rival[0]}” it wins {won:,} and loses {lost:,}.",
        how_sure=how_sure,
        certainty=certainty,
        leader=leader[0] if ahead else None,
        rival=None if opening else rival[0],
        p_value=p_value,
    )
    way, *other_ways = {case.comparison.direction.in_words for case in cases}
    return headlined(
        found,
        direction="each problem is judged in its own direction" if other_ways else way,
        failures=_failures(cases),
        doubt=_doubt(cases, leader),
    )


def _failures(cases: Sequence[Case]) -> str:
    failed, teams = Counter[str](), Counter[str]()
    for sample in (sample for case in cases for sample in case.samples):
        failed[sample.pool.name] += sample.at_floor
        teams[sample.pool.name] += sample.size
    tallies = [failures.Tally(name, failed[name], teams[name]) for name in teams]
    return failures.told(tallies, "the problem's floor")


def _doubt(cases: Sequence[Case], leader: Key) -> str:
    own = (sample for case in cases for sample in case.samples if _key(sample) == leader)
    if missing := sum(bool(sample.pool.attempts) and not sample.size for sample in own):
        return f"“{leader[0]}” has no confirmed score on {phrases.counted(missing, 'problem')}"
    return next(filter(None, (case.doubt(leader[0]) for case in cases)), "")
