"""These functions lay out a report for parts/report.html, on a page or in a file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from teams.analysis import credit_tables, figures, repeat_tables, table_text
from teams.analysis.pools import Axis, Score
from teams.analysis.schema import Arm, Point, Problem, Report, ScheduledArm
from teams.analysis.score_table import ScoreTable
from teams.web.scores import MOST_DIGITS

LEAST_DIGITS = 4
MOST_ROWS = 20
MOST_DRAWN = 12  # problems, each of which has six figures


@dataclass(frozen=True)
class CurveRow:
    point: Point
    share: float | None  # of what the whole pool gains over one team


@dataclass(frozen=True)
class ArmRow:
    arm: Arm
    agent_hours: float | None  # these three are for one agent, so that sizes compare
    tokens: float | None
    dollars: float | None
    solos_best: float | None  # what its lift is over
    curve: list[CurveRow]
    credit: list[credit_tables.Table]


@dataclass(frozen=True)
class ScheduleRow:
    arm: ScheduledArm
    summary: str
    matches: credit_tables.Table
    repeats: credit_tables.Table
    reasons: list[str]


@dataclass(frozen=True)
class Section:
    problem: Problem
    prefix: str  # of its elements' ids
    digits: int
    arms: list[ArmRow]
    schedules: list[ScheduleRow]
    repeats_figure: figures.Figure | None
    figures: dict[str, figures.Figure]

    @property
    def repeated(self) -> bool:
        return any(arm.repeats for arm in self.problem.schedules)

    @property
    def scored(self) -> bool:
        return any(arm.mean is not None for arm in self.problem.arms)

    @property
    def confirmed(self) -> bool:
        return any(dot.confirmed is not None for arm in self.problem.arms for dot in arm.dots)

    @property
    def by_confirmed(self) -> bool:
        return self.problem.score is Score.CONFIRMED

    @property
    def mixed(self) -> bool:
        return any(arm.members for arm in self.problem.arms)

    @property
    def unmodelled(self) -> set[str]:
        """Name the arms whose normal model is not shown, as a failure's spread would flatter it."""
        return {arm.name for arm in self.problem.arms if arm.at_floor}

    @property
    def teamed(self) -> list[ArmRow]:
        return [row for row in self.arms if row.arm.team_size > 1]


def context(report: Report, table: ScoreTable | None = None) -> dict[str, Any]:
    """Where the table has many problems, they get no figures of their own."""
    many = table is not None and len(report.problems) > MOST_DRAWN
    shown: dict[str, Any] = {
        "table": table,
        "table_parts": table and table_text.parts(table),
        "many": many,
        "report": report,
        "unit": figures.UNITS[report.axis],
        "sections": [
            _section(report, index, drawn=not many) for index in range(len(report.problems))
        ],
    }
    if report.across and report.across.arms:
        shown["across_figure"] = figures.across(report.across, report.axis)
        shown["across_rows"] = [
            (arm, figures.thinned(arm.curve, MOST_ROWS)) for arm in report.across.arms
        ]
    return shown


def digits_for(scores: Sequence[float]) -> int:
    """Return enough digits to show a hundredth of the scores' range, as an estimate needs."""
    if not scores or not 0 < (span := max(scores) - min(scores)) < math.inf:
        return LEAST_DIGITS
    needed = math.ceil(math.log10(max(map(abs, scores)) / span)) + 2
    return min(max(needed, LEAST_DIGITS), MOST_DIGITS)


def _section(report: Report, index: int, *, drawn: bool) -> Section:
    problem = report.problems[index]
    means = [arm.mean for arm in problem.arms if arm.mean is not None]
    bests = [split.expected_best for split in problem.by_size]
    results = [repeat.value for arm in problem.schedules for repeat in arm.repeats]
    return Section(
        problem=problem,
        prefix=f"problem-{index + 1}-" if len(report.problems) > 1 else "",
        digits=max(digits_for(means), digits_for(bests)),
        arms=[_arm_row(arm, problem.direction.sign) for arm in problem.arms],
        schedules=[_schedule_row(arm, problem, digits_for(results)) for arm in problem.schedules],
        repeats_figure=figures.repeats(problem) if results and drawn else None,
        figures={
            "distributions": figures.distributions(problem),
            "expected": figures.expected_best(problem, report.axis),
            "median": figures.median_best(problem, report.axis),
            "marginal": figures.marginal_gain(problem, report.axis),
            "by_size": figures.by_size(problem.by_size, problem.direction, problem.score),
            "both_scores": figures.confirmed_against_search(problem),
        }
        if means and drawn
        else {},
    )


def _schedule_row(arm: ScheduledArm, problem: Problem, digits: int) -> ScheduleRow:
    return ScheduleRow(
        arm=arm,
        summary=repeat_tables.summary(arm, digits),
        matches=repeat_tables.matches(arm, digits),
        repeats=repeat_tables.repeats(arm, problem.score, digits),
        reasons=repeat_tables.reasons(arm),
    )


def _arm_row(arm: Arm, sign: int) -> ArmRow:
    each = {axis: spend / arm.team_size for axis, spend in arm.mean_spend.items()}
    return ArmRow(
        arm=arm,
        agent_hours=each.get(Axis.AGENT_HOURS),
        tokens=each.get(Axis.TOKENS),
        dollars=each.get(Axis.DOLLARS),
        solos_best=None if arm.mean is None or arm.lift is None else arm.mean - sign * arm.lift,
        curve=[
            CurveRow(p, _share(p, arm.curve, sign)) for p in figures.thinned(arm.curve, MOST_ROWS)
        ],
        credit=credit_tables.tables(arm),
    )


def _share(point: Point, curve: list[Point], sign: int) -> float | None:
    """Return the point's share of the whole gain, or None if more teams gain nothing."""
    one, whole = curve[0].expected_best, curve[-1].expected_best
    if math.isclose(whole, one) or sign * (whole - one) < 0:
        return None
    return (point.expected_best - one) / (whole - one) + 0.0
