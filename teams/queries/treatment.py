"""These functions warn where an experiment's arms were not treated alike. They read no database."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from inputs.quantities import format_duration, format_size, roughly
from teams.analysis.warning import RunWarning, WarningKind
from teams.models import Agent, AgentStop, Arm, Experiment, Team, TeamStatus

# Differences between arms below these are noise.
LEAST_SECONDS = 3.0  # for each agent
LEAST_CUT = 0.05  # of the time that the least cut arm had
LEAST_QUEUEING = 0.10  # of an arm's time
LEAST_WAITING = 0.20  # of an arm's time, with the time that replies took

CUTS = {
    AgentStop.MAX_STEPS: "The step limit",
    AgentStop.NO_GAIN: "Lack of gain",
    AgentStop.MAX_COST: "The spending cap",
    AgentStop.TARGET_SCORE: "Reaching the target score",
    AgentStop.STOPPED: "The stop",
}


@dataclass(frozen=True)
class AgentGroup:
    """A group sums up the agents of one kind that are in the same state."""

    arm_id: int
    kind_id: int
    team_status: str
    status: str
    activity: str
    stop_reason: str
    early: bool  # they ended before their team's time limit
    count: int
    step_total: int
    seconds: float
    queued: float
    answering: float
    restarted: int
    read: int = 0  # tokens of input
    cached: int = 0

    @classmethod
    def of(cls, agent: Agent, team: Team) -> Self:
        """Make a group of one agent. The team's arm must be loaded, and `elapsed` its clock now."""
        return cls(
            arm_id=team.arm_id,
            kind_id=agent.kind_id,
            team_status=team.status,
            status=agent.status,
            activity=agent.activity,
            stop_reason=agent.stop_reason,
            early=agent.ended_at is not None and agent.ended_at < team.time_limit - 1,
            count=1,
            step_total=agent.step_count,
            seconds=team.elapsed if agent.ended_at is None else agent.ended_at,
            queued=agent.wait_seconds,
            answering=agent.model_seconds,
            restarted=agent.restarts,
        )


def while_running(
    experiment: Experiment, arms: Sequence[Arm], groups: Sequence[AgentGroup]
) -> Iterator[RunWarning]:
    """Warn of whatever took more of one arm's time than of another's."""
    idle = (TeamStatus.QUEUED, TeamStatus.UNSTARTED)
    begun = [group for group in groups if group.team_status not in idle]
    by_arm = {arm: own for arm in arms if (own := [g for g in begun if g.arm_id == arm.pk])}
    clock_cut = "The time to finish by" if experiment.finish_by else "An earlier time limit"
    for stop, cause in (CUTS | {AgentStop.TIME_LIMIT: clock_cut}).items():
        yield from _cut_short({a: own for a, own in by_arm.items() if not a.schedule}, stop, cause)
    yield from _gave_up(by_arm, AgentStop.STUCK, WarningKind.STUCK, "got stuck")
    yield from _gave_up(by_arm, AgentStop.POLICY, WarningKind.POLICY, "met a safety policy")
    yield from _empty_seats(by_arm)
    yield from _kept_waiting(by_arm)


def unstarted(arms: Sequence[Arm], groups: Sequence[AgentGroup]) -> Iterator[RunWarning]:
    for arm in arms:
        if never := _teams(arm, groups, TeamStatus.UNSTARTED):
            yield RunWarning(
                WarningKind.UNSTARTED,
                f"In “{arm.name}”, {never:,} of {_teams(arm, groups):,} teams never started.",
            )


def losses(arms: Sequence[Arm], groups: Sequence[AgentGroup]) -> Iterator[RunWarning]:
    for arm in arms:
        if lost := _teams(arm, groups, TeamStatus.LOST):
            were = "was lost to a fault" if lost == 1 else "were lost to faults"
            cause = "of the system, or to empty seats" if arm.seat_wait else "of the system"
            yield RunWarning(
                WarningKind.LOST_TEAMS,
                f"In “{arm.name}”, {lost:,} of {_teams(arm, groups):,} teams {were} {cause}.",
            )
        others = [g for g in groups if g.arm_id == arm.pk and g.team_status != TeamStatus.LOST]
        members = _count([group for group in others if group.stop_reason == AgentStop.ERROR])
        if members and arm.team_size > 1:
            were = "agent was" if members == 1 else "agents were"
            yield RunWarning(
                WarningKind.LOST_MEMBERS,
                f"In “{arm.name}”, {members:,} {were} lost to faults. Their teams still count.",
            )


def unequal_limits(arms: dict[str, Arm]) -> Iterator[RunWarning]:
    times = {name: format_duration(arm.time_limit) for name, arm in arms.items()}
    steps = {name: f"{arm.max_steps:,}" if arm.max_steps else "none" for name, arm in arms.items()}
    cpus = {name: str(arm.cpus or "the problem's") for name, arm in arms.items()}
    memory = {
        name: format_size(arm.memory) if arm.memory else "the problem's"
        for name, arm in arms.items()
    }
    waits = {
        name: format_duration(arm.patience) if arm.patience else "none"
        for name, arm in arms.items()
    }
    for kind, limits in (
        ("time limits", times),
        ("step limits", steps),
        ("CPU limits", cpus),
        ("memory limits", memory),
        ("patience", waits),
    ):
        if len(set(limits.values())) > 1:
            listed = ", ".join(f"{limit} for “{name}”" for name, limit in limits.items())
            yield RunWarning(
                WarningKind.UNEQUAL_LIMITS, f"The arms have different {kind}: {listed}."
            )


def _cut_short(
    by_arm: dict[Arm, list[AgentGroup]], stop: AgentStop, cause: str
) -> Iterator[RunWarning]:
    """A limit that takes the same share of every arm's time treats them alike."""
    cut = {
        arm: [g for g in own if g.stop_reason == stop and g.early] for arm, own in by_arm.items()
    }
    taken = {
        arm: sum(g.count - g.seconds / arm.time_limit for g in cut[arm]) / _count(own)
        for arm, own in by_arm.items()
    }
    for arm, own in by_arm.items():
        spared = min(taken, key=taken.__getitem__)
        more = taken[arm] - taken[spared]
        clear = more > LEAST_CUT * (1 - taken[spared]) and more * arm.time_limit > LEAST_SECONDS
        if cut[arm] and (clear or not cut[spared]):
            yield RunWarning(
                WarningKind.CUT_SHORT,
                f"{cause} cut “{arm.name}” short: {_count(cut[arm]):,} of {_count(own):,} agents "
                f"ended after {_mean_time(cut[arm])} of {format_duration(arm.time_limit)}, on "
                f"average. In “{spared.name}”, {_count(cut[spared]) or 'none'} did"
                + (f", after {_mean_time(cut[spared])}." if cut[spared] else "."),
            )


def _gave_up(
    by_arm: dict[Arm, list[AgentGroup]], stop: AgentStop, kind: WarningKind, what: str
) -> Iterator[RunWarning]:
    for arm, own in by_arm.items():
        if ended := [group for group in own if group.stop_reason == stop]:
            yield RunWarning(
                kind,
                f"In “{arm.name}”, {_count(ended):,} of {_count(own):,} agents {what}, and "
                f"ended after {_mean_time(ended)} of {format_duration(arm.time_limit)}, "
                "on average.",
            )


def _empty_seats(by_arm: dict[Arm, list[AgentGroup]]) -> Iterator[RunWarning]:
    for arm, own in by_arm.items():
        if absent := _count([group for group in own if group.stop_reason == AgentStop.NO_SHOW]):
            yield RunWarning(
                WarningKind.NO_SHOW,
                f"In “{arm.name}”, {absent:,} of {_count(own):,} agents ended because a seat was "
                "not taken, so this is no fair trial of the arm. A team that nobody joined is left "
                "out as lost, and any other still counts.",
            )


def _kept_waiting(by_arm: dict[Arm, list[AgentGroup]]) -> Iterator[RunWarning]:
    timed = {}
    for arm, own in by_arm.items():
        calling = {kind.pk for kind in arm.kinds.all() if kind.model_config}
        if _time(callers := [group for group in own if group.kind_id in calling]):
            timed[arm] = callers
    queued = {arm: sum(g.queued for g in own) for arm, own in timed.items()}
    waited = {arm: queued[arm] + sum(g.answering for g in own) for arm, own in timed.items()}
    for arm, own in timed.items():
        for seconds, least, doing in (
            (queued, LEAST_QUEUEING, "waiting for its turn at the model, or retrying"),
            (waited, LEAST_WAITING, "waiting for the model"),
        ):
            shares = {each: min(seconds[each] / _time(timed[each]), 1) for each in timed}
            quickest = min(shares, key=shares.__getitem__)
            more = shares[arm] - shares[quickest]
            if more > least and more * _time(own) / _count(own) > LEAST_SECONDS:
                yield RunWarning(
                    WarningKind.KEPT_WAITING,
                    f"“{arm.name}” spent {shares[arm]:.0%} of its time {doing}, "
                    f"and “{quickest.name}” {shares[quickest]:.0%}.",
                )
                break


def _count(groups: list[AgentGroup]) -> int:
    return sum(group.count for group in groups)


def _time(groups: list[AgentGroup]) -> float:
    return sum(group.seconds for group in groups)


def _mean_time(groups: list[AgentGroup]) -> str:
    return roughly(_time(groups) / _count(groups))


def _teams(arm: Arm, groups: Sequence[AgentGroup], status: TeamStatus | None = None) -> int:
    agents = _count([g for g in groups if g.arm_id == arm.pk and status in (None, g.team_status)])
    return agents // arm.team_size
