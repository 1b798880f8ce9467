"""This module writes methods.md, which says how a report's numbers came about."""

import re
from collections.abc import Iterable, Iterator, Sequence

from inputs.quantities import format_duration, format_size
from sandbox.packages import Packages
from teams import VERSION
from teams.analysis import credit_tables, repeat_tables, schema
from teams.analysis.phrases import counted
from teams.analysis.pools import Score
from teams.analysis.schema import Problem
from teams.analysis.warning import WarningKind
from teams.models import Arm, LogKind, MemberKind
from teams.models.submissions import DISQUALIFIED
from teams.queries import losses
from teams.reporting import confounds, disqualified, likeness, paragraph, pooling, prices
from teams.reporting.exclusions import Reason
from teams.reporting.gather import PooledRuns
from teams.reporting.options import Options
from teams.reporting.pooling import RunArm, Section
from teams.reporting.records import Record

STATISTICS = """\
## Statistics

A team's search score is the best valid score that any member handed in. Its confirmed score is the
mean of fresh scorings of that solution, which its agents never saw. A team with no valid solution
counts as the problem's floor, and so does a confirmation that fails. A scorer's crash is such a
failure if the scorer works on the starter or, in confirmation, on another team. A team that lost
only some members counts. Those under Exclusions do not.

The best of N teams is the best by search score, and teams that tie on it share their mean. Its
expected value is the exact mean over all subsets of N of an arm's teams, in the score that each
problem names. The normal model is the mean plus the sample deviation, times the correlation of the
two scores, times the expected maximum of N standard normals. The median best of N has a 90%
interval from ranks. Lift is the mean of teams of k over the expected best of k solos; its p-value
is one-sided, by simulation. A gap is a fall from the search score to the confirmed one that is
beyond the scorer's noise, and over half the spread between teams. A lift, a gain or a difference is
positive when it is for the better, also where lower scores are better.

Agent-hours add up each member's time on the team's clock. Tokens are input, cached or not, plus
output. Costs leave out the check before launch. A changed price applies to the recorded tokens and
hours, and so leaves out calls that got no reply."""

MIXED = """\
In a mixed team, each agent is priced by its own model. Its lift is over the expected best of the
same members working alone, each drawn from the solos of its own kind. A gain is a solution that
beat its team's best so far, and belongs to whoever first handed in its files. A reader built on a
post if its attachment was the best solution that the reader had, and the reader then handed in
another that was no worse. This is inferred from the order of events."""

SCHEDULES = """\
Teams under a schedule are cut short and chosen, so they are in none of those figures. The unit is
one whole repeat, whose result is that of its best team by search score. It is set against the
expected best of as many independent teams as its mean spend buys. A fraction of a team is the
chance of one more. The 90% interval of the difference is Welch's, made wider for skewed scores and
ties. It takes disjoint groups of independent teams as units, and is not corrected for the number of
comparisons. That of the repeats' median comes from order statistics."""

SEED = """\
## What the seed fixes

A run's seed fixes the random numbers of each `search` move and the seed that each scoring is given.
It does not fix a language model's replies, how many steps fit in the time, or who reads which post
when. The same file and seed therefore give a like run, not the same one. Teams with no
language model that repeat a seed count once."""


def methods(runs: PooledRuns) -> str:
    """Return the methods as Markdown, with no key or address in them, or raise InputError."""
    report, options = runs.report, runs.options
    problems = list(zip(runs.sections, report.problems, strict=True))
    parts = [
        f"# Methods: {_plain(runs.title)}",
        "**Provisional:** not every team has ended and been scored." if report.provisional else "",
        *(_plain(paragraph.about(section, problem, options)) for section, problem in problems),
        _plain(f"{report.answer.sentence} {report.answer.how_sure}") if len(problems) > 1 else "",
        "## Options",
        f"This report was made by pat {VERSION}. The runs may have been made by an earlier pat; "
        "the hashes below name exactly the problems and prompts that they had.",
        _table(("Option", "Value"), _options(options)),
        _bullets(report.notes),
        *(part for section, problem in problems for part in _section(section, problem, options)),
        STATISTICS,
        MIXED if any(arm.members for problem in report.problems for arm in problem.arms) else "",
        SCHEDULES if any(problem.schedules for problem in report.problems) else "",
        SEED,
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _options(options: Options) -> list[tuple[str, str]]:
    return [
        ("Budget axis", options.axis.value.replace("_", "-")),
        ("Budget", f"{options.budget:,.10g}" if options.budget else "chosen from the data"),
        ("Cut", format_duration(options.cut) if options.cut else "none"),
        ("Unlike runs", "pooled" if options.pool_unlike else "kept apart"),
    ]


def _section(section: Section, problem: Problem, options: Options) -> Iterator[str]:
    run_arms = [(group.name, run_arm) for group in section.arms for run_arm in group.run_arms]
    yield f"## Problem: {_plain(section.name)}"
    yield _table(
        ("Title", "Direction", "Floor", "Confirmations", "Version (SHA-256 of its files)"),
        [(v.title, v.direction, v.floor, v.confirmations, v.blob_id) for v in section.versions],
    )
    yield "### Scores"
    yield f"The report's figures are {problem.score} scores; {problem.direction.in_words}."
    yield _table(
        (
            "Arm",
            "Teams",
            "Failed",
            "Failed confirmation",
            "Lost a member",
            "Mean search",
            "Mean confirmed",
            "Gaps",
        ),
        map(_scores, problem.arms),
    ) * bool(problem.arms)
    yield _bullets(text for record in section.records for text in _remarks(record))
    yield from _schedules(problem)
    yield from _mixed(problem)
    yield "### Runs"
    yield _table(
        ("Run", "Name", "Version", "Seed", "Started", "Status", "Cap", "Target", "Cost"),
        [_run(record) for record in section.records],
    )
    yield _bullets(
        f"Run {entry.experiment_id} was extended on {entry.created_at:%F %R %Z}: {entry.detail}"
        for record in section.records
        for entry in record.entries(LogKind.EXTENDED)
    )
    yield "### Software that solutions ran on"
    yield _bullets(text for record in section.records for text in _software(record))
    yield "### Arms"
    yield _table(
        (
            "Arm",
            "Run",
            "Team size",
            "Topology",
            "Driver",
            "Time",
            "Steps",
            "CPUs",
            "Memory",
            "Patience",
            "Teams counted",
            "Added later",
        ),
        [(name, *_arm(run_arm)) for name, run_arm in run_arms],
    )
    if models := dict.fromkeys(
        _model(kind, each.lineup.kinds[kind.pk], options)
        for _, each in run_arms
        for kind in each.arm.kinds.all()
        if kind.model
    ):
        yield "### Models"
        yield _table(("Driver", *likeness.PARAMETERS, "Price"), models)
    if policies := {name: each.arm.policy for name, each in run_arms if each.arm.policy}:
        yield "### Sharing and wording"
        rows = [(name, *setting) for name, policy in policies.items() for setting in policy.items()]
        yield _table(("Arm", "Setting", "Value"), rows)
    yield "### Prompts"
    yield (
        "A team's are those of its lead, and of its first member with each driver. The others' "
        "differ by their names."
    )
    yield _table(
        ("Arm", "SHA-256"),
        [(g.name, digest) for g in section.arms for digest in sorted(g.prompts) or ["none yet"]],
    )
    yield "### Exclusions"
    left_out = [text for name, each in run_arms for text in _left_out(name, each, problem.score)]
    ruled_out = [text for record in section.records for text in _disqualified(record)]
    yield _bullets([*left_out, *ruled_out]) or "None."
    # The report itself tells of estimated spending only if its budget depends on that.
    others = (each for each in problem.warnings if each.kind is not WarningKind.ESTIMATED_SPEND)
    if warnings := [*others, *confounds.guesses(section.arms)]:
        yield "### Warnings"
        yield _bullets(warning.text for warning in warnings)


def _schedules(problem: Problem) -> Iterator[str]:
    for arm in problem.schedules:
        yield f"### The schedule of “{_plain(arm.name)}”"
        yield _plain(f"{arm.schedule.capitalize()}. {repeat_tables.summary(arm)}")
        yield from (
            _table(each.header, each.rows) for each in repeat_tables.tables(arm, problem.score)
        )
        yield _bullets(repeat_tables.reasons(arm))


def _mixed(problem: Problem) -> Iterator[str]:
    if problem.mixing:
        yield "### Does mixing help?"
        yield _bullets(f"{duel.answer.sentence} {duel.answer.how_sure}" for duel in problem.mixing)
    for arm in (arm for arm in problem.arms if arm.kinds):
        yield f"### Who found what in “{_plain(arm.name)}”"
        yield from (_table(table.header, table.rows) for table in credit_tables.tables(arm))


def _run(record: Record) -> tuple[object, ...]:
    run = record.experiment
    reason = f" ({run.stop_reason})" if run.stop_reason not in ("", run.status) else ""
    return (
        run.pk,
        run.name,
        run.problem.blob_id[: pooling.SHORT_HASH],
        run.seed,
        f"{run.started_at:%F %R %Z}" if run.started_at else "not yet",
        f"{run.status}{reason}",
        "none" if run.max_cost is None else f"${run.max_cost:,.10g}",
        "none" if run.target_score is None else run.target_score,
        _cost(record),
    )


def _cost(record: Record) -> str:
    run = record.experiment
    cost = f"${run.cost:,.4f}" + (f" (judge: ${run.judge_cost:,.4f})" if run.judge_cost else "")
    if not (run.judge_bill_unknown or any(kind.bill_unknown for kind in record.kinds)):
        return cost
    return f"at least {cost}" if run.cost else "unknown"


def _arm(run_arm: RunArm) -> tuple[object, ...]:
    arm: Arm = run_arm.arm
    return (
        arm.experiment_id,
        arm.team_size,
        arm.topology,
        run_arm.driver,
        format_duration(arm.time_limit),
        arm.max_steps or "no limit",
        arm.cpus or "the problem's",
        format_size(arm.memory) if arm.memory else "the problem's",
        format_duration(arm.patience) if arm.patience else "no limit",
        f"{len(run_arm.teams.counted)} of {sum(t.team.arm is arm for t in run_arm.record.teams)}",
        run_arm.record.added_teams(arm),
    )


def _model(kind: MemberKind, driver: str, options: Options) -> tuple[str, ...]:
    assert kind.model
    settings = (likeness.setting(kind.model, key) for key in likeness.PARAMETERS)
    return driver, *settings, prices.described(kind, options)


def _scores(arm: schema.Arm) -> tuple[object, ...]:
    means = ("none" if m is None else f"{m:.7g}" for m in (arm.search_mean, arm.confirmed_mean))
    return (
        arm.name,
        arm.teams,
        arm.failures,
        arm.failed_confirmations,
        arm.lost_a_member,
        *means,
        arm.gaps,
    )


def _remarks(record: Record) -> Iterator[str]:
    board, run = record.leaderboard, record.experiment.pk
    if board.replacement:
        yield f"Run {run}: {board.replacement}"
    if crashes := sum(team.verdicts[losses.CRASHED] for team in record.teams):
        yield f"Run {run}: the scorer crashed on {counted(crashes, 'hand-in')}, taken as invalid."


def _software(record: Record) -> Iterator[str]:
    run = record.experiment
    yield f"Run {run.pk}: {_packages(run.packages)}."
    if run.launched_packages != run.packages:
        yield f"Run {run.pk}, before it was scored again: {_packages(run.launched_packages)}."
    if run.toolchain:
        yield f"Run {run.pk}, for its agents' work and not for scoring: {_packages(run.toolchain)}."
    yield from (f"Run {run.pk}: {entry.detail}" for entry in record.entries(LogKind.REBUILT))


def _packages(recorded: object) -> str:
    if not recorded:
        return "the packages were not recorded"
    packages = Packages.model_validate(recorded)
    versions = [f"{name} {version}" for name, version in sorted(packages.versions.items())]
    image = [f"the image {packages.image}"] if packages.image else []
    return ", ".join([packages.platform, *image, *versions])


def _left_out(name: str, run_arm: RunArm, score: Score) -> Iterator[str]:
    reasons: dict[str, list[int]] = {reason: run_arm.teams.left_out[reason] for reason in Reason}
    if score is Score.CONFIRMED and not run_arm.arm.schedule:
        scored = (team for team in run_arm.teams.counted if team.score is not None)
        reasons["with no confirmed score"] = [t.number for t in scored if t.confirmed is None]
    for why, numbers in reasons.items():
        if numbers:
            listed = ", ".join(f"#{number}" for number in numbers)
            yield f"In “{name}” of run {run_arm.arm.experiment_id}, {len(numbers)} {why}: {listed}."
    for why, numbers in run_arm.teams.repeats_left_out.items():
        repeats = f"{counted(len(numbers), 'repeat')} {why}: {', '.join(map(str, numbers))}"
        yield f"In “{name}” of run {run_arm.arm.experiment_id}, {repeats}."


def _disqualified(record: Record) -> Iterator[str]:
    run = record.experiment.pk
    for ruling in record.disqualifications:
        files = ruling.blob_id[: pooling.SHORT_HASH] + disqualified.extent(ruling)
        yield f"In run {run}, a person disqualified the solution {files}: {ruling.reason}"
    yield from disqualified.by_arm(record)
    if names := [f"“{each.team.name}”" for each in record.teams if each.verdicts[DISQUALIFIED]]:
        yield f"In run {run}, these teams count without such hand-ins: {', '.join(names)}."


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([_plain(str(cell)) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _bullets(texts: Iterable[str]) -> str:
    return "\n".join(f"- {_plain(text)}" for text in texts)


def _plain(text: str) -> str:
    """Escape what Markdown would take for markup in a user's name. `a_b` needs no escape."""
    marks = r"[\\`*\[\]<>|~&]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(marks, r"\\\g<0>", " ".join(text.split()))
