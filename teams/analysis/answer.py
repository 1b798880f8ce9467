"""This module states one problem's answer in a sentence, and how sure that answer is."""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist

from teams.analysis import failures, phrases
from teams.analysis.headline import headlined
from teams.analysis.pools import Axis
from teams.analysis.rank_tests import LEVEL, lead_test
from teams.analysis.samples import Allocation, Sample, tied
from teams.analysis.schema import Answer, Certainty
from verifiers.config import Direction

FEW_TEAMS = 5
FAILING_IS_REWARDED = "This floor rewards failing. A fair one is no better than any valid score."
_FEWEST_TO_BE_SURE = 3
_MOST_GROWTH = 10  # past this, the gap seen says nothing of how many teams it would take
_POWER = 0.8


def no_comparison(sentence: str, why: str) -> Answer:
    return Answer(sentence=sentence, how_sure=why, certainty=Certainty.NO_COMPARISON)


NO_RESULT = no_comparison("No team has a result yet.", "There is nothing to compare.")


def answer(
    samples: Sequence[Sample],
    bought: Sequence[Allocation],
    budget: float | None,
    axis: Axis,
    direction: Direction,
    doubt_of: Callable[[str | None], str],
) -> Answer:
    """Compare the leading arm with the best solos, or else with the runner-up.

    `doubt_of` takes an arm's name, and says why its lead can't be called clear, if it can't.
    """
    if not any(sample.size for sample in samples):
        return NO_RESULT
    if all(sample.failures == sample.size for sample in samples):
        return no_comparison(
            "No team handed in a valid solution.",
            "Every figure is only the floor, so there is nothing to compare.",
        )
    if budget is None or not bought:
        return no_comparison("No arm can be judged at this budget.", "The warnings say why.")

    at = f"At {phrases.amount(budget, axis)}"
    found = _compared(bought, at)
    doubt, harsher = doubt_of(found.leader), failures.at_worst(bought)
    if failures.floor_decides(bought):
        found = no_comparison(
            f"{at}, no arm can be called ahead, as the floor decides it.",
            FAILING_IS_REWARDED,
        )
    elif harsher != [*bought] and _compared(harsher, at).certainty is not Certainty.CLEAR:
        doubt = doubt or "the lead is clear only because the floor beats some valid scores"
    return headlined(
        found, direction=direction.in_words, failures=failures.of_teams(samples), doubt=doubt
    )


def _compared(bought: Sequence[Allocation], at: str) -> Answer:
    leader, *others = sorted(bought, key=lambda allocation: -allocation.value)
    if not others:
        (score,) = phrases.scores_apart(leader.sample.shown(leader.value))
        past = " This is extrapolated past the teams that ran." if leader.extrapolated else ""
        by = ", by extrapolation" * leader.extrapolated
        return no_comparison(
            f"{at}, {phrases.expected_to_reach(leader, bought, score)}{by}.",
            f"There is no other arm to compare it with at this budget.{past}",
        )

    solos = [] if leader.sample.solo else [other for other in others if other.sample.solo]
    rival = (solos or others)[0]
    ours, theirs = phrases.scores_apart(*(p.sample.shown(p.value) for p in (leader, rival)))
    opening = f"{at}, {phrases.expected_to_reach(leader, bought, ours)}"
    rivals = phrases.bought(rival, bought)
    if rival.sample.solo and rival.n > 1:
        rivals = "solos" + phrases.name_if_needed(rival, bought)
    level = tied(leader.value, rival.value)
    sentence = (
        f"{opening}, the same as {rivals}" if level else f"{opening} against {theirs} for {rivals}"
    )
    if leader.extrapolated or rival.extrapolated:
        return _extrapolated(sentence, leader, rival, bought)
    if level:
        return no_comparison(
            f"No arm is ahead. {sentence}.",
            "The scores can't tell these arms apart. If they are at the problem's ceiling, try "
            "a smaller budget, less time or a harder problem.",
        )
    return _tested(f"{sentence}.", leader, rival, others[0], bought)


def _extrapolated(
    sentence: str, leader: Allocation, rival: Allocation, bought: Sequence[Allocation]
) -> Answer:
    missing = {p: p.n - p.sample.size for p in (leader, rival) if p.extrapolated}
    return Answer(
        sentence=f"Too few teams ran to say which arm is ahead. {sentence}, by extrapolation.",
        how_sure="The data can't tell, as this is extrapolated past the teams that ran. "
        f"Measuring it would take at least {_more(missing, bought)}.",
        certainty=Certainty.TOO_FEW,
        leader=None if tied(leader.value, rival.value) else leader.sample.pool.name,
        more_teams=sum(missing.values()),
    )


def _tested(
    sentence: str,
    leader: Allocation,
    rival: Allocation,
    second: Allocation,
    bought: Sequence[Allocation],
) -> Answer:
    # The pair was picked by its scores, so allow for every pair that could have been.
    arms, of_teams = len(bought), sum(not p.sample.solo for p in bought)
    pairs = math.perm(arms, 2) - (math.perm(of_teams, 2) if of_teams < arms else 0)
    one_sided = _p_value(leader, rival)
    p_value = min(1.0, one_sided * pairs)
    fewest = min(leader.sample.size, rival.sample.size)
    more = {}
    if p_value <= LEVEL and fewest >= _FEWEST_TO_BE_SURE:
        certainty = Certainty.CLEAR
        how_sure = (
            f"The lead is unlikely to be chance ({phrases.p_text(p_value)}), though its size is "
            "only an estimate."
        )
        if second is not rival and _p_value(leader, second) * math.perm(arms, 2) > LEVEL:
            how_sure += f" The data can't tell it from {phrases.bought(second, bought)}."
    else:
        growth = _growth(one_sided, LEVEL / pairs)
        more = {
            p: max(math.ceil(p.sample.size * growth), FEW_TEAMS) - p.sample.size
            for p in (leader, rival)
        }
        certainty = Certainty.TOO_FEW if fewest < FEW_TEAMS else Certainty.UNCLEAR
        how_sure = (
            "With so few teams, the data can't tell which is better."
            if certainty is Certainty.TOO_FEW
            else f"The data can't tell this lead from chance ({phrases.p_text(p_value)})."
        )
        about = "about" if growth < _MOST_GROWTH else "at least"
        how_sure += f" If the gap is real, showing it would take {about} {_more(more, bought)}."
    return Answer(
        sentence=sentence,
        how_sure=how_sure,
        certainty=certainty,
        leader=leader.sample.pool.name,
        rival=rival.sample.pool.name,
        p_value=p_value,
        more_teams=sum(more.values()) or None,
    )


def _p_value(leader: Allocation, rival: Allocation) -> float:
    if leader.extrapolated or rival.extrapolated:
        return 1.0
    evidence = lead_test(leader.sample.ranking, leader.n, rival.sample.ranking, rival.n)
    return evidence.p_value if evidence.chance > 0.5 else max(evidence.p_value, 0.5)


def _growth(p_value: float, level: float) -> float:
    """Return the factor by which both pools must grow, if evidence grows as their size's root."""
    if p_value >= 0.5:
        return _MOST_GROWTH
    z = NormalDist().inv_cdf
    return min(max(((z(1 - level) + z(_POWER)) / z(1 - p_value)) ** 2, 1), _MOST_GROWTH)


def _more(missing: dict[Allocation, int], bought: Sequence[Allocation]) -> str:
    return " and ".join(
        phrases.teams_of(n, p.sample.pool.team_size).replace(" ", " more ", 1)
        + phrases.name_if_needed(p, bought)
        for p, n in missing.items()
        if n
    )
