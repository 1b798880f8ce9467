"""This module works out what agents spent. Each is priced by its own model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from teams.analysis.pools import Axis
from teams.models import Agent, MemberKind
from teams.reporting import prices
from teams.reporting.options import Options
from teams.reporting.records import TeamRecord


@dataclass(frozen=True)
class Spend:
    amounts: Mapping[Axis, float]  # on each axis that is known for every one of the agents
    unanswered_cost: float  # of calls with no reply, at their reservation; part of the dollars


def of_team(team: TeamRecord, options: Options, cut: float | None) -> Spend:
    """Return the team's spend with its scoring, or raise InputError for a wrong price."""
    spend = of_agents(team.members, team, options, cut)
    amounts = dict(spend.amounts)
    kinds = {agent.kind for agent in team.members}
    if not any(kind.model or kind.external for kind in kinds):
        del amounts[Axis.TOKENS]
        if not (options.evaluation_price or any(prices.changes(kind, options) for kind in kinds)):
            del amounts[Axis.DOLLARS]
    if Axis.DOLLARS in amounts:
        amounts[Axis.DOLLARS] += (options.evaluation_price or 0) * team.scoring_seconds / 3_600
    return Spend(amounts, spend.unanswered_cost)


def of_agents(
    agents: Sequence[Agent], team: TeamRecord, options: Options, cut: float | None
) -> Spend:
    """Return the spend of some of a team's members. `cut` is None unless it shortens this team."""
    parts = [
        _of_kind(kind, list(own), team, options, cut)
        for kind, own in groupby(agents, lambda agent: agent.kind)
    ]
    axes = (Axis.AGENT_HOURS, Axis.TOKENS, Axis.DOLLARS)
    known = (axis for axis in axes if all(axis in part.amounts for part in parts))
    return Spend(
        {axis: sum(part.amounts[axis] for part in parts) for axis in known},
        sum(part.unanswered_cost for part in parts),
    )


def has_price(kind: MemberKind, options: Options) -> bool:
    """Tell whether its cost can be known. An agent with no language model is free unless priced."""
    if kind.model is None:
        return not kind.external
    return bool(prices.launched(kind) or prices.changes(kind, options) or kind.tariff.reported)


def _of_kind(
    kind: MemberKind, agents: Sequence[Agent], team: TeamRecord, options: Options, cut: float | None
) -> Spend:
    ends = (team.team.elapsed if a.ended_at is None else a.ended_at for a in agents)
    worked = [min(end, team.team.time_limit) for end in ends]
    counted = sum(min(seconds, options.cut or seconds) for seconds in worked)
    amounts = {Axis.AGENT_HOURS: counted / 3_600}
    if kind.external:
        return Spend(amounts, 0)

    sums, changed = [team.sums[agent.pk] for agent in agents], prices.changes(kind, options)
    tokens = sum(agent.input_tokens + agent.output_tokens for agent in agents)
    amounts[Axis.TOKENS] = sum(each.tokens_by_cut for each in sums) if cut else tokens
    # A call that made no step has no time on the clock, so its cost is spread over the agents'.
    share = counted / sum(worked) if any(worked) else 1
    unanswered = 0 if changed else float(sum(each.unanswered_cost for each in sums)) * share
    dollars = recorded = float(sum(agent.cost for agent in agents))
    if cut or changed:
        steps = float(sum(each.step_cost_by_cut if cut else each.step_cost for each in sums))
        failed = float(sum(each.failed_cost for each in sums)) * share
        hourly = (prices.launched(kind) | changed).get("per_agent_hour", 0)
        dollars = steps + failed + unanswered + hourly * amounts[Axis.AGENT_HOURS]
    if recorded or has_price(kind, options):
        amounts[Axis.DOLLARS] = dollars
    return Spend(amounts, unanswered)
