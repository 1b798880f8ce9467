"""This module sets each arm with a schedule against every other arm, at equal spend."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from inputs.faults import some_of
from teams.analysis import failures, intervals, phrases
from teams.analysis.answer import FAILING_IS_REWARDED, no_comparison
from teams.analysis.headline import headlined
from teams.analysis.intervals import FEWEST_UNITS, Estimate
from teams.analysis.pools import STEPS, Axis
from teams.analysis.repeats import Repeats, mean_spend, spend_of
from teams.analysis.samples import Sample, tied
from teams.analysis.schema import Answer, Certainty, Match, ScheduledArm
from teams.analysis.warning import RunWarning, WarningKind

ALIKE = 0.05  # two schedules' spends may differ by this share
NEARLY_WHOLE = 0.02  # a count of teams is rounded by up to this share, as clocks are not exact

TOO_FEW = "Too few repeats to tell"


@dataclass(frozen=True)
class _Rival:
    """This is what another arm yields for one repeat's spend, or else why that is not known."""

    estimate: Estimate | None = None
    teams: float | None = None  # that the spend buys, unless the arm has a schedule too
    why_none: str = ""
    why_too_few: str = ""


def describe(
    own: Repeats, scheduled: Sequence[Repeats], samples: Sequence[Sample], axis: Axis
) -> ScheduledArm:
    pool, estimate = own.pool, own.estimate
    others: list[Sample | Repeats] = [sample for sample in samples if sample.size]
    others += [other for other in scheduled if other is not own and other.results]
    matches = [_match(own, estimate, other, axis) for other in others] if estimate else []
    median, low, high = own.median
    return ScheduledArm(
        name=pool.name,
        schedule=pool.schedule,
        team_size=pool.team_size,
        colour=pool.colour,
        driver=pool.driver,
        repeats=list(own.results),
        left_out=own.left_out,
        mean=own.scale.shown(estimate.mean) if estimate else None,
        median=median,
        median_low=low,
        median_high=high,
        mean_spend=own.spend,
        against=matches,
        answer=_answer(own, matches),
    )


def leading_answer(arms: Sequence[ScheduledArm], sign: int) -> Answer:
    """Return the answer of the arm that did best against its strongest rival.

    Arms may spend unlike amounts, so their means decide only where none could be compared.
    """

    def standing(arm: ScheduledArm) -> tuple[float, float]:
        leads = (match.difference for match in arm.against if match.difference is not None)
        return min(leads, default=-math.inf), -math.inf if arm.mean is None else sign * arm.mean

    return max(arms, key=standing).answer


def overall_answer(answers: Sequence[Answer]) -> Answer:
    """Sum up the problems' own answers, where no two arms without a schedule met."""
    clear = [answer.leader for answer in answers if answer.certainty is Certainty.CLEAR]
    leads = [f"“{name}” on {clear.count(name):,}" for name in dict.fromkeys(clear)]
    return no_comparison(
        f"At equal spend, an arm has a clear lead on {len(clear):,} of {len(answers):,} problems"
        + (f": {', '.join(leads)}." if leads else "."),
        "Schedules are not tested across problems. Each problem's own answer says how sure it is.",
    )


def warnings(own: Repeats) -> Iterator[RunWarning]:
    name, count = f"“{own.pool.name}”", len(own.results)
    if own.pool.forks:
        yield RunWarning(
            WarningKind.FORKED,
            f"{name} breaks the seal between teams: a fork starts from another team's best "
            "solution, with a note of what was tried. Nothing passes between repeats or arms.",
        )
    if own.left_out:
        reasons = " and ".join(f"{number:,} {why}" for why, number in own.left_out.items())
        launched = phrases.counted(count + sum(own.left_out.values()), "repeat")
        yield RunWarning(
            WarningKind.PARTIAL_REPEATS,
            f"{name} counts {count:,} of {launched}, and leaves out {reasons}.",
        )
    if own.pool.stopped:
        yield RunWarning(
            WarningKind.PARTIAL_REPEATS,
            f"{name} has {phrases.counted(own.pool.stopped, 'repeat')} that ended early, as a team "
            "reached the target. They count, with what they had reached and spent by then.",
        )
    if short := sum(bool(result.lost_members) for result in own.results):
        yield RunWarning(
            WarningKind.LOST_MEMBERS,
            f"{name} has {short:,} of {count:,} repeats that lost agents to a fault of the system "
            "or the provider. They count, with what they handed in and spent.",
        )


def _answer(own: Repeats, matches: Sequence[Match]) -> Answer:
    """Answer by the strongest rival, and name those that it is not known to beat."""
    if not own.estimate:
        return no_comparison(
            f"“{own.pool.name}” has no whole repeat to judge.", "The warnings say why."
        )
    if compared := [match for match in matches if match.difference is not None]:
        strongest = min(compared, key=lambda match: match.difference or 0)
        found = strongest.answer
        if found.leader != own.pool.name:
            return found
        how_sure = [found.how_sure]
        unsure = [m.rival for m in compared if m.answer.certainty is not Certainty.CLEAR]
        if unsure and found.certainty is Certainty.CLEAR:
            how_sure.append(f"The data can't tell it from “{unsure[0]}”.")
        if unmet := [f"“{match.rival}”" for match in matches if match.difference is None]:
            how_sure.append(f"It can't be compared with {some_of(unmet, 3)} at equal spend.")
        return found.model_copy(update={"how_sure": " ".join(how_sure)})
    if matches:
        return matches[0].answer
    (mean,) = phrases.scores_apart(own.scale.shown(own.estimate.mean))
    alone = no_comparison(f"{_reached(own, mean)}.", "There is no other arm to compare it with.")
    return _headlined(alone, own)


def _headlined(found: Answer, own: Repeats, *rivals: Sample | Repeats) -> Answer:
    """Complete the answer's sentence. No arm is called ahead whose failures were rewarded."""
    tallies, valid = [], []
    for side in (own, *rivals):
        if isinstance(side, Repeats):
            tallies += [failures.Tally(side.pool.name, side.at_floor, len(side.results), "repeat")]
            valid += side.valid
        else:
            tallies += [failures.Tally.of_teams(side)]
            valid += side.valid_in(side.score)
    worst = min(valid, default=None)
    leader_failed = any(tally.failed for tally in tallies if tally.arm == found.leader)
    if leader_failed and failures.rewards_failure(own.scale, worst):
        found = no_comparison(f"No arm can be called ahead. {found.sentence}", FAILING_IS_REWARDED)
    return headlined(
        found,
        direction=own.direction.in_words,
        failures=failures.told(tallies, failures.floor_in_words(own.scale, worst)),
        doubt=own.doubt or next(map(_doubt, rivals), ""),
    )


def _reached(own: Repeats, mean: str) -> str:
    score = f"a {own.scale.score} score of {mean}" if own.scale.labelled else mean
    count = len(own.results)
    over = f"on average over {count:,} repeats" if count > 1 else "in its one repeat"
    return f"“{own.pool.name}” reached {score} {over}"


def _match(own: Repeats, ours: Estimate, other: Sample | Repeats, axis: Axis) -> Match:
    spend = (
        other.spend
        if isinstance(other, Repeats)
        else mean_spend(list(map(spend_of, other.counted)))
    )
    unit = axis.value
    if axis is Axis.AGENTS:  # which is no measure of teams that are cut short
        unit = STEPS if STEPS in own.spend and STEPS in spend else Axis.AGENT_HOURS.value
    budget, cost = own.spend.get(unit), spend.get(unit)
    if not budget or not cost:
        lacking = other.pool.name if budget else own.pool.name
        rival = _Rival(why_none=f"“{lacking}” has no known spend in {unit.replace('_', '-')}.")
    elif isinstance(other, Repeats):
        rival = _other_repeats(other, budget, cost, unit)
    else:
        rival = _best_of_teams(other, budget, cost, unit)
    theirs = rival.estimate
    interval = intervals.of_difference(ours, theirs) if theirs else None
    low, high = interval or (None, None)
    at = f"At {phrases.amount(budget, unit)}, " if budget else ""
    return Match(
        rival=other.pool.name,
        colour=other.pool.colour,
        unit=unit,
        spend=budget,
        rival_spend=cost,
        teams=rival.teams,
        rival_value=own.scale.shown(theirs.mean) if theirs else None,
        difference=_difference(ours, theirs) if theirs else None,
        low=low,
        high=high,
        answer=_headlined(_verdict(own, ours, other.pool.name, rival, interval, at), own, other),
    )


def _doubt(rival: Sample | Repeats) -> str:
    """Many teams that had little time are not the fixed split that a schedule was to beat."""
    if isinstance(rival, Repeats):
        return rival.doubt
    if not rival.pool.short:
        return ""
    return (
        f"“{rival.pool.name}” has {phrases.counted(rival.pool.short, 'team')} that worked for only "
        "part of the limit, while the repeats are whole"
    )


def _difference(ours: Estimate, theirs: Estimate) -> float:
    return 0.0 if tied(ours.mean, theirs.mean) else ours.mean - theirs.mean


def _other_repeats(other: Repeats, budget: float, cost: float, unit: str) -> _Rival:
    name, count = f"“{other.pool.name}”", len(other.results)
    if not math.isclose(budget, cost, rel_tol=ALIKE):
        return _Rival(
            why_none=f"A repeat of {name} spent {phrases.amount(cost, unit)}, which is not within "
            f"{ALIKE:.0%} of {phrases.amount(budget, unit)}."
        )
    return _Rival(
        other.estimate, why_too_few=f"{FEWEST_UNITS} repeats of {name}, which has {count:,}"
    )


def _best_of_teams(sample: Sample, budget: float, cost: float, unit: str) -> _Rival:
    name, teams = f"“{sample.pool.name}”", budget / cost
    if math.isclose(teams, round(teams), rel_tol=NEARLY_WHOLE):
        teams = round(teams)
    if teams < 1:
        spent = phrases.amount(cost, unit)
        return _Rival(why_none=f"One team of {name} spends more than a repeat: {spent}.")
    if teams > sample.size:
        bought = f"A repeat's spend buys {phrases.fraction(teams)} teams of {name}"
        return _Rival(teams=teams, why_none=f"{bought}, which has only {sample.size:,}.")
    needed = f"{math.ceil(FEWEST_UNITS * teams):,} teams of {name}, which has {sample.size:,}"
    return _Rival(Estimate.of_best(sample.ranking, teams), teams, why_too_few=needed)


def _verdict(
    own: Repeats,
    ours: Estimate,
    name: str,
    rival: _Rival,
    interval: intervals.Interval | None,
    at: str,
) -> Answer:
    theirs, shown = rival.estimate, own.scale.shown
    if theirs is None:
        (mean,) = phrases.scores_apart(shown(ours.mean))
        why = f"It can't be compared with “{name}” at equal spend. {rival.why_none}"
        return no_comparison(f"{at}{_reached(own, mean)}.", why)
    mean, other = phrases.scores_apart(shown(ours.mean), shown(theirs.mean))
    who = f"“{name}”"
    if rival.teams:
        many = f"the best of {phrases.fraction(rival.teams)} teams"
        who = f"{'one team' if rival.teams == 1 else many} of {who}"
    sentence = f"{at}{_reached(own, mean)}, against {other} for {who}."
    difference = _difference(ours, theirs)
    leader, behind = (own.pool.name, name) if difference > 0 else (name, own.pool.name)
    if difference:
        found = partial(Answer, sentence=sentence, leader=leader, rival=behind)
    else:
        sentence = f"No arm is ahead. {sentence}"
        found = partial(Answer, sentence=sentence)
    if interval is None:
        needs = [f"{FEWEST_UNITS} repeats of “{own.pool.name}”"] * (ours.units < FEWEST_UNITS)
        needs += [rival.why_too_few] * (theirs.units < FEWEST_UNITS)
        how_sure = f"{TOO_FEW}: an interval takes {' and '.join(needs)}."
        return found(how_sure=how_sure, certainty=Certainty.TOO_FEW)
    if not difference and tied(ours.mean + interval[1], ours.mean):
        return no_comparison(sentence, "Every result is the same, so they can't tell arms apart.")
    low, high = interval if difference >= 0 else (-interval[1], -interval[0])
    if low > 0:
        lead = f"{abs(difference):.3g} (90% interval {low:.3g} to {high:.3g})"
        return found(
            how_sure=f"“{leader}” leads by {lead}, beyond chance.", certainty=Certainty.CLEAR
        )
    span = f"from {abs(low):.3g} worse to {high:.3g} better"
    how_sure = (
        f"The data can't tell a lead of {abs(difference):.3g} from chance (90% interval {span})."
        if difference
        else f"The data can't tell them apart: “{own.pool.name}” may be {span} (90% interval)."
    )
    return found(how_sure=how_sure, certainty=Certainty.UNCLEAR)
