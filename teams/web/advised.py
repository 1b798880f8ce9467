"""The planner's advice, and the backtest's, each become an address that fills the launch form."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from django.db.models import Avg
from django.urls import reverse

from teams.analysis.backtest.result import Halving, Plan
from teams.analysis.phrases import teams_of
from teams.analysis.pools import Axis
from teams.analysis.schedules import position
from teams.analysis.schema import Advice, Option
from teams.models import Agent, Arm
from teams.planning import drift
from teams.web.forms import schedules
from teams.web.forms.fields import as_typed, as_typed_duration


@dataclass(frozen=True)
class NextRun:
    """This is one arm of a pilot, with the teams and the limits that are advised for it."""

    arm: Arm
    teams: int
    time_limit: float
    max_steps: int | None
    cap: float | None
    work: float  # in agents that each work for the pilot's whole limit
    schedule: Halving | None = None

    @property
    def address(self) -> str:
        query = {
            "again": self.arm.experiment_id,
            "arm": self.arm.index,
            "teams": self.teams,
            "time_limit": as_typed_duration(self.time_limit),
            "max_steps": as_typed(self.max_steps),
            "cap": as_typed(self.cap),
            **schedules.fields(self.schedule.model_dump() if self.schedule else None),
        }
        given = {name: value for name, value in query.items() if value != ""}
        return f"{reverse('launch')}?{urlencode(given)}"


def of_option(option: Option, arm: Arm, advice: Advice, cut: float | None) -> NextRun:
    """If the pilot was judged up to a `cut`, the advice is for a run of that length."""
    seconds = min(cut or arm.time_limit, arm.time_limit)
    work = option.agents * seconds / arm.time_limit
    return NextRun(arm, option.teams, seconds, arm.max_steps, _cap(arm, advice), work)


def of_plan(plan: Plan, arm: Arm, advice: Advice) -> NextRun:
    """A plan that stops early shortens the limit by which the pilot was replayed."""
    seconds, steps = arm.time_limit, arm.max_steps
    if plan.limit < 1 and steps:
        steps = int(position(plan.limit, steps, in_steps=True))
    elif plan.limit < 1:
        seconds = position(plan.limit, seconds)
    return NextRun(arm, plan.teams, seconds, steps, _cap(arm, advice), plan.cost, plan.schedule)


def cautions(runs: Sequence[NextRun]) -> list[str]:
    """Say what would keep these runs from giving what their pilot promises."""
    arms = {run.arm for run in runs}
    found = [
        said
        for pilot in dict.fromkeys(run.arm.experiment for run in runs)
        for said in drift.since(pilot, [arm for arm in arms if arm.experiment_id == pilot.pk])
    ]
    began = Agent.objects.filter(team__arm__in=arms, step_count__gt=0)
    each_agent = dict(began.values_list("team__arm").annotate(Avg("cost")))
    for run in runs:
        cost = run.work * float(each_agent.get(run.arm.pk, 0))
        if run.cap and round(cost, 2) > round(run.cap, 2):
            found.append(
                f"At the pilot's rate, a run of {teams_of(run.teams, run.arm.team_size)} costs "
                f"about ${cost:,.2f}, so the cap of ${run.cap:,.2f} would end it early. "
                "Raise the cap in the launch form."
            )
    return list(dict.fromkeys(found))


def _cap(arm: Arm, advice: Advice) -> float | None:
    """The cap is a budget in dollars, or else the pilot's."""
    billed = arm.experiment.judge_config or any(kind.model for kind in arm.kinds.all())
    return advice.budget if advice.axis is Axis.DOLLARS and billed else arm.experiment.max_cost
