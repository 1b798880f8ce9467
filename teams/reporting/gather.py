"""This module gathers runs' records into a report.

A wrong price in the options raises InputError.
"""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from inputs.faults import some_of
from inputs.quantities import format_duration, roughly
from teams.analysis.phrases import counted
from teams.analysis.pools import Attempt, Comparison, Pool, Repeat, ScheduledPool
from teams.analysis.report import build
from teams.analysis.samples import check_score
from teams.analysis.schema import Report
from teams.analysis.score_table import ScoreTable
from teams.models import Arm, Experiment
from teams.reporting import confounds, likeness, pooling, prices, table_entries
from teams.reporting.exclusions import ENOUGH, Reason
from teams.reporting.options import Options
from teams.reporting.outcomes import Outcome
from teams.reporting.pooling import Group, Section
from teams.reporting.records import Record
from verifiers.verdict import LARGEST_SCORE


@dataclass(frozen=True)
class PooledRuns:
    """These are the runs of one report. Each part is worked out once, when it is first read.

    Reading a part raises InputError if the options don't suit the runs.
    """

    records: Sequence[Record]
    options: Options

    @cached_property
    def sections(self) -> list[Section]:
        return pooling.sections(self.records, self.options)

    @cached_property
    def _comparisons(self) -> list[Comparison]:
        return comparisons(self.sections, self.options)

    @cached_property
    def table(self) -> ScoreTable:
        check_score(self.options.score, self._comparisons)
        return table_entries.table(self.sections, self._comparisons, self.options)

    @property
    def study_table(self) -> ScoreTable | None:
        """Return the table, unless it would be empty, or one problem's report says all of it."""
        independent = any(section.groups for section in self.sections)
        return self.table if len(self.sections) > 1 and independent else None

    @cached_property
    def report(self) -> Report:
        return build(
            self._comparisons,
            axis=self.options.axis,
            budget=self.options.budget,
            score=self.options.score,
            provisional=any(record.leaderboard.provisional for record in self.records),
            notes=notes(self.sections, self.options),
        )

    @property
    def title(self) -> str:
        return title(record.experiment for record in self.records)


def origins(sections: Sequence[Section]) -> dict[tuple[str, str], Arm]:
    """Return the newest arm of each pool, by the names of its comparison and its pool.

    The arm's spec is `arm.experiment.spec["arms"][arm.index]`.
    """
    return {(each.name, group.name): group.arm for each in sections for group in each.groups}


def title(experiments: Iterable[Experiment]) -> str:
    chosen = list(experiments)
    studies = {each.study for each in chosen}
    if len(chosen) > 1 and len(studies) == 1 and chosen[0].study:
        return chosen[0].study
    return some_of(list(dict.fromkeys(each.name for each in chosen)), 3)


def notes(sections: Sequence[Section], options: Options) -> list[str]:
    """Return what a reader must know of how the runs were counted."""
    groups = [group for section in sections for group in section.groups]
    return [
        *_progress(groups),
        *_patience(sections),
        *_cut(groups, options),
        *_prices([group for section in sections for group in section.arms], options),
        *_huge(sections),
    ]


def comparisons(sections: Sequence[Section], options: Options) -> list[Comparison]:
    """Return a comparison for each section."""
    warnings = confounds.warnings(sections, options)
    names = dict.fromkeys(group.name for section in sections for group in section.arms)
    colours = {name: colour for colour, name in enumerate(names)}
    return [
        Comparison(
            name=section.name,
            direction=section.direction,
            floor=section.floor,
            pools=[_pool(group, colours[group.name]) for group in section.groups],
            warnings=warnings[section.name],
            doubt=_doubt(section),
            scheduled=[_repeats(g, colours[g.name], _doubt(section)) for g in section.scheduled],
        )
        for section in sections
    ]


def _doubt(section: Section) -> str:
    """Say why no lead is clear if reaching the target cut teams short, or else return "".

    Such a run's end depends on its scores, so no choice of which teams count is fair.
    """
    run_arms = (run_arm for group in section.groups for run_arm in group.run_arms)
    ends = {
        each.arm.experiment.stop_reason
        for each in run_arms
        if each.teams.left_out[Reason.CUT_SHORT]
    }
    if ends.isdisjoint(Experiment.AT_TARGET):
        return ""
    return "some teams were cut short when another reached the target, and are left out"


def _of_run(name: str, group: Group, arm: Arm) -> str:
    return f"{name}, run {arm.experiment_id}" if len(group.run_arms) > 1 else name


def _attempt(team: Outcome, group: Group) -> Attempt:
    return replace(team, name=_of_run(f"{team.arm.name} #{team.number}", group, team.arm))


def _repeats(group: Group, colour: int, doubt: str) -> ScheduledPool:
    assert group.arm.schedule_spec
    repeats = defaultdict(list)
    for team in group.counted:
        repeats[_of_run(str(team.repeat), group, team.arm)].append(_attempt(team, group))
    left_out: Counter[str] = Counter()
    stopped = {(team.arm, team.repeat) for team in group.counted if team.interrupted}
    for each in group.run_arms:
        left_out.update({str(why): len(own) for why, own in each.teams.repeats_left_out.items()})
        at_target = each.arm.experiment.stop_reason in Experiment.AT_TARGET
        if at_target and (stopped or each.teams.repeats_left_out):
            doubt = "some repeats were cut short when a team reached the target"
    return ScheduledPool(
        name=group.name,
        schedule=group.arm.schedule_spec.label,
        team_size=group.arm.team_size,
        repeats=[Repeat(name, attempts) for name, attempts in repeats.items()],
        left_out=left_out,
        driver=group.driver,
        colour=colour,
        doubt=doubt,
        stopped=len(stopped),
    )


def _pool(group: Group, colour: int) -> Pool:
    return Pool(
        name=group.name,
        team_size=group.arm.team_size,
        attempts=[_attempt(team, group) for team in group.counted],
        lost=group.left_out(Reason.LOST),
        driver=group.driver,
        colour=colour,
        members=group.members,
        seats=likeness.seats(group.arm),
        short=sum((t.running or t.interrupted) and t.progress < ENOUGH for t in group.counted),
    )


def _progress(groups: Sequence[Group]) -> Iterator[str]:
    if running := sum(team.running for group in groups for team in group.counted):
        yield f"Teams still at work or being scored count with their best so far: {running:,}."
    if unscored := sum(group.left_out(Reason.UNSCORED) for group in groups):
        yield f"Teams with no score yet are left out: {unscored:,}."
    live = (
        run_arm for group in groups for run_arm in group.run_arms if run_arm.arm.experiment.live
    )
    if waiting := sum(len(run_arm.teams.left_out[Reason.UNSTARTED]) for run_arm in live):
        yield f"Teams that wait for their turn are left out: {waiting:,}."


def _patience(sections: Sequence[Section]) -> Iterator[str]:
    for section in sections:
        where = f" on {section.name}" if len(sections) > 1 else ""
        for group in section.groups:
            stops = [team.seconds for team in group.counted if team.out_of_patience]
            if stops and group.arm.patience:
                yield (
                    f"In “{group.name}”{where}, {len(stops):,} of "
                    f"{counted(len(group.counted), 'team')} ended early, as "
                    f"{format_duration(group.arm.patience)} had passed with no gain. They worked "
                    f"for {roughly(statistics.mean(stops))} of "
                    f"{format_duration(group.arm.time_limit)} on average, and count with the best "
                    "that they had."
                )


def _huge(sections: Sequence[Section]) -> Iterator[str]:
    for record in (record for section in sections for record in section.records):
        numbers = [record.experiment.problem.floor, *(t.team.best_score for t in record.teams)]
        numbers += [entry.confirmed for entry in record.leaderboard.entries]
        if any(abs(number or 0) >= LARGEST_SCORE for number in numbers):
            yield (
                f"Run {record.experiment.pk} has a score or a floor at or beyond "
                f"±{LARGEST_SCORE:g}, which counts as that limit. If a scorer is at fault, mend it "
                "and use `pat rescore`."
            )


def _cut(groups: Sequence[Group], options: Options) -> Iterator[str]:
    planned = max((group.arm.time_limit for group in groups), default=0)
    clocks = [team.seconds for group in groups for team in group.counted]
    if options.cut and options.cut < planned and options.cut in clocks:
        yield (
            f"Every team is cut at {format_duration(options.cut)} on its clock. The agents had "
            f"planned for longer, up to {format_duration(planned)}, and might have done better "
            "had they known."
        )


def _prices(groups: Sequence[Group], options: Options) -> Iterator[str]:
    arms = (run_arm.arm for group in groups for run_arm in group.run_arms)
    yield from dict.fromkeys(
        f"The cost of “{prices.priced_as(kind)}” is worked out anew, at {prices.in_words(rates)}."
        for arm in arms
        for kind in arm.kinds.all()
        if (rates := prices.changes(kind, options))
    )
    if options.evaluation_price:
        yield f"Costs include the time of scoring, at ${options.evaluation_price:g} an hour."
