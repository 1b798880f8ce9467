"""These functions put a backtest's verdict and its limits into sentences."""

from collections.abc import Iterator, Mapping, Sequence

from teams.analysis.backtest.candidates import Candidate
from teams.analysis.backtest.pilot import Pilot
from teams.analysis.backtest.replay import Recording
from teams.analysis.backtest.result import HeldOut, Verdict
from teams.analysis.phrases import scores_apart, teams_of

FEWEST_TEAMS = 4  # of one size, to compare fixed plans
FEWEST_FOR_A_SCHEDULE = 16
TEAMS_PER_BOUGHT = 4  # a pilot this much larger than the plain split can replay most schedules

NOT_REPLAYED = (
    "A fork can't be replayed, as no team of a pilot started from another's solution. A restart "
    "isn't replayed either, as it uses up a number of teams that is not known beforehand."
)
NO_EARLY_SCORES = (
    "No team has a score by the time that a schedule would rank them, so a fixed plan is advised."
)
NO_SCHEDULE_FITS = (
    "The budget buys too few teams to choose between, or the limit has too few steps for a mark, "
    "so a fixed plan is advised."
)


def judged(verdict: Verdict, held_out: HeldOut, budget: float) -> str:
    opening = {
        Verdict.SCHEDULE: "Halving wins by more than the noise.",
        Verdict.UNCLEAR: "No schedule wins by more than the noise, so a fixed plan is advised.",
        Verdict.FIXED: "Halving loses to a fixed plan by more than the noise.",
    }[verdict]
    halved = ", with half the budget" if held_out.budget < budget else ""
    schedule = "this" if verdict is Verdict.SCHEDULE and held_out.schedules == 1 else "the chosen"
    gain, low, high = scores_apart(held_out.gain, held_out.low, held_out.high)
    return (
        f"{opening} On teams held out from the choice{halved}, {schedule} schedule beat the "
        f"chosen fixed plan in {held_out.wins} of {held_out.splits} splits of the pilot. Its mean "
        f"gain was {gain} ({held_out.level:.0%} interval {low} to {high})."
    )


def passed_over(highest: Candidate, fixed: Candidate) -> str:
    return (
        f"Of the fixed plans, “{highest.name}” has the highest figure, but “{fixed.name}” did "
        "better on halves of the pilot, where one lucky team counts for less."
    )


def too_small(plain: Candidate, recorded: int) -> str:
    wanted = max(FEWEST_FOR_A_SCHEDULE, TEAMS_PER_BOUGHT * plain.teams)
    smaller = recorded // TEAMS_PER_BOUGHT * plain.team_size
    otherwise = f", or a budget of {smaller:,}" if recorded >= FEWEST_FOR_A_SCHEDULE else ""
    return (
        f"A pilot of {teams_of(recorded, plain.team_size)} is too small to judge a schedule at "
        f"this budget, so a fixed plan is advised. Try a pilot of {wanted:,}{otherwise}."
    )


def on_sizes(
    recordings: Mapping[int, Recording], listed: Sequence[Candidate], budget: float
) -> Iterator[str]:
    for size, recording in recordings.items():
        has = f"The pilot has only {teams_of(len(recording), size)}"
        own = [plan for plan in listed if plan.team_size == size]
        if size > budget:
            yield f"Teams of {size:,} are left out, as the budget does not buy one."
        elif len(recording) < FEWEST_TEAMS:
            yield f"{has}, so the figures for that size may be far off."
        elif own[0].teams > len(recording):
            yield f"{has}, so the figure for {own[0].name} is their best. More should do better."
        elif len(recording) < FEWEST_FOR_A_SCHEDULE and any(plan.schedule for plan in own):
            yield f"{has}. It takes {FEWEST_FOR_A_SCHEDULE} to judge a schedule for that size."


def on_plans(
    pilot: Pilot, recordings: Mapping[int, Recording], listed: Sequence[Candidate], untried: int
) -> Iterator[str]:
    if untried:
        yield f"Plans that need more teams than the pilot has are left out: {untried:,}."
    stopped = [(recordings[p.team_size], p) for p in listed if not p.schedule]
    may_fail = any(len(own) - own.scored(plan.limit) >= plan.teams for own, plan in stopped)
    if pilot.floor != pilot.fair_floor:
        yield (
            f"The floor, {pilot.floor:g}, beats some teams' best scores. So that failing does not "
            "win, the worst first score of the pilot takes its place."
        )
    elif pilot.floor is None and may_fail:
        yield (
            "With no floor given, a team that is stopped before its first score counts as the "
            "worst first score of the pilot."
        )
    yield NOT_REPLAYED
