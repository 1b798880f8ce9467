"""The planner advises which team size to buy with a budget, judging by a pilot."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from inputs.faults import all_of
from teams.analysis import failures, normal, phrases, reach
from teams.analysis.best_of import Floats, all_among_lowest
from teams.analysis.pools import Axis, Comparison, Score
from teams.analysis.rank_tests import SEED, draws_for
from teams.analysis.samples import Allocation, allocations, check_budget, samples_of
from teams.analysis.schema import Advice, Option
from teams.analysis.score_warnings import score_warnings
from teams.analysis.warning import RunWarning, WarningKind
from verifiers.config import Direction

_CLOSE_CALL = 0.8
_FLOOR_REPLACED = RunWarning(
    WarningKind.FLOOR,
    "The floor beats some valid scores. So that failing does not win, failures count here as the "
    "worst valid score.",
)


def advise(
    comparison: Comparison, budget: float, axis: Axis = Axis.AGENTS, score: Score | None = None
) -> Advice:
    """Recommend the pilot's arm with the best expected result, or raise InputError."""
    samples = samples_of(comparison, score)
    check_budget(budget, axis, samples)
    judged = failures.unrewarded(samples)
    bought = [_within_reach(each, axis) for each in allocations(judged, budget, axis)]
    options = [
        Option(**allocation.split().model_dump(), chance_best=chance)
        for allocation, chance in zip(bought, _chances(bought), strict=True)
    ]
    recommended = None
    if not bought:
        sentence = (
            f"The pilot has no team size that can be judged at {phrases.amount(budget, axis)}."
        )
    elif all(p.sample.failures == p.sample.size for p in bought):
        sentence = "No team that this budget buys handed in a valid solution in the pilot."
    else:
        best = max(bought, key=lambda allocation: allocation.value)
        recommended = options[bought.index(best)]
        amount = phrases.amount(budget, axis)
        sentence = _recommend(best, recommended, bought, amount, comparison.direction)
        sentence = " ".join([sentence, *_held_back([best], budget, axis)])
    return Advice(
        problem=comparison.name,
        direction=comparison.direction,
        score=comparison.score(score),
        axis=axis,
        budget=budget,
        options=options,
        recommended=recommended,
        sentence=sentence,
        warnings=[
            *[_FLOOR_REPLACED] * (judged != samples),
            *_unused(comparison),
            *_unequal(bought, budget, axis),
            *comparison.warnings,
            *score_warnings(samples, budget, axis),
        ],
    )


def _within_reach(allocation: Allocation, axis: Axis) -> Allocation:
    sample = allocation.sample
    most = reach.most_teams(sample.size, sample.pool.team_size)
    if allocation.n <= most:
        return allocation
    return allocations([sample], (most + 0.5) * sample.spend[axis], axis)[0]


def _held_back(bought: Sequence[Allocation], budget: float, axis: Axis) -> list[str]:
    """Give the reason for each of these that has fewer teams than the budget buys."""
    return [
        reach.why_fewer(affordable, each.sample.size, each.sample.pool.team_size)
        for each in bought
        if (affordable := each.sample.bought(budget, axis)) > each.n
    ]


def _unequal(bought: Sequence[Allocation], budget: float, axis: Axis) -> Iterator[RunWarning]:
    if len(bought) > 1 and _held_back(bought, budget, axis):
        spends = (
            f"{phrases.amount(each.spend, axis)} on “{each.sample.pool.name}”" for each in bought
        )
        yield RunWarning(
            WarningKind.BUDGET,
            f"No choice has more than {reach.TIMES_THE_PILOT} times its teams in the pilot, or "
            f"more than {reach.MAX_AGENTS:,} agents. So they spend {all_of(list(spends))}.",
        )


def _unused(comparison: Comparison) -> Iterator[RunWarning]:
    for pool in comparison.scheduled:
        yield RunWarning(
            WarningKind.SCHEDULED,
            f"“{pool.name}” is left out, as its schedule cut teams short and chose among them. "
            "The report compares it with the other arms.",
        )


def _recommend(
    best: Allocation,
    option: Option,
    bought: Sequence[Allocation],
    budget: str,
    direction: Direction,
) -> str:
    score = phrases.scores_apart(*(p.sample.shown(p.value) for p in bought))[bought.index(best)]
    expected = f"{best.sample.score} score" if best.sample.labelled else "best"
    run = phrases.bought(best, bought)
    parts = [
        f"With {budget}, run {run}, for an expected {expected} of {score}; {direction.in_words}."
    ]
    if len(bought) == 1:
        parts.append("It is the only choice that the pilot can judge.")
    else:
        percent = min(round(100 * option.chance_best), 99)
        close = ", so a larger pilot could change it" if option.chance_best < _CLOSE_CALL else ""
        parts.append(f"Its chance of being the best choice is about {percent}%{close}.")
    if best.extrapolated:
        pilot = phrases.teams_of(best.sample.size, option.team_size)
        parts.append(
            f"This is extrapolated from {pilot} by the normal model."
            if best.sample.trusts_normal
            else f"This is the best of {pilot}, whom the normal model can't extrapolate."
        )
    return " ".join(parts)


def _chances(bought: Sequence[Allocation]) -> list[float]:
    """Return each allocation's chance of being best, by simulating the errors of the estimates."""
    if not bought:
        return []
    random = np.random.default_rng(SEED)
    draws = draws_for(sum(p.sample.size for p in bought))
    # An arm that shows no spread borrows one, or a single lucky team would look certain.
    means = [p.sample.mean for p in bought]
    borrowed = max(p.sample.sd or 0 for p in bought) or max(means) - min(means)
    plausible = np.array(
        [
            p.value + (p.sample.sd or borrowed / p.sample.size) * _errors(p, draws, random)
            for p in bought
        ]
    )
    first = plausible == plausible.max(axis=0)
    return [float(share) for share in (first / first.sum(axis=0)).mean(axis=1)]


def _errors(allocation: Allocation, draws: int, random: np.random.Generator) -> Floats:
    """Simulate the truth less its estimate, in sample deviations, on normal pilots of this size."""
    size = allocation.sample.size
    modelled = allocation.extrapolated and allocation.sample.trusts_normal
    n = allocation.n if modelled else min(allocation.n, size)
    if size == 1:
        return random.standard_normal(draws)
    maximum, correlation = normal.expected_maximum(n), allocation.sample.ranking.correlation
    errors = []
    for batch in np.array_split(np.arange(draws), 1 + draws * size // 1_000_000):
        search = np.sort(random.standard_normal((len(batch), size)))
        values = correlation * search
        if abs(correlation) < 1:
            values += math.sqrt(1 - correlation**2) * random.standard_normal(search.shape)
        if modelled:
            centred = search - search.mean(axis=1, keepdims=True)
            slope = (centred * values).sum(axis=1) / (size - 1) / search.std(axis=1, ddof=1)
            estimates = values.mean(axis=1) + slope * maximum
        else:
            estimates = values @ np.diff(all_among_lowest(size, n))
        errors.append((correlation * maximum - estimates) / values.std(axis=1, ddof=1))
    return np.concatenate(errors)
