"""This module writes a report as text for a terminal."""

from collections.abc import Iterator, Sequence

from pat_web.terminal import aligned, printable
from teams.analysis import credit_tables, repeat_tables, table_text
from teams.analysis.phrases import amount, sign_of
from teams.analysis.pools import Axis, Score
from teams.analysis.schema import Problem, Report
from teams.analysis.score_table import ScoreTable


def describe(report: Report) -> str:
    lines = ["Provisional: not every team has ended and been scored."] if report.provisional else []
    lines += [report.answer.sentence, report.answer.how_sure, *report.notes]
    for problem in report.problems:
        lines.append("")
        if len(report.problems) > 1:
            lines.append(f"{problem.name}: {problem.answer.sentence} {problem.answer.how_sure}")
        lines.append(f"These are {problem.score} scores; {problem.direction.in_words}.")
        lines += aligned(list(_rows(problem, report.axis))) if problem.arms else []
        lines += _baselines(problem)
        lines += [f"Warning: {warning}" for warning in problem.warnings]
        lines += _schedules(problem)
        lines += _mixed(problem)
    return "\n".join(map(printable, lines))


def describe_table(table: ScoreTable) -> str:
    lines = []
    for part in table_text.parts(table):
        rows = [
            ["", *(text for arm in table.arms for text in (arm, "", ""))],
            [part.name, *part.headings * len(table.arms)],
        ]
        for line in [*part.lines, *part.summary]:
            rows.append([line.title, *(text for figures in line.arms for text in figures)])
        lines += ["", *aligned(rows)]
    return "\n".join(map(printable, [*lines, "", *table.notes]))


def _rows(problem: Problem, axis: Axis) -> Iterator[Sequence[str]]:
    at = f"BEST AT {amount(problem.budget, axis).upper()}" if problem.budget else ""
    confirmed = problem.score is Score.CONFIRMED
    other = "MEAN IN SEARCH" if confirmed else "MEAN CONFIRMED"
    yield "ARM", "SIZE", "TEAMS", "FAILED", "MEAN", "SD", "LIFT", "P", at, other
    splits = {split.arm: split for split in problem.by_size}
    for arm in problem.arms:
        split = splits.get(arm.name)
        yield (
            arm.name,
            *(f"{count:,}" for count in (arm.team_size, arm.teams, arm.at_floor)),
            _number(arm.mean, ".6g"),
            _number(arm.sd, ".3g"),
            "-" if arm.lift is None else f"{arm.lift:+.3g} ({sign_of(arm.lift)})",
            _number(arm.p_value, ".2g"),
            _number(split.expected_best if split else None, ".6g")
            + (" (extrapolated)" if split and split.extrapolated else ""),
            _number(arm.search_mean if confirmed else arm.confirmed_mean, ".6g"),
        )


def _baselines(problem: Problem) -> Iterator[str]:
    """Say what a lift is, and which solos each is over where there are several to choose from."""
    if any(arm.lift is not None for arm in problem.arms):
        yield "LIFT is how much better the mean team did than the best of as many solos."
    if sum(arm.team_size == 1 for arm in problem.arms) > 1:
        for arm in (arm for arm in problem.arms if arm.lift is not None):
            solos = arm.against if arm.members else f"{arm.team_size} × {arm.against}"
            yield f"The lift of “{arm.name}” is over the best of {solos}, each working alone."


def _mixed(problem: Problem) -> Iterator[str]:
    for arm in (arm for arm in problem.arms if arm.members):
        yield from ("", f"“{arm.name}” is {arm.driver}.")
        yield from filter(None, [arm.no_lift])
        for duel in (duel for duel in problem.mixing if duel.arm == arm.name):
            yield f"{duel.answer.sentence} {duel.answer.how_sure}"
        yield from _tables(credit_tables.tables(arm))


def _schedules(problem: Problem) -> Iterator[str]:
    for arm in problem.schedules:
        yield from ("", f"“{arm.name}”: {arm.schedule}", f"Its agents: {arm.driver}")
        yield repeat_tables.summary(arm)
        yield from repeat_tables.reasons(arm)
        yield from _tables(repeat_tables.tables(arm, problem.score))


def _tables(tables: Sequence[credit_tables.Table]) -> Iterator[str]:
    for table in tables:
        header = [heading.upper() for heading in table.header]
        yield from ("", *aligned([header, *(list(map(str, row)) for row in table.rows)]))


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
