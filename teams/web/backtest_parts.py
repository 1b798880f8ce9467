"""These functions lay out a backtest for parts/backtest.html, with a way to launch each plan."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from django.urls import reverse

from inputs.faults import Fault, InputError
from teams.analysis import backtest_text, figures
from teams.analysis.backtest.result import Backtest, Plan, Verdict
from teams.analysis.pools import Axis
from teams.analysis.schema import Advice
from teams.reporting import pilots
from teams.reporting.options import Options
from teams.reporting.pilots import StoredPilot
from teams.reporting.pooling import Section
from teams.web.advised import NextRun, of_plan


@dataclass(frozen=True)
class Row:
    plan: Plan
    expected_best: str
    remarks: list[str]
    run: NextRun


@dataclass(frozen=True)
class Answer:
    found: Backtest
    sentence: str
    rows: list[Row]
    figure: figures.Figure
    flattered: str = backtest_text.FLATTERED

    @property
    def advised(self) -> Row:
        return next(row for row in self.rows if row.plan.name == self.found.advice)


@dataclass(frozen=True)
class Panel:
    """A panel has an answer, or the reasons for none, or the address of the page that has it."""

    answer: Answer | None = None
    reasons: Sequence[Fault] = ()
    others: Sequence[tuple[str, str]] = ()  # the title and the address of each other pilot
    own_budget: str = ""  # the address with no budget, where the given one can't be judged
    elsewhere: str = ""

    @property
    def leads(self) -> bool:
        """Tell whether it advises a schedule, and so comes before the choice of a fixed split."""
        return bool(self.answer and self.answer.found.advised.schedule)


def panel(section: Section, advice: Advice, options: Options, arms: Collection[str]) -> Panel:
    """Backtest the named arms, or else the largest pilot in the runs.

    If the options have no budget, the backtest takes one that the pilot can judge.
    """
    others = []
    unbudgeted = options.model_copy(update={"budget": None, "axis": Axis.AGENTS})
    retry = address(section, unbudgeted, arms) if options.budget else ""
    try:
        pilot = pilots.choices(section, arms)[0]
        others = [
            (other.title, address(section, options, other.names))
            for other in pilots.choices(section)
            if other.names != pilot.names
        ]
        found = pilot.backtest(_agents(advice) if options.budget else None)
    except InputError as error:
        at_fault = error.faults[0].field == "budget"
        return Panel(reasons=error.faults, others=others, own_budget=retry if at_fault else "")
    at_fault = found.verdict is Verdict.TOO_FEW
    answer = _answer(found, pilot, advice)
    return Panel(answer=answer, others=others, own_budget=retry if at_fault else "")


def address(section: Section, options: Options, arms: Collection[str] = ()) -> str:
    """Return the address of the planner for this problem alone, at its backtest."""
    runs = [record.experiment.pk for record in section.records]
    query = urlencode({"run": runs, **options.query(), "arm": arms}, doseq=True)
    return f"{reverse('pooled-plan')}?{query}#backtest"


def _agents(advice: Advice) -> float:
    """A budget of any other kind counts as the agents that it buys in the planner's choice."""
    if advice.axis is Axis.AGENTS:
        return advice.budget
    if not advice.recommended:
        raise InputError("buys a number of agents that the pilot can't tell", field="budget")
    return advice.recommended.teams * advice.recommended.team_size


def _answer(found: Backtest, pilot: StoredPilot, advice: Advice) -> Answer:
    listed = zip(backtest_text.short_list(found), backtest_text.expected_bests(found), strict=True)
    rows = [
        Row(
            plan,
            score,
            backtest_text.remarks(plan, found),
            of_plan(plan, pilot.arm_of(plan.team_size), advice),
        )
        for plan, score in listed
    ]
    groups = [group.name for group in pilot.section.arms]
    colours = {each.group.arm.team_size: groups.index(each.group.name) for each in pilot.arms}
    return Answer(
        found=found,
        sentence=backtest_text.advice(found),
        rows=rows,
        figure=figures.foresight(found.sizes, colours),
    )
