"""These functions write numbers and arms as they appear in a sentence."""

from collections.abc import Sequence

from teams.analysis.pools import Axis
from teams.analysis.samples import Allocation, tied


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def teams_of(n: int, team_size: int) -> str:
    return counted(n, "solo") if team_size == 1 else f"{counted(n, 'team')} of {team_size:,}"


def fraction(teams: float) -> str:
    return f"{teams:,.2f}".rstrip("0").removesuffix(".")


def amount(budget: float, axis: Axis | str) -> str:
    if axis == Axis.DOLLARS:
        return f"${budget:,.2f}".removesuffix(".00") if budget >= 0.1 else f"${budget:.2g}"
    number = f"{budget:,.0f}" if budget >= 100 else f"{budget:.3g}"
    unit = axis.replace("_", "-")
    return f"{number} {unit.removesuffix('s') if number == '1' else unit}"


def scores_apart(*scores: float) -> list[str]:
    """Write the scores with three digits, or as many more as it takes to tell them apart."""
    largest = max(map(abs, scores))
    exponent = int(f"{largest:e}".partition("e")[2])
    for digits in range(3, 18):
        form = f",.{max(0, digits - 1 - exponent)}f" if -5 < exponent < 15 else f".{digits - 1}e"
        written = [format(score, "z" + form) for score in scores]
        pairs = list(zip(scores, written, strict=True))
        if all(tied(a, b) or x != y for a, x in pairs for b, y in pairs):
            break
    return written


def sign_of(gain: float) -> str:
    """Say what the sign of a gain, a lift or a difference means."""
    return "better" if gain > 0 else "worse" if gain < 0 else "level"


def p_text(p_value: float) -> str:
    return f"p = {p_value:.2g}"


def bought(allocation: Allocation, among: Sequence[Allocation]) -> str:
    """Write a phrase like "10 teams of 10", with the arm's name if another arm has that size."""
    teams = teams_of(allocation.n, allocation.sample.pool.team_size)
    return teams + name_if_needed(allocation, among)


def name_if_needed(allocation: Allocation, among: Sequence[Allocation]) -> str:
    pool = allocation.sample.pool
    alike = sum(other.sample.pool.team_size == pool.team_size for other in among)
    return f" (“{pool.name}”)" if alike > 1 else ""


def expected_to_reach(allocation: Allocation, among: Sequence[Allocation], score: str) -> str:
    verb = "is" if allocation.n == 1 else "are"
    return f"{bought(allocation, among)} {verb} expected to reach {named(score, allocation)}"


def named(score: str, allocation: Allocation) -> str:
    """Write the score with its kind, if the problem has both search and confirmed scores."""
    sample = allocation.sample
    return f"a {sample.score} score of {score}" if sample.labelled else score
