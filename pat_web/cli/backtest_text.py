"""This module writes a backtest as text for a terminal."""

from pat_web.terminal import aligned, printable
from teams.analysis import backtest_text
from teams.analysis.backtest.result import Backtest
from teams.analysis.phrases import teams_of


def describe(found: Backtest) -> str:
    opening = [backtest_text.advice(found), found.reason]
    lines = [*opening, "", *_plans(found), "", *_foresight(found), *found.notes]
    return "\n".join(map(printable, lines))


def _plans(found: Backtest) -> list[str]:
    listed = backtest_text.short_list(found)
    rows = [
        [
            plan.name,
            f"{round(plan.cost, 2):,g}",
            score,
            ", ".join(backtest_text.remarks(plan, found)),
        ]
        for plan, score in zip(listed, backtest_text.expected_bests(found), strict=True)
    ]
    heading = (
        f"These are {len(listed):,} of {len(found.plans):,} plans; {found.direction.in_words}."
    )
    why = [] if listed[0] == found.advised else [backtest_text.FLATTERED]
    return [heading, *aligned([["PLAN", "COST", "EXPECTED BEST", ""], *rows]), *why]


def _foresight(found: Backtest) -> list[str]:
    sizes = [size for size in found.sizes if size.foresight]
    if not sizes:
        return []
    rows = [
        [
            teams_of(size.teams, size.team_size),
            *("-" if f.correlation is None else f"{f.correlation:z.2f}" for f in size.foresight),
        ]
        for size in sizes
    ]
    header = ["PILOT", *(f"AT {each.at:.0%}" for each in sizes[0].foresight)]
    heading = "This is how well the rank at each time predicts the end (Spearman's correlation)."
    return [heading, *aligned([header, *rows]), ""]
