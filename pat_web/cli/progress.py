"""Progress goes to standard error, as a live table in a terminal and as plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pat_web.terminal import printable, say

if TYPE_CHECKING:
    from rich.table import Table

    from teams.queries.results import Result, TeamResult

LINE_SECONDS = 5.0
TABLE_SECONDS = 1.0
MOST_SHOWN = 5  # a study works through its problems in order, so the first are at work
DOWN = "The database is down. The run goes on when `pat up` is back; Ctrl-C to leave."

Show = Callable[[list[int]], None]  # takes the live experiments; none while the database is down


@contextmanager
def display() -> Iterator[Show]:
    from rich.console import Console, Group
    from rich.live import Live

    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    if not sys.stderr.isatty() or console.is_dumb_terminal:
        yield _every(LINE_SECONDS, _Lines())
        return
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:

        def draw(results: list["Result"], more: list[str]) -> None:
            live.update(Group(*map(_table, results), *more) if results else DOWN, refresh=True)

        yield _every(TABLE_SECONDS, draw)


def _every(seconds: float, draw: Callable[[list["Result"], list[str]], None]) -> Show:
    from teams.queries.privacy import Clearance
    from teams.queries.results import result

    drawn_at = time.monotonic() - seconds

    def show(ids: list[int]) -> None:
        nonlocal drawn_at
        if time.monotonic() - drawn_at >= seconds:
            more = f"{len(ids) - MOST_SHOWN:,} more experiments have yet to end."
            shown = [result(pk, Clearance.ADMINISTRATOR) for pk in ids[:MOST_SHOWN]]
            draw(shown, [more] * (len(ids) > MOST_SHOWN))
            drawn_at = time.monotonic()

    return show


class _Lines:
    def __init__(self) -> None:
        self._said = ""

    def __call__(self, results: list["Result"], more: list[str]) -> None:
        lines = [
            (f"{each.problem}  " if len(results) > 1 else "") + _line(each) for each in results
        ]
        if (text := "\n".join(lines + more) or DOWN) != self._said:
            say(text)
            self._said = text


def _line(result: "Result") -> str:
    from inputs.quantities import format_duration

    teams = [team for arm in result.arms for team in arm.teams]
    clock = format_duration(max(round(max(team.seconds for team in teams)), 1))
    best = f"{result.best.score:.8g}" if result.best else "none"
    at_work, steps, posts = _counts(teams)
    cost = (
        "cost unknown" if result.cost is None else _cost(result.cost, bool(result.unpriced_models))
    )
    return printable(
        f"{clock}  {result.status}  best {best}  {cost}  {at_work} agents at work  "
        f"{steps} steps  {posts} posts  {result.detail}".strip()
    )


def _table(result: "Result") -> "Table":
    from rich import box
    from rich.table import Column, Table

    names = ("Teams ended", "At work", "Steps", "Posts", "Best", "Cost")
    columns = (Column(name, justify="right") for name in names)
    title = printable(f"{result.name} ({result.problem}; {result.direction.in_words})")
    table = Table("Arm", *columns, title=title, caption=_line(result), box=box.SIMPLE_HEAD)
    for arm in result.arms:
        scores = [team.score for team in arm.teams if team.score is not None]
        best = (max if result.direction == "maximize" else min)(scores, default=None)
        ended = sum(team.status in ("finished", "lost", "unstarted") for team in arm.teams)
        table.add_row(
            printable(arm.name + ("" if arm.uses_language_model else " (no language model)")),
            f"{ended} of {len(arm.teams)}",
            *(f"{count:,}" for count in _counts(arm.teams)),
            "-" if best is None else f"{best:.8g}",
            _arm_cost(arm.teams),
        )
    return table


def _arm_cost(teams: list["TeamResult"]) -> str:
    return _cost(sum(team.known_cost for team in teams), any(team.cost is None for team in teams))


def _cost(dollars: float, partly_unknown: bool) -> str:
    if not partly_unknown:
        return f"${dollars:,.2f}"
    return f"${dollars:,.2f} or more" if dollars else "unknown"


def _counts(teams: list["TeamResult"]) -> tuple[int, int, int]:
    agents = [agent for team in teams for agent in team.agents]
    at_work = sum(agent.status == "running" for agent in agents)
    return at_work, sum(agent.steps for agent in agents), sum(team.posts for team in teams)
