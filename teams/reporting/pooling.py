"""This module sorts experiments by problem, and merges their like arms."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from teams.models import Arm, ProblemVersion
from teams.reporting import exclusions, likeness, prices, whole_repeats
from teams.reporting.exclusions import ArmTeams, Reason
from teams.reporting.likeness import Lineup
from teams.reporting.options import Options
from teams.reporting.outcomes import Outcome
from teams.reporting.records import Record
from verifiers.config import Direction
from verifiers.verdict import within_limit

SHORT_HASH = 12


@dataclass(frozen=True, eq=False)
class RunArm:
    """This is one experiment's arm, with what became of its teams."""

    record: Record
    arm: Arm
    lineup: Lineup
    openings: frozenset[tuple[str, str]]  # a driver and its prompt's digest, once it has started
    teams: ArmTeams

    @property
    def driver(self) -> str:
        return self.lineup.driver

    @property
    def prompts(self) -> frozenset[str]:
        return frozenset(digest for _, digest in self.openings)


@dataclass(frozen=True)
class Group:
    """A group holds like arms, oldest first, and at most one from each experiment."""

    name: str
    run_arms: Sequence[RunArm]

    @property
    def arm(self) -> Arm:
        """Return the newest arm, which can stand for them all."""
        return self.run_arms[-1].arm

    @property
    def driver(self) -> str:
        return self.run_arms[-1].driver

    @property
    def members(self) -> Mapping[str, int]:
        return self.run_arms[-1].lineup.members

    @property
    def prompts(self) -> frozenset[str]:
        return _prompts_of(self.run_arms)

    @property
    def counted(self) -> list[Outcome]:
        return [outcome for run_arm in self.run_arms for outcome in run_arm.teams.counted]

    def left_out(self, reason: Reason) -> int:
        return sum(len(run_arm.teams.left_out[reason]) for run_arm in self.run_arms)


@dataclass(frozen=True)
class Section:
    """A section holds the experiments on one problem."""

    name: str
    records: Sequence[Record]
    arms: Sequence[Group]  # with a schedule or without

    @property
    def groups(self) -> list[Group]:
        """Return the groups of independent teams, which are those with no schedule."""
        return [group for group in self.arms if not group.arm.schedule]

    @property
    def scheduled(self) -> list[Group]:
        return [group for group in self.arms if group.arm.schedule]

    @property
    def versions(self) -> list[ProblemVersion]:
        problems = (record.experiment.problem for record in self.records)
        return list({problem.blob_id: problem for problem in problems}.values())

    @property
    def network(self) -> list[str]:
        """Return the addresses that were open to the agents of any of its runs."""
        return sorted({address for record in self.records for address in record.network})

    @property
    def direction(self) -> Direction:
        return self.versions[0].goal

    @property
    def floor(self) -> float:
        """Return the versions' worst floor, so that failing never beats any valid score."""
        worst = min if self.direction is Direction.MAXIMIZE else max
        return within_limit(worst(version.floor for version in self.versions))


def sections(records: Sequence[Record], options: Options) -> list[Section]:
    """Return a section for each problem, in the order of the records, or raise InputError."""
    owned = [(record, arm) for record in records for arm in record.arms]
    arms = [arm for _, arm in owned]
    prices.check([kind for record in records for kind in record.kinds], options)
    by_problem: dict[tuple[str, str, str], list[RunArm]] = defaultdict(list)
    for (record, arm), lineup in zip(owned, likeness.lineups(arms), strict=True):
        problem = record.experiment.problem
        sort = whole_repeats.arm_teams if arm.schedule else exclusions.arm_teams
        teams = sort(arm, record, lineup.kinds, options)
        key = problem.slug, problem.direction, "" if options.pool_unlike else problem.blob_id
        by_problem[key].append(RunArm(record, arm, lineup, _openings(arm, record, lineup), teams))
    slugs = Counter(slug for slug, _, _ in by_problem)
    return [
        _section(
            slug if slugs[slug] == 1 else f"{slug} ({version[:SHORT_HASH] or direction})",
            run_arms,
            options,
        )
        for (slug, direction, version), run_arms in by_problem.items()
    ]


def _section(name: str, run_arms: Sequence[RunArm], options: Options) -> Section:
    groups = _named(_merged(run_arms, options))
    exclusions.leave_out_short([each.teams for each in run_arms if not each.arm.schedule])
    for group in groups:
        alike = [run_arm.teams for run_arm in group.run_arms]
        if group.arm.schedule:
            whole_repeats.leave_out_same_seeds(alike)
        else:
            exclusions.leave_out_repeats(alike)
    exclusions.blame_crashes([run_arm.teams for run_arm in run_arms])
    return Section(name, list(dict.fromkeys(run_arm.record for run_arm in run_arms)), groups)


def _openings(arm: Arm, record: Record, lineup: Lineup) -> frozenset[tuple[str, str]]:
    """Take each team's lead, and its first member of each driver. The rest differ only by name.

    A team that replaces another is left out, as it is told of what is left of the limits.
    """
    firsts = {
        (agent.team_id, agent.is_lead, lineup.kinds[agent.kind_id]): agent.prompt_id
        for team in record.teams
        if team.team.arm is arm and team.team.lane is None
        for agent in reversed(team.members)
    }
    return frozenset((driver, digest) for (_, _, driver), digest in firsts.items() if digest)


def _prompts_of(run_arms: Iterable[RunArm]) -> frozenset[str]:
    return frozenset(digest for run_arm in run_arms for digest in run_arm.prompts)


def _merged(run_arms: Sequence[RunArm], options: Options) -> list[list[RunArm]]:
    by_experiment = defaultdict(list)
    for run_arm in run_arms:
        by_experiment[run_arm.record].append(run_arm)
    groups: list[list[RunArm]] = []
    for waiting in by_experiment.values():
        free = list(groups)
        # Where an experiment has twin arms, each first looks for its namesake.
        for by_name in (True, False):
            for run_arm in list(waiting):
                homes = [g for g in free if not by_name or g[0].arm.name == run_arm.arm.name]
                if home := next((g for g in homes if _alike(run_arm, g, options)), None):
                    free = [group for group in free if group is not home]
                    home.append(run_arm)
                    waiting.remove(run_arm)
        groups += [[run_arm] for run_arm in waiting]
    return groups


def _alike(run_arm: RunArm, group: Sequence[RunArm], options: Options) -> bool:
    first, told = group[0], _prompts_of(group)
    same_prompt = not told or not run_arm.prompts or told == run_arm.prompts
    # Nothing shows that the same agents took the seats of two runs.
    known_alike = same_prompt and not likeness.seats(run_arm.arm)
    return (
        run_arm.driver == first.driver
        and likeness.design(run_arm.arm) == likeness.design(first.arm)
        and run_arm.record.network == first.record.network
        and (known_alike or options.pool_unlike)
    )


def _named(groups: Sequence[Sequence[RunArm]]) -> list[Group]:
    """Name each group after its first arm. Namesakes add their driver, or else their experiment."""
    names = Counter(group[0].arm.name for group in groups)
    driven = Counter((group[0].arm.name, group[0].driver) for group in groups)
    taken = set(names)
    named = []
    for group in groups:
        arm, driver = group[0].arm, group[0].driver
        name = arm.name
        if names[name] > 1:
            name += f", {driver}" if driven[name, driver] == 1 else f", run {arm.experiment_id}"
            while name in taken:
                name += "′"
            taken.add(name)
        named.append(Group(name, group))
    return named
