"""A confound could mislead in a comparison of runs, and does not show in the scores alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from inputs.quantities import format_duration, roughly
from teams.analysis.leaps import leap_warnings
from teams.analysis.phrases import counted
from teams.analysis.pools import Axis
from teams.analysis.warning import RunWarning, WarningKind
from teams.models import ExperimentStop, LogKind
from teams.planning.terms import departures
from teams.queries import network, treatment
from teams.queries.leaderboard import not_confirmed
from teams.queries.treatment import AgentGroup
from teams.reporting import disqualified, judging, likeness, spending, whole_repeats
from teams.reporting.exclusions import Reason, enough_of
from teams.reporting.options import Options
from teams.reporting.pooling import SHORT_HASH, Group, Section
from teams.reporting.records import Record

EARLY_ENDS: Mapping[str, str] = {
    ExperimentStop.STOPPED: "was stopped by a person",
    ExperimentStop.MAX_COST: "reached its spending cap",
    ExperimentStop.TARGET_SCORE: "ended when one team reached the target score",
    ExperimentStop.TARGET_WITHDRAWN: "ended for a score that was later withdrawn",
    ExperimentStop.ERROR: "failed",
}


def warnings(sections: Sequence[Section], options: Options) -> dict[str, list[RunWarning]]:
    """Return each section's warnings, by the section's name."""
    return {
        section.name: [
            *_versions(section, sections),
            *_exposed(section),
            *_other_terms(section, options),
            *judging.warnings(section),
            *network.warnings(section.network),
            *_unlike_networks(section),
            *_prompts(section.arms),
            *_unlike_openings(section),
            *_unread_counted(section.arms),
            *_seats(section.arms),
            *treatment.unequal_limits({group.name: group.arm for group in section.arms}),
            *_unlike_toolchains(section.arms),
            *(warning for each in section.records for warning in _own(each, section, options)),
            *_left_out(section.groups),
            *_unconfirmed(section),
            *_short_clocks(section.groups),
            *_past_the_stop(section.groups, options),
            *_mixed_addresses(section.arms),
            *_unpriced(section.arms, options),
            *(guesses(section.arms) if _compares_spend(section, options) else ()),
        ]
        for section in sections
    }


def _compares_spend(section: Section, options: Options) -> bool:
    """A mixed arm is compared at equal cost whatever the report's axis."""
    return options.about_spend or any(group.members for group in section.groups)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"“{name}”" for name in names)


def _exposed(section: Section) -> Iterator[RunWarning]:
    if any(record.exposed_scorer for record in section.records):
        yield RunWarning(
            WarningKind.EXPOSED_SCORER,
            f"The scorer of {section.versions[0].slug} runs solutions in its own sandbox, so a "
            "solution can reach it and forge a score. That is weaker than a separate scorer. Read "
            "the best ones before you trust them.",
        )


def _other_terms(section: Section, options: Options) -> Iterator[RunWarning]:
    longest = max(arm.time_limit for record in section.records for arm in record.arms)
    terms = {section.versions[0].slug: section.records[0].terms}
    return departures(terms, min(longest, options.cut or longest))


def _versions(section: Section, sections: Sequence[Section]) -> Iterator[RunWarning]:
    slug = section.versions[0].slug
    if len(section.versions) > 1:
        hashes = ", ".join(version.blob_id[:SHORT_HASH] for version in section.versions)
        floors = {version.floor for version in section.versions}
        yield RunWarning(
            WarningKind.UNLIKE_VERSIONS,
            f"Runs on different versions of {slug} are pooled, as asked: {hashes}."
            + (f" The worst of their floors counts, {section.floor:g}." if len(floors) > 1 else ""),
        )
    others = [s for s in sections if s is not section and s.versions[0].slug == slug]
    if others:
        can = any(other.direction is section.direction for other in others)
        yield RunWarning(
            WarningKind.UNLIKE_VERSIONS,
            f"Runs on another version of {slug} are reported apart, as a problem of their own."
            + (" Pool unlike runs to merge them." if can else ""),
        )


def _prompts(groups: Sequence[Group]) -> Iterator[RunWarning]:
    twins = defaultdict(list)
    for group in groups:
        if len({run_arm.prompts for run_arm in group.run_arms if run_arm.prompts}) > 1:
            yield RunWarning(
                WarningKind.UNLIKE_PROMPTS,
                f"“{group.name}” pools runs that had {len(group.prompts)} different prompts.",
            )
        if group.prompts:
            twins[group.driver, likeness.design(group.arm)].append(group)
    for alike in twins.values():
        runs = {run_arm.record for group in alike for run_arm in group.run_arms}
        if len(runs) > 1 and len({group.prompts for group in alike}) > 1:
            yield RunWarning(
                WarningKind.UNLIKE_PROMPTS,
                f"{_listed(group.name for group in alike)} had different prompts, so they are "
                "kept apart. Pool unlike runs to merge them.",
            )


def _unlike_openings(section: Section) -> Iterator[RunWarning]:
    """A member's prompt is its solos' plus one note, unless pat changed between their runs."""

    def told(group: Group) -> Iterator[tuple[object, str]]:
        for each in group.run_arms:
            for driver, digest in each.openings:
                yield _told_of(driver, group), each.record.prompts[digest]

    solos: dict[object, set[str]] = defaultdict(set)
    for group in section.arms:
        for settings, text in told(group) if group.arm.team_size == 1 else ():
            solos[settings].add(text)
    for group in section.arms:
        alike = (
            any(_one_insertion(solo, text) for solo in solos[settings])
            for settings, text in told(group)
            if settings in solos
        )
        if not all(alike) and not group.arm.orchestrated:
            yield RunWarning(
                WarningKind.UNLIKE_PROMPTS,
                f"The prompt of “{group.name}” is not the solos' plus the team note.",
            )


def _told_of(driver: str, group: Group) -> tuple[object, ...]:
    """Return the settings that a solo's prompt depends on."""
    arm = group.arm
    limits = arm.time_limit, arm.max_steps, arm.patience, arm.cpus, arm.memory
    return driver, *limits, likeness.has_toolchain(arm)


def _one_insertion(solo: str, team: str) -> bool:
    shared = next(
        (at for at, (a, b) in enumerate(zip(solo, team, strict=False)) if a != b), len(solo)
    )
    return team[shared:].endswith(solo[shared:])


def _unlike_toolchains(groups: Sequence[Group]) -> Iterator[RunWarning]:
    having = [group.name for group in groups if likeness.has_toolchain(group.arm)]
    lacking = [g.name for g in groups if likeness.uses_model(g.arm) and g.name not in having]
    if having and lacking:
        yield RunWarning(
            WarningKind.UNEQUAL_LIMITS,
            f"The agents of {_listed(having)} had the toolchain, and those of "
            f"{_listed(lacking)} did not.",
        )


def _unlike_networks(section: Section) -> Iterator[RunWarning]:
    if len({record.network for record in section.records}) > 1:
        each = (
            f"{', '.join(record.network) or 'none'} in run {record.experiment.pk}"
            for record in section.records
        )
        yield RunWarning(
            WarningKind.UNEQUAL_LIMITS,
            f"The runs had different addresses open, so their arms stay apart: {'; '.join(each)}.",
        )


def _unread_counted(groups: Sequence[Group]) -> Iterator[RunWarning]:
    if names := [group.name for group in groups if group.arm.sharing.count_unread]:
        yield RunWarning(
            WarningKind.UNREAD_COUNTED,
            f"In {_listed(names)}, tools' results counted unread posts. In the plain method, "
            "nothing of the forum reaches an agent unasked, so a gain may be due to the reminder.",
        )


def _seats(groups: Sequence[Group]) -> Iterator[RunWarning]:
    seated = [group for group in groups if likeness.seats(group.arm)]
    if seated:
        yield RunWarning(
            WarningKind.OUTSIDE_SEATS,
            f"Outside agents had seats in {_listed(group.name for group in seated)}. pat could not "
            "seal or meter them: they may have used the internet or heard from other teams, and "
            "their models, tokens and cost are unknown.",
        )
    if limited := [group.name for group in seated if group.arm.max_steps]:
        yield RunWarning(
            WarningKind.UNEQUAL_LIMITS,
            f"In {_listed(limited)}, a seat's step is one tool call and not a model's reply, so "
            "the step limit does not give it the same work as other agents.",
        )
    if len({run_arm.record for group in seated for run_arm in group.run_arms}) > 1:
        pooled = [group.name for group in seated if len(group.run_arms) > 1]
        yield RunWarning(
            WarningKind.OUTSIDE_SEATS,
            "Different agents may have taken the seats of different runs. "
            + (
                f"Their teams are pooled in {_listed(pooled)}, as asked."
                if pooled
                else "So such arms are merged only if you pool unlike runs."
            ),
        )


def _own(record: Record, section: Section, options: Options) -> Iterator[RunWarning]:
    experiment, run = record.experiment, record.experiment.pk
    if end := EARLY_ENDS.get(experiment.stop_reason):
        yield RunWarning(
            WarningKind.CUT_SHORT,
            f"Run {run} {end}, so its teams may have had less time than was planned.",
        )
    if names := [team.team.name for team in record.teams if team.person_posted]:
        yield RunWarning(
            WarningKind.PERSON_POSTED, f"In run {run}, a person posted a hint to {_listed(names)}."
        )
    if experiment.start_id:
        yield RunWarning(
            WarningKind.EARLIER_START,
            f"Run {run} began from an earlier solution, and not from the starter.",
        )
    if experiment.rescorings:
        yield RunWarning(
            WarningKind.RESCORED, f"Run {run} was scored again after its agents had ended."
        )
    for arm in record.arms:
        if added := record.added_teams(arm):
            yield RunWarning(
                WarningKind.ADDED_TEAMS,
                f"In run {run}, {added:,} of the {arm.team_count:,} teams of “{arm.name}” were "
                "added after results could be seen. If those led to it, p-values are too low.",
            )
        if overturned := whole_repeats.overturned(arm, record):
            yield RunWarning(
                WarningKind.OVERTURNED,
                f"In run {run}, {counted(overturned, 'decision')} of “{arm.name}” rested on scores "
                "that were later disqualified or scored anew. Decisions stand, so other teams "
                "might have gone on under today's scores.",
            )
    for entry in record.entries(LogKind.UNDERSIZED):
        yield RunWarning(WarningKind.UNEQUAL_LIMITS, f"In run {run}, {entry.detail}")
    for ruling in record.disqualifications:
        yield RunWarning(
            WarningKind.DISQUALIFIED,
            f"In run {run}, a person disqualified a solution{disqualified.extent(ruling)}: "
            f"{ruling.reason}",
        )
    for text in disqualified.by_arm(record):
        yield RunWarning(WarningKind.DISQUALIFIED, text)
    for flag in leap_warnings(record.leaps):
        yield flag.prefixed(f"Run {run}:") if len(section.records) > 1 else flag
    if options.cut and experiment.problem.at_deadline:
        yield RunWarning(
            WarningKind.CUT_SHORT,
            f"Run {run} was scored only at its end, so a cut leaves it no scores.",
        )
    # The statistics warn of each pool's lost teams and members.
    agents = [AgentGroup.of(agent, each.team) for each in record.teams for agent in each.members]
    for warning in (
        *treatment.while_running(experiment, record.arms, agents),
        *treatment.unstarted(record.arms, agents),
    ):
        yield warning.prefixed(f"Run {run}:") if len(section.records) > 1 else warning


def _left_out(groups: Sequence[Group]) -> Iterator[RunWarning]:
    for group in groups:
        cuts = [
            each.teams.shortest_cut
            for each in group.run_arms
            if each.teams.shortest_cut is not None
        ]
        if cuts:
            clock = format_duration(max(int(min(cuts)), 1))
            stalled = any(team.out_of_patience for team in group.counted)
            yield RunWarning(
                WarningKind.CUT_SHORT,
                f"“{group.name}” leaves out {counted(group.left_out(Reason.CUT_SHORT), 'team')} "
                f"cut short from outside, after as little as {clock}. "
                + "Those that had ended for lack of gain count, which may understate it. " * stalled
                + "To compare all teams at a common clock, cut every run there.",
            )
        if repeats := group.left_out(Reason.REPEATED):
            yield RunWarning(
                WarningKind.REPEATED_SEED,
                f"“{group.name}” leaves out {counted(repeats, 'team')} with the seed of an earlier "
                "run. They made the same random moves, so they count once.",
            )


def _unconfirmed(section: Section) -> Iterator[RunWarning]:
    scored = [team for group in section.groups for team in group.counted if team.score is not None]
    due = [team for team in scored if team.arm.experiment.problem.confirmations]
    if missing := sum(t.confirmed is None and not (t.awaited or t.superseded) for t in due):
        yield not_confirmed(missing, len(scored))


def _short_clocks(groups: Sequence[Group]) -> Iterator[RunWarning]:
    """Teams that ran out of steps or patience had all that was promised, however soon that was."""
    ended = {
        g.name: [t for t in g.counted if not (t.running or t.out_of_steps or t.out_of_patience)]
        for g in groups
    }
    longest: dict[float, float] = defaultdict(float)
    for team in (team for teams in ended.values() for team in teams):
        longest[team.arm.time_limit] = max(longest[team.arm.time_limit], team.seconds)
    for group in groups:
        most = longest[group.arm.time_limit]
        if short := [team.seconds for team in ended[group.name] if team.seconds < enough_of(most)]:
            yield RunWarning(
                WarningKind.CUT_SHORT,
                f"In “{group.name}”, {len(short):,} of {len(group.counted):,} teams had less time "
                f"than others: as little as {format_duration(min(short))}, against "
                f"{format_duration(most)}.",
            )


def _past_the_stop(groups: Sequence[Group], options: Options) -> Iterator[RunWarning]:
    """A team that patience ended shows neither what more time would have found, nor its cost."""
    for group in groups:
        if not (stops := [team.seconds for team in group.counted if team.out_of_patience]):
            continue
        teams = f"{len(stops):,} of {counted(len(group.counted), 'team')} of “{group.name}”"
        if options.cut and options.cut < group.arm.time_limit:
            yield RunWarning(
                WarningKind.NO_GAIN,
                f"The cut at {format_duration(options.cut)} is past the end of {teams}, which "
                f"ended for lack of gain after as little as {roughly(min(stops))}. They count with "
                "what they had then, and might have gained since.",
            )
        if options.axis is not Axis.AGENTS:
            yield RunWarning(
                WarningKind.NO_GAIN,
                f"Lack of gain ended {teams}, which spent nothing after that. So its curve holds "
                "for this patience only: teams that work to their limit would cost more, and might "
                "score better.",
            )


def _mixed_addresses(groups: Sequence[Group]) -> Iterator[RunWarning]:
    for group in groups:
        addresses = {
            (each.lineup.kinds[kind.pk], kind.model.base_url)
            for each in group.run_arms
            for kind in each.arm.kinds.all()
            if kind.model
        }
        if len(addresses) > len({driver for driver, _ in addresses}):
            yield RunWarning(
                WarningKind.UNLIKE_ADDRESSES,
                f"“{group.name}” pools runs that called its model at different addresses.",
            )


def _unpriced(groups: Sequence[Group], options: Options) -> Iterator[RunWarning]:
    arms = [t.arm for group in groups for t in group.counted if Axis.DOLLARS not in t.spent]
    kinds = (kind for arm in arms for kind in arm.kinds.all())
    names = {k.model.name for k in kinds if k.model and not spending.has_price(k, options)}
    if names:
        yield RunWarning(
            WarningKind.UNKNOWN_SPEND,
            f"There is no price for {_listed(sorted(names))}. Give one to compare in dollars.",
        )


def guesses(groups: Sequence[Group]) -> Iterator[RunWarning]:
    """Warn of the parts of the tokens and dollars that are estimated."""
    for group in groups:
        teams = group.counted
        if count := sum(team.estimated for team in teams):
            yield RunWarning(
                WarningKind.ESTIMATED_SPEND,
                f"In “{group.name}”, the tokens and cost of {count:,} of {len(teams):,} teams are "
                "partly estimated, as the server reported no usage.",
            )
        if unanswered := sum(t.unanswered_cost for t in teams if Axis.DOLLARS in t.spent):
            share = unanswered / sum(team.spent.get(Axis.DOLLARS, 0) for team in teams)
            yield RunWarning(
                WarningKind.ESTIMATED_SPEND,
                f"In “{group.name}”, {share:.1%} of the cost is estimated: calls that got no "
                "reply count at the most that they could have cost.",
            )
