"""This module makes a backtest's pilot of stored runs. It reads their gains in one query."""

import copy
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from django.db.models import F, Max, Q, RowRange, Window

from inputs.faults import Fault, InputError, shown, some_of
from teams.analysis.backtest.advice import backtest
from teams.analysis.backtest.pilot import Pilot, PilotTeam
from teams.analysis.backtest.result import Backtest
from teams.analysis.phrases import counted, teams_of
from teams.models import Arm, Experiment, Submission
from teams.reporting import likeness, pooling, stored, whole_teams
from teams.reporting.options import Options
from teams.reporting.pooling import Group, Section
from teams.reporting.whole_teams import WholeTeams
from teams.spec.schema import Topology
from verifiers.config import Direction
from verifiers.verdict import Verdict, within_limit

MOST_NAMED = 6


@dataclass(frozen=True)
class StoredPilot:
    """A stored pilot is made of arms that differ only in their teams' size and ways of talking.

    Those of one size are wholly alike, so any of them can stand for that size.
    """

    section: Section
    arms: Sequence[WholeTeams]
    left_out: Sequence[str]  # a sentence for each arm that has such teams

    @property
    def names(self) -> list[str]:
        return [each.group.name for each in self.arms]

    @property
    def title(self) -> str:
        return _quoted(self.names)

    def arm_of(self, team_size: int) -> Arm:
        """Return the newest arm of that size, whose settings a launch repeats."""
        arms = (each.group.arm for each in self.arms if each.group.arm.team_size == team_size)
        return max(arms, key=lambda arm: arm.experiment_id)

    def backtest(self, budget: float | None) -> Backtest:
        """Return its backtest, or raise an InputError that also says which teams were left out."""
        try:
            return backtest(self.read(), budget)
        except InputError as error:
            raise InputError([*error.faults, *_faults(self.left_out)]) from None

    def read(self) -> Pilot:
        arm, direction = self.arms[0].group.arm, self.section.direction
        sizes = {pk: each.group.arm.team_size for each in self.arms for pk in each.ids}
        gains = defaultdict(list)
        for team, position, score in _gains(sizes.keys(), direction, arm.position_column):
            gains[team].append((position, within_limit(score)))
        return Pilot(
            teams=[PilotTeam.of(size, gains[pk], direction) for pk, size in sizes.items()],
            limit=arm.limit,
            in_steps=arm.in_steps,
            floor=self.section.floor,
            direction=direction,
            notes=[self._description(), *self.left_out],
        )

    def _description(self) -> str:
        counts = Counter(each.group.arm.team_size for each in self.arms for _ in each.ids)
        teams = " and ".join(teams_of(count, size) for size, count in sorted(counts.items()))
        return (
            f"The pilot is {teams} on {self.section.name}, driven by {self.arms[0].group.driver}. "
            "Only search scores are replayed."
        )


def of_runs(
    experiments: Iterable[Experiment], arms: Collection[str] = (), *, pool_unlike: bool = False
) -> StoredPilot:
    """Return the one pilot that the runs hold, or raise InputError. `arms` narrows it by name."""
    options = Options(pool_unlike=pool_unlike)
    sections = pooling.sections(stored.records(experiments, options), options)
    if len(sections) > 1:
        raise InputError(
            "A backtest takes one version of one problem, but these runs are on "
            f"{some_of([section.name for section in sections], MOST_NAMED)}. Name the runs on one."
        )
    first, *others = choices(sections[0], arms)
    if others:
        offered = "; ".join(each.title for each in [first, *others][:MOST_NAMED])
        raise InputError(
            "is needed, as these arms differ in more than the size of their teams, and can't be "
            f"one pilot. Name each arm of one of these: {offered}",
            field="arm",
        )
    return first


def choices(section: Section, arms: Collection[str] = ()) -> list[StoredPilot]:
    """Return the pilots that a problem's runs hold, the largest first, or raise InputError."""
    if any(version.at_deadline for version in section.versions):
        raise InputError(
            f"{section.name} is scored only at its deadline, so its teams have no scores on the "
            "way to replay, and it can't have a schedule."
        )
    named = [whole_teams.of_group(group) for group in _named(section.arms, arms)]
    unusable = [each for each in named if not each.ids]
    usable = sorted((each for each in named if each.ids), key=lambda each: -len(each.ids))
    if not usable:
        none = "There is nothing to replay, as no independent team has worked for its whole limit."
        raise InputError(_faults([none, *_left_out(unusable)]))
    return [StoredPilot(section, own, _left_out(own + unusable)) for own in _alike_sets(usable)]


def _named(groups: Sequence[Group], names: Collection[str]) -> list[Group]:
    known = [group.name for group in groups]
    for name in names:
        if name not in known:
            unknown = f"{shown(name)} is not among the arms, which are {_quoted(known)}"
            raise InputError(unknown, field="arm")
    return [group for group in groups if not names or group.name in names]


def _alike_sets(arms: Sequence[WholeTeams]) -> Iterator[list[WholeTeams]]:
    """Yield sets that hold one design of each size, until every arm has been in one."""
    settings: dict[Hashable, dict[int, dict[Hashable, list[WholeTeams]]]] = {}
    for each in arms:
        sizes = settings.setdefault(_setting(each.group), {})
        designs = sizes.setdefault(each.group.arm.team_size, {})
        designs.setdefault(_design(each.group), []).append(each)
    for sizes in settings.values():
        rivals = [list(designs.values()) for _, designs in sorted(sizes.items())]
        for turn in range(max(map(len, rivals))):
            yield [each for designs in rivals for each in designs[turn % len(designs)]]


def _setting(group: Group) -> Hashable:
    """Return what must be equal for teams of any size to share one budget and one limit."""
    solo = copy.copy(group.arm)
    solo.team_size, solo.topology, solo.policy = 1, Topology.FLAT, {}
    return group.driver, likeness.design(solo), group.run_arms[-1].record.network


def _design(group: Group) -> Hashable:
    """Return what else must be equal within a size. Nothing shows that two arms' seats were."""
    return likeness.design(group.arm), group.prompts, likeness.seats(group.arm) and group.name


def _gains(
    teams: Collection[int], direction: Direction, position: str
) -> Iterable[tuple[int, float, float]]:
    """Return the team, position and score of each hand-in that beat all the team's earlier ones."""
    earlier_best = Window(
        Max("merit"), partition_by="team", order_by=[position, "-merit"], frame=RowRange(end=-1)
    )
    valid = Submission.objects.filter(team__in=teams, verdict=Verdict.VALID)
    ranked = valid.alias(merit=F("score") * direction.sign).alias(earlier_best=earlier_best)
    gains = ranked.filter(Q(earlier_best__isnull=True) | Q(earlier_best__lt=F("merit")))
    return gains.values_list("team", position, "score")


def _left_out(arms: Iterable[WholeTeams]) -> list[str]:
    def sentence(arm: WholeTeams) -> str:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in arm.left_out.items())
        teams = counted(arm.left_out.total(), "team")
        return f"The backtest leaves out {teams} of the arm “{arm.group.name}”: {reasons}."

    return [sentence(arm) for arm in arms if arm.left_out]


def _quoted(names: Sequence[str]) -> str:
    return some_of([f"“{name}”" for name in names], MOST_NAMED)


def _faults(sentences: Iterable[str]) -> list[Fault]:
    return [Fault("", sentence) for sentence in sentences]
