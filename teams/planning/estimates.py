"""An estimate says what a planned experiment is likely to cost and take. It calls no model."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cache
from typing import Literal

from django.utils import timezone
from pydantic import BaseModel

from inputs.quantities import roughly
from llm.pricing import table_tariff
from teams.analysis.schedules import halving_stages
from teams.analysis.warning import PublishedWarning, RunWarning, WarningKind
from teams.models import Arm, Experiment, SavedModel
from teams.planning import idle
from teams.planning.judging import STEPS_PER_HAND_IN, Judging
from teams.planning.paces import Pace, pace_of
from teams.planning.plans import ArmPlan, KindPlan, Outline
from teams.planning.stages import ArmWork, hours
from teams.planning.terms import Terms, departures
from teams.planning.timetable import Timetable
from teams.planning.waves import play
from teams.planning.work import Work, team_work
from teams.queries import capacity, network
from teams.queries.health import BEYOND_THE_CAP
from teams.spec.members import Harness, KindSpec
from teams.spec.schedule import ScheduleKind
from teams.spec.schema import ArmSpec, Extension

MOST_WITHOUT_CAP = 50  # dollars
CAP_MARGIN = 1.5
SCHEDULE_METHODS = {
    ScheduleKind.HALVING: "Under halving, a retired team costs only its work up to its mark.",
    ScheduleKind.FORK: (
        "A fork has what is left of the limit, and begins with an empty context. To be cautious, "
        "the same teams are taken to be kept at each mark, as their long contexts cost most."
    ),
    ScheduleKind.RESTART: (
        "How often teams restart is unknown. To be cautious, agents cost as if none did, as long "
        "contexts cost most, and any judging as if all did as often as they can."
    ),
}


class MemberEstimate(BaseModel):
    name: str
    agents: int  # at the start; replacements count as the agents that they follow
    agent_hours: float
    steps_per_agent: int
    seconds_per_agent: float
    cost: float | None
    earlier_agents: int  # 0 where the figures rest on assumptions

    @property
    def agent_time(self) -> str:
        return in_agent_hours(self.agent_hours)


class ArmEstimate(MemberEstimate):
    """This sums up its `members`, of which there is one for each kind. Per agent, it has means."""

    most_teams: int  # of all its repeats, with every replacement that its schedule can make
    schedule: str | None  # what it does, in a line
    members: list[MemberEstimate]


class Estimate(BaseModel):
    """`cost`, `seconds` and `agent_hours` respect the cap and finish_by. The other figures don't.

    A cost is None where a model has no prices, or an agent is external. `proposed_max_cost` is set
    if a cap is required.
    """

    agents: int
    waves: int
    cost: float | None
    seconds: float
    agent_hours: float
    full_cost: float | None
    full_seconds: float
    full_agent_hours: float
    ended_by: Literal["max_cost", "finish_by"] | None
    known_cost: float  # `cost`, of the models that have prices
    judge_cost: float | None = 0  # the part of `full_cost` that the scorer's model takes
    proposed_max_cost: int | None
    arms: list[ArmEstimate]
    method: list[str]
    warnings: list[PublishedWarning]

    @property
    def duration(self) -> str:
        return roughly(self.seconds)

    @property
    def agent_time(self) -> str:
        return in_agent_hours(self.agent_hours)


def in_agent_hours(amount: float) -> str:
    """Write them to three digits, or whole from 100 on."""
    number = f"{amount:,.0f}" if amount >= 100 else f"{Decimal(f'{amount:.3g}'):f}"
    return f"{number} agent-hour{'s' * (number != '1')}"


def estimate(*outlines: Outline) -> Estimate:
    """Estimate one launch. A study's problems are taken together, as they share the workers."""
    plan, pace = _as_one(outlines), cache(pace_of)
    spec, slugs = plan.spec, tuple(each.problem.slug for each in outlines)
    needs = statistics.mode(capacity.agent_needs(each.problem) for each in outlines)
    arms = [ArmWork(team_work(arm, slugs, pace)) for arm in plan.arms]
    works = [work for arm in arms for work in arm.team.works]
    played = play(arms, spec.max_running_agents, needs)
    judged = [Judging.of(each, each.judge) for each in outlines if each.judge]
    judging = [
        arm.spec.repeats / len(outlines) * sum(each.cost(arm) for each in judged) for arm in arms
    ]
    timetable = Timetable(arms, played.starts, judging)
    full_seconds = timetable.seconds
    full_cost = timetable.cost(full_seconds)

    seconds, cost = full_seconds, full_cost
    ended_by: Literal["max_cost", "finish_by"] | None = None
    if spec.finish_by and (left := (spec.finish_by - timezone.now()).total_seconds()) < seconds:
        seconds, cost, ended_by = max(left, 0), timetable.cost(left), "finish_by"
    if spec.max_cost and spec.max_cost < cost:
        seconds, cost, ended_by = timetable.time_to_spend(spec.max_cost), spec.max_cost, "max_cost"

    opened = {address for each in outlines for address in each.problem.config.agent.network}
    problems = [each.problem for each in outlines]
    terms = {each.slug: Terms.of(each.config.agent, each.config.limits) for each in problems}
    longest = max(arm.time_limit for arm in plan.arms)
    warnings = [
        *idle.warnings(outlines),
        *departures(terms, longest),
        *network.warnings(sorted(opened)),
    ]
    if ended_by:
        cut = _cut(timetable, seconds, spec.max_cost, ended_by)
        if ended_by == "max_cost" and len(outlines) > 1:
            cut = (
                f"The cap of ${cost:,.2f} would end each problem early, at its share of "
                f"${cost / len(outlines):,.2f}. In full the study needs about ${full_cost:,.2f}."
            )
        warnings.append(RunWarning(WarningKind.CUT_SHORT, cut))
    if played.too_large:
        warnings.append(RunWarning(WarningKind.HELD_UP, played.too_large))
    warnings += [RunWarning(WarningKind.CUT_SHORT, arm.missed) for arm in arms if arm.missed]
    unpriced = {work.model.name for work in works if work.model and not work.kind.priced}
    unpriced_judges = {each.name for each in judged if not each.priced}
    for name in sorted({*unpriced, *unpriced_judges}):
        unknown = f"{name} has no prices, so the cost is unknown."
        warnings.append(RunWarning(WarningKind.UNKNOWN_SPEND, unknown))
    if spec.max_cost and spec.has_seats:
        warnings.append(BEYOND_THE_CAP)
    for text in dict.fromkeys(filter(None, map(_missed_tier, works))):
        warnings.append(RunWarning(WarningKind.UNKNOWN_SPEND, text))
    needs_cap = spec.max_cost is None and cost > MOST_WITHOUT_CAP
    waves = _waves(timetable)
    method = list(dict.fromkeys(filter(None, map(_method, works))))
    method += dict.fromkeys(SCHEDULE_METHODS[it.schedule.kind] for it in spec.arms if it.schedule)
    if any(arm.patience for arm in spec.arms):
        method.append("These figures are for teams that keep gaining. Patience ends others sooner.")
    if waves > 1:
        method.append(f"{played.limit}, so teams start in {waves:,} waves.")
    judge_cost = sum(judging)
    if judged and not unpriced_judges:
        method.append(_judges_method(judged, judge_cost))
    priced = not unpriced_judges and all(kind.priced for kind in plan.kinds)
    return Estimate(
        agents=spec.agents,
        waves=waves,
        cost=cost if priced else None,
        seconds=seconds,
        agent_hours=timetable.agent_hours(seconds),
        full_cost=full_cost if priced else None,
        full_seconds=full_seconds,
        full_agent_hours=timetable.agent_hours(full_seconds),
        ended_by=ended_by,
        known_cost=cost,
        judge_cost=None if unpriced_judges else judge_cost,
        proposed_max_cost=proposed_cap(cost) if needs_cap else None,
        arms=list(map(_arm, arms, outlines[0].spec.arms)),
        method=method,
        warnings=warnings,
    )


def _as_one(outlines: Sequence[Outline]) -> Outline:
    """Make one run that has the repeats, the caps and the slots of all these like runs."""
    first, count = outlines[0], len(outlines)
    arms = [
        replace(arm, spec=arm.spec.model_copy(update={"repeats": arm.spec.repeats * count}))
        for arm in first.arms
    ]
    limits = {key: getattr(first.spec, key) for key in ("max_cost", "max_running_agents")}
    summed = {key: limit * count for key, limit in limits.items() if limit}
    spec = first.spec.model_copy(update=summed | {"arms": [arm.spec for arm in arms]})
    return replace(first, spec=spec, arms=arms)


def _judges_method(judged: list[Judging], total: float) -> str:
    names = " and ".join(sorted({each.name for each in judged}))
    basis = "as in earlier runs" if all(each.measured for each in judged) else "at a guess"
    return (
        f"Judging by {names} takes about ${total:,.2f} of the full cost, beside the arms. An "
        f"evaluation costs ${statistics.fmean(each.each for each in judged):,.4f}, {basis}, and "
        f"a model is assumed to hand in every {STEPS_PER_HAND_IN} steps."
    )


def proposed_cap(cost: float) -> int:
    """Give a round number of dollars that a run with this estimate is unlikely to reach."""
    roomy = math.ceil(cost * CAP_MARGIN)
    unit: int = 10 ** max(len(str(roomy)) - 2, 0)
    return math.ceil(roomy / unit) * unit


def added_cost(experiment: Experiment, arms: Sequence[Arm], extension: Extension) -> float:
    """Estimate what the extension adds to the cost of these arms, at the rates of their launch."""
    total, pace = 0.0, cache(pace_of)

    def cost(plan: ArmPlan, seconds: float, steps: int) -> float:
        """Give what a team costs with limits that are so much longer, or shorter."""
        max_steps = plan.max_steps and plan.max_steps + steps
        changed = replace(plan, time_limit=plan.time_limit + seconds, max_steps=max_steps)
        return team_work(changed, (experiment.problem.slug,), pace).cost(math.inf)

    time, steps = extension.time or 0, extension.steps or 0
    for arm in arms:
        plan = _as_launched(arm)
        total += (extension.teams or 0) * cost(plan, time, steps)
        for (seconds_before, steps_before), teams in _going_on(arm, extension).items():
            after = cost(plan, time - seconds_before, steps - steps_before)
            total += teams * (after - cost(plan, -seconds_before, -steps_before))
    # A judge model is taken to keep its share of the bill.
    by_agents = float(experiment.cost - experiment.judge_cost)
    return total * (1 + float(experiment.judge_cost) / by_agents if by_agents else 1)


def _going_on(arm: Arm, extension: Extension) -> Counter[tuple[float, int]]:
    """Count the teams that will get to the limit, by the seconds and steps before they began.

    Added time may all be spent before the next mark in steps, so every team that is left counts.
    """
    left, schedule = arm.teams.filter(stop_reason=""), arm.schedule_spec
    if not schedule or schedule.replaces or not schedule.keep or (arm.in_steps and extension.time):
        return Counter(left.values_list("seconds_before", "steps_before"))
    decided, survivors = Counter(arm.decisions.values_list("repeat", flat=True)), 0
    for repeat, teams in Counter(left.values_list("repeat", flat=True)).items():
        ahead = (schedule.at or [])[decided[repeat] :]
        *_, (_, _, last) = halving_stages(teams, ahead, schedule.keep)
        survivors += last
    return Counter({(0, 0): survivors})


def _as_launched(arm: Arm) -> ArmPlan:
    kinds = [
        KindPlan(
            KindSpec(count=kind.count, harness=Harness(kind.harness)),
            SavedModel(config=kind.model_config) if kind.model else None,
            kind.tariff,
        )
        for kind in arm.kinds.all()
    ]
    return ArmPlan(ArmSpec(team_size=arm.team_size), kinds, arm.time_limit, arm.max_steps)


def _arm(arm: ArmWork, as_given: ArmSpec) -> ArmEstimate:
    """`arm` has the repeats of all the problems, and `as_given` those of one."""
    members, spec = [_member(arm, work) for work in arm.team.works], arm.spec
    agents, agent_hours = spec.team_size * spec.launched_teams, arm.used(hours)
    priced = all(work.kind.priced for work in arm.team.works)
    repeated = f", in each of {as_given.repeats:,} repeats" * (as_given.repeats > 1)
    return ArmEstimate(
        name=spec.label,
        agents=agents,
        agent_hours=agent_hours,
        steps_per_agent=round(arm.used(Work.steps_in) / agents),
        seconds_per_agent=3_600 * agent_hours / agents,
        cost=arm.used(Work.cost) if priced else None,
        earlier_agents=min(member.earlier_agents for member in members),
        most_teams=spec.repeats * sum(stint.teams for stint in arm.stints),
        schedule=arm.course and arm.course + repeated,
        members=members,
    )


def _member(arm: ArmWork, work: Work) -> MemberEstimate:
    kind, agents = work.kind, work.kind.spec.count * arm.spec.launched_teams
    agent_hours = arm.used_by(work, hours)
    return MemberEstimate(
        name=kind.spec.model_copy(update={"model": kind.model and kind.model.label}).label,
        agents=agents,
        agent_hours=agent_hours,
        steps_per_agent=round(arm.used_by(work, Work.steps_in) / agents),
        seconds_per_agent=3_600 * agent_hours / agents,
        cost=arm.used_by(work, Work.cost) if kind.priced else None,
        earlier_agents=work.pace.agents,
    )


def _waves(timetable: Timetable) -> int:
    """Count the teams' lengths that the run lasts, or the batches that go to a first mark."""
    longest = max(arm.team.seconds for arm in timetable.arms)
    staged = {index for index, arm in enumerate(timetable.arms) if len(arm.stages) > 1}
    batches = Counter(it.arm for it in timetable.starts if it.arm in staged and not it.stage)
    return max([math.ceil(round(timetable.seconds / longest, 6)), *batches.values()])


def _method(work: Work) -> str:
    pace, model = work.pace, work.model
    step = f"{pace.seconds:,.3g} s" if pace.seconds < 100 else roughly(pace.seconds)
    if work.kind.spec.harness is Harness.EXTERNAL:
        return "An external agent brings its own model, which pat can't meter. Its cost is unknown."
    if not model:
        origin = "as in earlier runs" if pace.agents else "by assumption"
        timing = f" A step takes {step}, {origin}." if work.arm.max_steps else ""
        return f"The search harness uses no language model, and costs nothing.{timing}"
    basis = (
        f"From earlier runs of {model.name} ({pace.agents:,} agent{'s' * (pace.agents > 1)} "
        f"{pace.source}), at today's prices"
        if pace.agents
        else f"There is no earlier run of {model.name}, so this is a guess. It assumes"
    )
    hourly = model.price.per_agent_hour if model.price else None
    later = f" Those agents worked only briefly, so later steps are taken to last {Pace.seconds} s."
    tariff, (cached, _) = work.kind.tariff, pace.cache_shares(work.steps, model)
    return (
        f"{basis}: a step takes {step} and writes {min(pace.output, model.output_limit):,.0f} "
        f"tokens; the context starts at {pace.first:,.0f} tokens and grows by {pace.growth:,.0f} "
        f"a step, up to half of the window; {cached:.0%} of it is cached."
        + (later if work.steps > pace.reach and not work.arm.max_steps else "")
        + (f" Prices are those of {tariff.table}." if tariff.table else "")
        + (f" Each agent-hour costs ${hourly:g}." if hourly else "")
    )


def _missed_tier(work: Work) -> str:
    """Warn if the user's prices hide dearer rates for long calls, which this run may reach."""
    model = work.model
    if not model or work.kind.tariff.table or not work.kind.tariff.bands:
        return ""
    tiers = {band.above for band in table_tariff(model).bands} - {0}
    if not tiers or min(tiers) >= model.context_window:
        return ""
    return (
        f"{model.name} has dearer rates above {min(tiers):,} tokens of input, but your prices hold "
        "for calls of any length. Leave them out to use the price table, or lower context_window."
    )


def _cut(timetable: Timetable, at: float, cap: float | None, cause: str) -> str:
    limit = f"The cap of ${cap:,.2f}" if cause == "max_cost" else "The time to finish by"
    waiting = timetable.unstarted(at)
    return (
        f"{limit} would end the run after about {roughly(at)}. In full it needs about "
        + (f"${timetable.cost(timetable.seconds):,.2f} and " if cause == "max_cost" else "")
        + f"{roughly(timetable.seconds)}."
        + (f" {waiting:,} of its agents would never start." if waiting else "")
    )
