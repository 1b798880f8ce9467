"""This module words a mixed arm's credit as tables, for the page, the terminal and the methods."""

from typing import NamedTuple

from teams.analysis.phrases import amount
from teams.analysis.pools import Axis
from teams.analysis.schema import Arm, Kind


class Cell(NamedTuple):
    text: str
    remark: str = ""
    url: str = ""

    def __str__(self) -> str:
        return f"{self.text} ({self.remark})" if self.remark else self.text


class Table(NamedTuple):
    header: list[str]
    rows: list[list[Cell]]
    names: int  # how many of the columns hold names, before those with numbers


def tables(arm: Arm) -> list[Table]:
    """Return what each kind of member did and, if there was a forum, who took up whose posts."""
    return [table for table in (_work(arm), _uptake(arm)) if table.rows]


def _work(arm: Arm) -> Table:
    header = ["Member", "Agents", "Cost", "Steps", "Hand-ins", "Gains", "Teams' bests"]
    posts = ["Posts"] if any(kind.taken_up_by for kind in arm.kinds) else []
    return Table(header + posts, [_work_of(kind) for kind in arm.kinds], 1)


def _work_of(kind: Kind) -> list[Cell]:
    def counted(total: int, unit: str = "") -> Cell:
        return Cell(f"{total:,}{unit}", f"{_rate(total / kind.agents)} each")

    def dollars(each: float) -> Cell:
        return Cell(amount(each * kind.agents, Axis.DOLLARS), f"{amount(each, Axis.DOLLARS)} each")

    cost = kind.mean_spend.get(Axis.DOLLARS)
    return [
        Cell(kind.driver, "the lead" * kind.lead),
        Cell(f"{kind.agents:,}", f"{kind.count:,} a team"),
        Cell("unknown") if cost is None else dollars(cost),
        counted(kind.steps, " tool calls" * kind.outside),
        *map(counted, (kind.hand_ins, kind.gains, kind.bests)),
        *([counted(kind.posts)] if kind.taken_up_by else []),
    ]


def _uptake(arm: Arm) -> Table:
    rows = [
        [
            Cell(kind.driver),
            Cell(by.driver),
            *(Cell(f"{n:,}", f"{_rate(n / by.pairs)} a pair") for n in (by.built_on, by.copied)),
        ]
        for kind in arm.kinds
        for by in kind.taken_up_by
        if by.pairs
    ]
    return Table(["Posts by", "Taken up by", "Built on", "Copied"], rows, 2)


def _rate(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
