"""This module describes the runs on one problem in a paragraph that could go into a paper."""

from collections.abc import Iterator

from inputs.faults import all_of
from inputs.quantities import format_duration
from sandbox.packages import Packages
from teams.analysis import equal_spend
from teams.analysis.phrases import counted, teams_of
from teams.analysis.schema import Problem
from teams.models import AgentStop, Arm, LogKind
from teams.reporting import disqualified, judging, likeness
from teams.reporting.exclusions import Reason
from teams.reporting.options import Options
from teams.reporting.pooling import Group, Section
from teams.spec.schedule import ScheduleKind

NAMED_PACKAGES = {"python": "Python", "numpy": "NumPy", "scipy": "SciPy"}


def about(section: Section, problem: Problem, options: Options) -> str:
    """Say what was run, how it was scored, what was left out, and what came of it."""
    answers = [problem.answer]
    if problem.schedules:
        answers.append(equal_spend.leading_answer(problem.schedules, section.direction.sign))
    return " ".join(
        [
            _design(section),
            *_members(section, problem),
            *_schedules(section, problem),
            *([f"Teams were cut at {format_duration(options.cut)}."] if options.cut else []),
            *_software(section),
            *(f"The scorer asked {judge} to judge them." for judge in judging.judges(section)),
            *_scoring(section, problem),
            *_departures(section, problem),
            *dict.fromkeys(f"{each.sentence} {each.how_sure}" for each in answers),
        ]
    )


def _design(section: Section) -> str:
    version = section.versions[0]
    settings = {group.name: f"{group.driver}; {_limits(group.arm)}" for group in section.arms}
    common = len(set(settings.values())) == 1
    arms = [
        _teams(group, section) + ("" if common else f" ({settings[group.name]})")
        for group in section.arms
    ]
    runs = f" in {len(section.records)} runs" if len(section.records) > 1 else ""
    terms = f"{version.goal.in_words}; floor {section.floor:g}"
    design = f"We ran {all_of(arms)} on “{version.title}” ({terms}){runs}, using pat."
    if common:
        group = section.arms[0]
        driven = "Each team was" if group.members else "Each agent was driven by"
        design += f" {driven} {group.driver}, for {_limits(group.arm)}."
    if any(group.arm.has_forum for group in section.arms):
        sealed = not (section.network or any(likeness.seats(g.arm) for g in section.arms))
        sealed &= not _forking(section)
        design += f" The members of a team shared a forum{', and teams never met' * sealed}."
    if section.network:
        some = "" if len({record.network for record in section.records}) == 1 else " of some runs"
        design += (
            f" The agents{some} could reach {all_of(section.network)} through a proxy that logged "
            "each request, so teams had a way to meet."
        )
    if names := [f"“{g.name}”" for g in section.arms if g.arm.sharing.count_unread]:
        design += (
            f" In {all_of(names)}, tools' results told each agent how many posts it had not read."
        )
    return design


def _members(section: Section, problem: Problem) -> Iterator[str]:
    for group, arm in zip(section.groups, problem.arms, strict=True):
        if group.members and group.arm.orchestrated:
            yield f"In “{group.name}”, the lead was driven by {next(iter(group.members))}."
        if group.members and arm.lift is not None:
            apart = f"{arm.against}, each working alone"
            yield f"The lift of “{group.name}” is over the best of {apart}."
    if any(group.members for group in section.arms):
        yield "Each agent was priced by its own model."
    if seated := [f"“{group.name}”" for group in section.arms if likeness.seats(group.arm)]:
        yield (
            f"In {all_of(seated)}, external agents ran outside pat, which could not seal or meter "
            "them: what else they reached, their models, their tokens and their cost are unknown, "
            "and each of their steps is one tool call."
        )


def _forking(section: Section) -> list[str]:
    return [
        f"“{group.name}”"
        for group in section.scheduled
        if group.arm.schedule_spec and group.arm.schedule_spec.kind is ScheduleKind.FORK
    ]


def _schedules(section: Section, problem: Problem) -> Iterator[str]:
    for arm in problem.schedules:
        yield f"The schedule of “{arm.name}” was {arm.schedule}."
    if problem.schedules:
        yield (
            "A schedule decided by search scores alone, and we count each whole repeat as one "
            "result: that of its best team, retired or not."
        )
    if names := _forking(section):
        yield (
            f"In {all_of(names)}, teams were not sealed from each other: a fork started from the "
            "best solution of another team of its repeat, with a note of what was tried."
        )


def _teams(group: Group, section: Section) -> str:
    arm, lead = group.arm, " with a lead" * group.arm.orchestrated
    if arm.schedule:
        repeats = counted(sum(run_arm.arm.repeats for run_arm in group.run_arms), "repeat")
        return (
            f"{repeats} of {teams_of(arm.teams_per_repeat, arm.team_size)}{lead} as “{group.name}”"
        )
    teams = teams_of(sum(run_arm.arm.team_count for run_arm in group.run_arms), arm.team_size)
    twins = sum(other.arm.team_size == arm.team_size for other in section.arms)
    return f"{teams}{lead} as “{group.name}”" if twins > 1 else teams + lead


def _limits(arm: Arm) -> str:
    steps = f" or {counted(arm.max_steps, 'step')}" if arm.max_steps else ""
    machine = f" with {arm.cpus_and_memory}" if arm.cpus_and_memory else ""
    stall = (
        f", or until {format_duration(arm.patience)} passed with no gain" if arm.patience else ""
    )
    return f"up to {format_duration(arm.time_limit)}{steps}{machine}{stall}"


def _software(section: Section) -> Iterator[str]:
    recorded = [record.experiment.packages for record in section.records]
    if all(recorded):
        sets = dict.fromkeys(_main_packages(Packages.model_validate(each)) for each in recorded)
        yield f"Solutions ran on {', or on '.join(sets)}."


def _main_packages(packages: Packages) -> str:
    if packages.image:
        return f"the image {packages.image}"
    versions = packages.versions
    named = [f"{name} {versions[key]}" for key, name in NAMED_PACKAGES.items() if key in versions]
    return all_of(named or [packages.platform])


def _scoring(section: Section, problem: Problem) -> Iterator[str]:
    teams = [team for group in section.arms for team in group.counted]
    confirmed = [team for team in teams if team.confirmed is not None]
    if not confirmed:
        yield "We report the search score, which the agents saw, as no confirmed score was at hand."
        return
    repeats = sorted({team.confirmations for team in confirmed})
    times = f"{repeats[0]} to " * (len(repeats) > 1) + counted(repeats[-1], "confirmation")
    yield (
        "Each team's best solution was chosen by the search score, which its agents saw, and then "
        f"had {times}, which they did not."
    )
    yield f"We report the {problem.score} score."
    means = [
        f"{arm.search_mean:.4g} and {arm.confirmed_mean:.4g} for “{arm.name}”"
        for arm in problem.arms
        if arm.confirmed_mean is not None
    ]
    if means:
        yield f"The mean search and confirmed scores were {', and '.join(means)}."
    gaps = sum(arm.gaps for arm in problem.arms)
    if independent := sum(not team.arm.schedule for team in confirmed):
        which = "confirmed teams" + " with no schedule" * bool(section.scheduled)
        yield f"The gap was beyond noise for {gaps:,} of the {independent:,} {which}."


def _departures(section: Section, problem: Problem) -> Iterator[str]:
    if stalled := sum(team.out_of_patience for group in section.groups for team in group.counted):
        yield f"We ended {counted(stalled, 'team')} early for lack of gain, and counted their best."
    if failures := sum(arm.failures for arm in problem.arms):
        yield f"We counted {counted(failures, 'team')} with no valid solution at the floor."
    if failed := sum(arm.failed_confirmations for arm in problem.arms):
        yield f"We counted {counted(failed, 'failed confirmation')} at the floor."
    agents = (agent for each in section.records for team in each.teams for agent in team.members)
    if empty := sum(a.stop_reason == AgentStop.NO_SHOW and a.was_lost for a in agents):
        yield f"Nobody took {counted(empty, 'seat')}; we count each as a lost member."
    if short := sum(arm.lost_a_member for arm in problem.arms):
        cause = "" if empty else " to a fault of the system"
        yield f"We kept {counted(short, 'team')} that lost a member{cause}."
    reasons: dict[str, int] = {r: sum(g.left_out(r) for g in section.groups) for r in Reason}
    reasons["not confirmed"] = sum(arm.unconfirmed for arm in problem.arms)
    left_out = [f"{counted(count, 'team')} ({why})" for why, count in reasons.items() if count]
    for arm in problem.schedules:
        left_out += (
            f"{counted(count, 'repeat')} of “{arm.name}” ({why})"
            for why, count in arm.left_out.items()
        )
    if left_out:
        yield f"We left out {all_of(left_out)}."
    if ruled := sum(len(record.disqualifications) for record in section.records):
        traced = any(r.submission_id for each in section.records for r in each.disqualifications)
        total = counted(sum(map(disqualified.submissions, section.records)), "submission")
        more = f", which with descendants came to {total}" if traced else ""
        yield f"We disqualified {counted(ruled, 'solution')}{more}."
    if added := sum(record.added_teams(arm) for record in section.records for arm in record.arms):
        yield f"We added {added:,} of the teams after results could be seen."
    elif any(record.entries(LogKind.EXTENDED) for record in section.records):
        yield "We raised the limits after results could be seen."
    if any(record.experiment.rescorings for record in section.records):
        yield "We scored the solutions again after the agents had ended."
