"""Advice goes only as far as pat can launch, and as far as its pilot can speak for."""

from teams.analysis.phrases import teams_of

MAX_AGENTS = 10_000  # that one experiment can launch
TIMES_THE_PILOT = 10  # the best of many more teams lies in a tail that the pilot never saw


def most_teams(in_pilot: int, team_size: int) -> int:
    """Return the most teams to advise, of a size of which the pilot ran `in_pilot`."""
    return min(TIMES_THE_PILOT * in_pilot, MAX_AGENTS // team_size)


def why_fewer(bought: int, in_pilot: int, team_size: int) -> str:
    """Say why the advice has fewer teams than the budget buys."""
    buys = f"The budget buys {teams_of(bought, team_size)}"
    if most_teams(in_pilot, team_size) < TIMES_THE_PILOT * in_pilot:
        return f"{buys}, but one run has at most {MAX_AGENTS:,} agents."
    return (
        f"{buys}, but a pilot of {in_pilot:,} supports at most {TIMES_THE_PILOT * in_pilot:,}. "
        "To spend more, plan again from that run."
    )
