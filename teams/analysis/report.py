"""This module builds a report from pools. The same pools always give the same report."""

from collections.abc import Sequence

from teams.analysis import equal_spend
from teams.analysis.across import Case, across, overall_answer
from teams.analysis.answer import NO_RESULT, answer
from teams.analysis.arms import describe
from teams.analysis.mixing import duels
from teams.analysis.pools import Axis, Comparison, Score
from teams.analysis.repeats import repeats_of
from teams.analysis.samples import allocations, check_budget, check_score, common_budget, samples_of
from teams.analysis.schema import Problem, Report
from teams.analysis.score_warnings import score_warnings

APART = (
    "Teams under a schedule are cut short and chosen, so they are in none of the figures for "
    "independent teams. Their arms are compared by whole repeats, at equal spend."
)


def build(
    comparisons: Sequence[Comparison],
    *,
    axis: Axis = Axis.AGENTS,
    budget: float | None = None,
    score: Score | None = None,
    provisional: bool = False,
    notes: Sequence[str] = (),
) -> Report:
    """Build a report. With no budget, each problem takes the largest that all its pools reach.

    It raises InputError for a budget or score out of range, or for an axis or a kind of score that
    no arm has.
    """
    check_score(score, comparisons)
    sampled = [samples_of(comparison, score) for comparison in comparisons]
    everything = [sample for samples in sampled for sample in samples]
    check_budget(budget, axis, everything)
    cases = []
    for comparison, samples in zip(comparisons, sampled, strict=True):
        fixed = budget or common_budget(samples, axis)
        bought = allocations(samples, fixed or 0, axis)
        cases.append(Case(comparison, samples, fixed, bought, score))
    problems = [_problem(case, axis, budget) for case in cases]
    budgets = {case.budget for case in cases}
    if len(cases) > 1 and all(map(_rests_on_schedules, cases)):
        overall = equal_spend.overall_answer([problem.answer for problem in problems])
    elif len(cases) > 1:
        overall = overall_answer(cases)
    else:
        overall = problems[0].answer if problems else NO_RESULT
    scheduled = [arm for problem in problems for arm in problem.schedules]
    known = {axis for axis in Axis if any(sample.cost(axis) for sample in everything)}
    known |= {axis for axis in Axis if any(arm.mean_spend.get(axis) for arm in scheduled)}
    return Report(
        answer=overall,
        provisional=provisional,
        axis=axis,
        axes=[a for a in Axis if a is Axis.AGENTS or a in known],
        budget=budgets.pop() if len(budgets) == 1 else None,
        notes=[*notes, *[APART] * bool(scheduled and everything)],
        problems=problems,
        across=across(cases, axis) if len(cases) > 1 and everything else None,
    )


def _rests_on_schedules(case: Case) -> bool:
    """Tell whether its only comparison, if it has any, is one with a schedule."""
    independent = sum(bool(sample.size) for sample in case.samples)
    whole = any(pool.repeats for pool in case.comparison.scheduled)
    return independent <= 1 if whole else bool(case.comparison.scheduled) and not independent


def _problem(case: Case, axis: Axis, asked: float | None) -> Problem:
    comparison, samples, budget = case.comparison, case.samples, case.budget
    found = answer(samples, case.bought, budget, axis, comparison.direction, case.doubt)
    repeats = repeats_of(comparison, samples, case.asked)
    schedules = [equal_spend.describe(own, repeats, samples, axis) for own in repeats]
    if _rests_on_schedules(case):
        found = equal_spend.leading_answer(schedules, comparison.direction.sign)
    return Problem(
        name=comparison.name,
        direction=comparison.direction,
        floor=comparison.floor,
        score=comparison.score(case.asked),
        budget=budget,
        answer=found,
        warnings=[
            *(w for own in repeats for w in equal_spend.warnings(own)),
            *comparison.warnings,
            *score_warnings(samples, budget, axis),
        ],
        arms=[describe(sample, case, found, axis) for sample in samples],
        by_size=[allocation.split() for allocation in case.bought],
        mixing=duels(case, asked if axis is Axis.DOLLARS else None),
        schedules=schedules,
    )
