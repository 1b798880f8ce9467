"""This module says whether an arm's teams pay at the fixed budget, and where they break even.

The words come from the same figures and the same test as the report's answer. Break-even comes from
the normal model, so it is given only where that model can be trusted and bears the words out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from teams.analysis import failures, normal
from teams.analysis.samples import Allocation, Sample, tied
from teams.analysis.schema import Answer, Certainty


@dataclass(frozen=True)
class Payoff:
    words: str | None = None
    gain_seen: float | None = None
    break_even: float | None = None


def payoff(
    sample: Sample, solos: Sample | None, bought: Sequence[Allocation], found: Answer
) -> Payoff:
    """Set the arm against its own solos. `found` is the problem's answer."""
    if solos is None:
        return Payoff()
    gain = (sample.mean - solos.mean) / solos.sd if solos.sd else None
    if gain and tied(sample.mean, solos.mean):
        gain = 0.0
    allocations = {allocation.sample: allocation for allocation in bought}
    if sample not in allocations or solos not in allocations:
        return Payoff("It can't be compared with the solos at this budget.", gain)
    teams, alone = allocations[sample], allocations[solos]
    words = _verdict(teams, alone, found)
    if why := _why_no_model(teams, alone):
        return Payoff(f"{words} There is no break-even, as {why}.", gain)
    assert gain is not None and solos.sd
    needed = normal.break_even(alone.n, teams.n, solos.slope / solos.sd, sample.slope / solos.sd)
    if tied(teams.value, alone.value) or (gain > needed) != (teams.value > alone.value):
        why = "the normal model ranks the two otherwise than their expected bests do"
        return Payoff(f"{words} There is no break-even, as {why}.", gain)
    if teams.extrapolated or alone.extrapolated:
        words += " Its break-even is extrapolated."
    elif _few(teams, alone):
        words += " With so few teams, its break-even is rough."
    return Payoff(words, gain, needed)


def _verdict(teams: Allocation, alone: Allocation, found: Answer) -> str:
    if teams.extrapolated or alone.extrapolated:
        return "Too few teams ran to tell whether it pays."
    if failures.floor_decides([teams, alone]):
        return "Whether it pays depends on the floor, which beats some valid scores."
    if tied(teams.value, alone.value):
        return "It is level with the solos."
    ahead = teams.value > alone.value
    standing = "ahead of" if ahead else "behind"
    if {found.leader, found.rival} != {teams.sample.pool.name, alone.sample.pool.name}:
        return f"It is {standing} the solos, but that gap was not tested against chance."
    if found.certainty is Certainty.CLEAR:
        return f"It {'pays' if ahead else 'does not pay'}: it is clearly {standing} the solos."
    return f"It is {standing} the solos, but the data can't tell which is better."


def _why_no_model(teams: Allocation, alone: Allocation) -> str:
    samples = (teams.sample, alone.sample)
    if failing := [sample for sample in samples if sample.at_floor]:
        return (
            f"a failure in “{failing[0].pool.name}” counts as the floor, and the normal model "
            "would take that spread for a chance of doing well"
        )
    if unfit := [sample for sample in samples if sample.misfit]:
        return f"the normal model doesn't suit “{unfit[0].pool.name}”"
    if not alone.sample.sd:
        return "the solos' scores have no spread to measure it in"
    if (teams.extrapolated or alone.extrapolated) and _few(teams, alone):
        return f"extrapolating one takes {normal.FEWEST_TO_CHECK} teams in each arm"
    return ""


def _few(*allocations: Allocation) -> bool:
    return any(each.sample.size < normal.FEWEST_TO_CHECK for each in allocations)
