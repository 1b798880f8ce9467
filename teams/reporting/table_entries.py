"""This module lines up the arms of several problems as the columns of one table."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from inputs.quantities import format_duration
from teams.analysis import score_table
from teams.analysis.phrases import counted
from teams.analysis.pools import Comparison
from teams.analysis.score_table import Entry, ScoreTable
from teams.reporting import likeness
from teams.reporting.exclusions import Reason
from teams.reporting.options import Options
from teams.reporting.pooling import Group, Section


def table(
    sections: Sequence[Section], comparisons: Sequence[Comparison], options: Options
) -> ScoreTable:
    """Build the table from the sections, and the comparison of each."""
    keys = _keys(sections)
    columns: dict[Hashable, list[Group]] = defaultdict(list)
    for section, own in zip(sections, keys, strict=True):
        for key, group in zip(own, section.groups, strict=True):
            columns[key].append(group)
    names = dict(zip(columns, _names([groups[0] for groups in columns.values()]), strict=True))
    entries = [
        _entry(section, comparison, [names[key] for key in own])
        for section, comparison, own in zip(sections, comparisons, keys, strict=True)
    ]
    notes = [_described(names[key], groups) for key, groups in columns.items()]
    notes += _cautions(comparisons, options)
    return score_table.build(entries, list(names.values()), options.score, notes)


def _given_name(group: Group) -> str:
    return group.run_arms[0].arm.name


def _keys(sections: Sequence[Section]) -> list[list[Hashable]]:
    """Key each group by its name, size and driver. Limits count only where those leave twins."""

    def shape(group: Group) -> Hashable:
        return _given_name(group), group.arm.team_size, group.arm.topology, group.driver

    counts = (Counter(map(shape, section.groups)) for section in sections)
    twins = {key for each in counts for key, count in each.items() if count > 1}
    keys: list[list[Hashable]] = []
    for section in sections:
        seen: Counter[Hashable] = Counter()
        keys.append([])
        for group in section.groups:
            key = shape(group), likeness.design(group.arm) if shape(group) in twins else None
            seen[key] += 1
            keys[-1].append((key, seen[key]))
    return keys


def _names(firsts: Sequence[Group]) -> Iterator[str]:
    """Name each column after its first arm. Namesakes add their driver, or else their first run."""
    given = Counter(map(_given_name, firsts))
    driven = Counter((_given_name(group), group.driver) for group in firsts)
    taken = set(given)
    for group in firsts:
        name = _given_name(group)
        if given[name] > 1:
            run = f"run {group.run_arms[0].arm.experiment_id}"
            name += f", {group.driver if driven[name, group.driver] == 1 else run}"
            while name in taken:
                name += "′"
            taken.add(name)
        yield name


def _entry(section: Section, comparison: Comparison, columns: list[str]) -> Entry:
    first = section.records[0]
    return Entry(
        comparison=comparison,
        slug=first.experiment.problem.slug,
        columns=columns,
        left_out={
            column: sum(map(group.left_out, Reason))
            for column, group in zip(columns, section.groups, strict=True)
        },
        benchmark=first.benchmark,
        imported_from=first.imported_from,
        provisional=any(record.leaderboard.provisional for record in section.records),
        experiments=[record.experiment.pk for record in section.records],
    )


def _described(name: str, groups: Sequence[Group]) -> str:
    """Say what a team of the arm had, as arms of unlike sizes don't spend alike."""
    limits = sorted({group.arm.time_limit for group in groups})
    time = " to ".join(map(format_duration, dict.fromkeys([limits[0], limits[-1]])))
    unlike = len({likeness.design(group.arm) for group in groups}) > 1
    return (
        f"A team of “{name}” is {counted(groups[0].arm.team_size, 'agent')} on {groups[0].driver}, "
        f"with a limit of {time}." + " Its settings differ between problems." * unlike
    )


def _cautions(comparisons: Sequence[Comparison], options: Options) -> Iterator[str]:
    if options.cut:
        yield f"Every team is cut at {format_duration(options.cut)} on its clock."
    scheduled = {pool.name: pool for each in comparisons for pool in each.scheduled}
    for name, pool in scheduled.items():
        breach = " Its forks start from other teams' solutions." * pool.forks
        yield f"“{name}” is left out, as its schedule cut teams short and chose among them.{breach}"
    if warned := sum(bool(each.warnings) for each in comparisons):
        yield f"The report has warnings about {counted(warned, 'problem')}."
