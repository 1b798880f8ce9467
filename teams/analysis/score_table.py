"""The table for a paper has a row for each problem, and columns for each arm.

Rows are in blocks, one for each benchmark. Only a block with a common scale has an aggregate. That
covers the problems on which each of its arms has a result, so that the arms' figures compare.
"""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from inputs.faults import some_of
from teams.analysis.benchmarks import Convention, convention
from teams.analysis.phrases import counted
from teams.analysis.pools import Comparison, Score
from teams.analysis.samples import Sample, samples_of, tied
from teams.analysis.schema import Record
from verifiers.config import Direction
from verifiers.listing import natural_order

OTHERS = "Other problems"
MOST_NAMED = 5


@dataclass(frozen=True)
class Entry:
    """An entry is one problem's comparison, with what the table must know besides."""

    comparison: Comparison
    slug: str  # which the versions of a problem share
    columns: Sequence[str]  # the table's arm for each of the comparison's pools
    left_out: Mapping[str, int]  # teams that are no attempts, by the table's arm
    benchmark: str = ""
    imported_from: str = ""
    provisional: bool = False
    experiments: Sequence[int] = ()


class Cell(Record):
    teams: int  # that count; this is k
    failed: int  # of those, with no valid result; they count as the floor
    left_out: int  # teams that were lost, cut short, not started or not yet scored
    mean: float | None  # None with no teams
    sd: float | None  # None with fewer than two
    best: float | None


class Row(Record):
    problem: str
    direction: Direction
    score: Score
    provisional: bool
    in_aggregate: bool
    experiments: list[int]
    cells: list[Cell | None]  # one for each arm; None if it was not run on this problem


class Total(Record):
    mean: float  # Avg@k: the mean of the cells' means
    standard_error: float | None  # of that, from the spread between teams on these same problems
    best: float  # Best@k: the mean of the cells' bests
    fewest_teams: int  # on any one problem
    most_teams: int


class Aggregate(Record):
    label: str
    problems: int
    subset_of: int | None  # the benchmark's size, where it is known to have more problems
    score: Score | None  # None if it differs between the problems
    provisional: bool
    totals: list[Total | None]  # one for each arm; None if it was run on none of the problems


class Block(Record):
    name: str
    best_name: str  # "Best" or "Score", as the benchmark has it
    decimals: int | None  # None if there is no common scale
    rows: list[Row]
    aggregate: Aggregate | None
    leads: list[int]  # for each arm, on how many of `compared` problems it alone has the best mean
    compared: int


class ScoreTable(Record):
    arms: list[str]
    blocks: list[Block]
    provisional: bool
    notes: list[str]


def build(
    entries: Sequence[Entry], arms: Sequence[str], score: Score | None, notes: Sequence[str] = ()
) -> ScoreTable:
    """Build the table. `notes` follow its own. It raises InputError for unusable numbers."""
    by_source = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: natural_order(entry.comparison.name)):
        known = convention(entry.benchmark, entry.imported_from)
        name = entry.benchmark or (entry.imported_from if known else OTHERS)
        by_source[name].append(entry)
    blocks: list[Block] = []
    told: list[str] = []
    for name in sorted(by_source, key=lambda name: (name == OTHERS, name.casefold())):
        blocks.append(_block(name, by_source[name], arms, score, told))
    rows = [row for block in blocks for row in block.rows]
    return ScoreTable(
        arms=list(arms),
        blocks=blocks,
        provisional=any(row.provisional for row in rows),
        notes=[*_reading(rows), *told, *notes],
    )


def _block(
    name: str, entries: Sequence[Entry], arms: Sequence[str], score: Score | None, notes: list[str]
) -> Block:
    samples = [
        dict(zip(entry.columns, samples_of(entry.comparison, score), strict=True))
        for entry in entries
    ]
    scale = _scale(name, entries, [s for each in samples for s in each.values()], notes)
    ran = [arm for arm in arms if any(arm in each for each in samples)]
    versions = Counter(entry.slug for entry in entries)
    rows, lacking = [], []
    for entry, own in zip(entries, samples, strict=True):
        whole = all(arm in own and own[arm].size for arm in ran)
        lacking += [] if whole else [entry.comparison.name]
        cells = [
            _cell(own[arm], entry.left_out.get(arm, 0), scale) if arm in own else None
            for arm in arms
        ]
        rows.append(
            Row(
                problem=entry.comparison.name,
                direction=entry.comparison.direction,
                score=entry.comparison.score(score),
                provisional=entry.provisional,
                in_aggregate=whole and versions[entry.slug] == 1,
                experiments=list(entry.experiments),
                cells=cells,
            )
        )
    if lacking:
        notes.append(
            f"{name}: the summary leaves out {counted(len(lacking), 'problem')} on which an arm "
            f"has no result ({some_of(lacking, MOST_NAMED)})."
        )
    if twice := [slug for slug, count in versions.items() if count > 1]:
        notes.append(
            f"{name}: the summary leaves out {some_of(twice, MOST_NAMED)}, which ran in several "
            "versions and would count more than once. Pool unlike runs to merge them."
        )
    summed = [row for row in rows if row.in_aggregate]
    leaders = Counter(map(_leader, summed))
    return Block(
        name=name,
        best_name=scale.best if scale else "Best",
        decimals=scale.decimals if scale else None,
        rows=rows,
        aggregate=_aggregate(summed, scale) if scale and summed else None,
        leads=[leaders[index] for index in range(len(arms))],
        compared=len(summed) if len(ran) > 1 else 0,
    )


def _scale(
    name: str, entries: Sequence[Entry], samples: Sequence[Sample], notes: list[str]
) -> Convention | None:
    """Return the convention that all these problems keep to, if there is one."""
    scale, *others = {convention(entry.benchmark, entry.imported_from) for entry in entries}
    if scale and not others and all(sample.sign > 0 for sample in samples):
        beyond = sum(not 0 <= v <= scale.top for sample in samples for v in sample.ranking.values)
        if scale.clips or not beyond:
            if beyond:
                notes.append(
                    f"{name} counts scores from 0 to {scale.top:g}, so those beyond that are "
                    f"clipped: {beyond:,}."
                )
            notes += filter(None, [scale.caveat])
            return scale
    notes.append(f"{name}: no mean is given, as the scores have no known common scale.")
    return None


def _cell(sample: Sample, left_out: int, scale: Convention | None) -> Cell:
    values = [sample.shown(value) for value in sample.ranking.values.tolist()]
    if scale:
        values = [min(max(value, 0.0), scale.top) for value in values]
    return Cell(
        teams=sample.size,
        failed=sample.at_floor,
        left_out=left_out + len(sample.pool.attempts) - sample.size,
        mean=statistics.mean(values) if values else None,
        sd=statistics.stdev(values) if len(values) > 1 else None,
        best=(max if sample.sign > 0 else min)(values, default=None),
    )


def _leader(row: Row) -> int | None:
    """Return the place of the arm that alone has the best mean."""
    means = [(c.mean, place) for place, c in enumerate(row.cells) if c and c.mean is not None]
    means.sort(reverse=row.direction is Direction.MAXIMIZE)
    return means[0][1] if len(means) > 1 and not tied(means[0][0], means[1][0]) else None


def _aggregate(rows: Sequence[Row], scale: Convention) -> Aggregate:
    size = scale.problems if scale.problems and len(rows) < scale.problems else None
    label = f"Mean of {counted(len(rows), 'problem')}"
    score, *others = {row.score for row in rows}
    return Aggregate(
        label=f"Mean of a subset, {len(rows):,} of {size:,} problems" if size else label,
        problems=len(rows),
        subset_of=size,
        score=None if others else score,
        provisional=any(row.provisional for row in rows),
        totals=[
            _total([cell for cell in column if cell])
            for column in zip(*(row.cells for row in rows), strict=True)
        ],
    )


def _total(cells: Sequence[Cell]) -> Total | None:
    if not cells:
        return None
    variances = [cell.sd**2 / cell.teams for cell in cells if cell.sd is not None]
    known = len(variances) == len(cells)
    return Total(
        mean=statistics.mean(cell.mean for cell in cells if cell.mean is not None),
        standard_error=math.sqrt(sum(variances)) / len(cells) if known else None,
        best=statistics.mean(cell.best for cell in cells if cell.best is not None),
        fewest_teams=min(cell.teams for cell in cells),
        most_teams=max(cell.teams for cell in cells),
    )


def _reading(rows: Sequence[Row]) -> Iterator[str]:
    """Say how to read the table, of only the things that it has."""
    cells = [cell for row in rows for cell in row.cells if cell]
    if any(row.provisional for row in rows):
        yield "Provisional: on the problems so marked, teams are still at work or being scored."
    yield (
        "On each problem, k teams of an arm worked apart. Avg@k is the mean of their scores, ± the "
        "standard deviation, and beside it is the best of them. A mean of problems is ± its "
        "standard error over teams, with the problems held fixed."
    )
    directions = {row.direction for row in rows}
    if len(directions) == 1:
        yield f"On every problem, {directions.pop().in_words}."
    else:
        yield "Higher is better, except on the problems that are marked otherwise."
    scores = {row.score for row in rows}
    if scores == {Score.CONFIRMED}:
        yield "These are confirmed scores: each team's best solution was scored afresh."
    elif scores == {Score.SEARCH}:
        yield "These are search scores, which the agents saw."
    else:
        yield "These are confirmed scores, except on the problems that are marked “search”."
    if failed := sum(cell.failed for cell in cells):
        yield f"Teams with no valid result count as the floor, and are in brackets: {failed:,}."
    if left_out := sum(cell.left_out for cell in cells):
        yield (
            "Teams that were lost, cut short, repeated, or not yet started or scored are not "
            f"among the k: {left_out:,}. The best of fewer teams tends to be worse."
        )
