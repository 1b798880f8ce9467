"""This module sets each mixed arm against teams of the same size with only one of its drivers."""

from teams.analysis.across import Case
from teams.analysis.answer import answer, no_comparison
from teams.analysis.pools import Axis
from teams.analysis.samples import Sample, allocations, common_budget
from teams.analysis.schema import Duel


def duels(case: Case, dollars: float | None) -> list[Duel]:
    """Compare each such pair team for team, and then at equal cost.

    Without `dollars`, that cost is the largest that both arms reach.
    """
    ran = [sample for sample in case.samples if sample.size]
    pairs = [
        (mixed, plain)
        for mixed in ran
        for plain in ran
        if plain.pool.driver in mixed.pool.members and plain.pool.team_size == mixed.pool.team_size
    ]
    return [
        duel
        for pair in pairs
        for duel in (
            _duel(case, pair, Axis.AGENTS, pair[0].pool.team_size),
            _duel(case, pair, Axis.DOLLARS, dollars or common_budget(pair, Axis.DOLLARS)),
        )
    ]


def _duel(case: Case, pair: tuple[Sample, Sample], axis: Axis, budget: float | None) -> Duel:
    mixed, plain = pair
    if unknown := [f"“{sample.pool.name}”" for sample in pair if not sample.cost(axis)]:
        budget, bought = None, []
        found = no_comparison(
            f"“{mixed.pool.name}” and “{plain.pool.name}” can't be compared at equal cost.",
            f"There is no known cost above 0 for {' or '.join(unknown)}.",
        )
    else:
        bought = allocations(pair, budget or 0, axis)
        found = answer(pair, bought, budget, axis, case.comparison.direction, case.doubt)
    splits = {allocation.sample: allocation.split() for allocation in bought}
    return Duel(
        arm=mixed.pool.name,
        colour=mixed.pool.colour,
        rival=plain.pool.name,
        axis=axis,
        budget=budget,
        mixed=splits.get(mixed),
        plain=splits.get(plain),
        answer=found,
    )
