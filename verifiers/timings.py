"""This module decides how many turns the starter and a candidate are timed for. It has no clock.

Whether a timing is too noisy is read from the starter's times. So a candidate's own noise can't
spare it a score, and as a delay only ever lowers the score, it gains nothing by one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from verifiers.ready.speed_up import centre, gains, margin, starters_error

LEAST_TURNS, MOST_TURNS = 5, 1_000
PATIENCE = 4  # times the least turns, after which a timing is taken as it is, or may be given up
SURE = 0.99  # the confidence that ends a timing sooner, as a few turns may agree by chance
TRIES = 3
STARTER_SECONDS = 300.0  # that the starter's runs may take, in all tries together
BRIEF_SECONDS = 0.1  # in a shorter run, the sandbox's own milliseconds weigh the more
SHORTEST_SECONDS, LONGEST_SECONDS = 0.05, 10  # of a benchmark that is easily timed
SLOWEST = 4  # times the starter's allowance, which is the candidate's


class TooNoisy(Exception):
    """The starter's own times varied too much for any score. The candidate is not to blame."""


class Stalled(Exception):
    """The candidate's runs have used up their time, while the starter's have not."""


@dataclass
class Timings:
    """These are the seconds that each side took, turn by turn."""

    candidate: list[float] = field(default_factory=list)
    baseline: list[float] = field(default_factory=list)

    def add(self, candidate: float, baseline: float) -> None:
        self.candidate.append(candidate)
        self.baseline.append(baseline)

    @property
    def turns(self) -> int:
        return len(self.baseline)


def settled(
    take_turn: Callable[[], tuple[float, float]],
    repeats: int,
    max_error: float,
    report: Callable[[str], None],
) -> Timings:
    """Take turns until untouched code would score 1 within `max_error`, and return their times.

    A turn gives the candidate's seconds and the starter's. A try that won't get there is dropped
    whole, as the machine may have calmed down. This raises TooNoisy or Stalled.
    """
    least, every = max(repeats, LEAST_TURNS), Timings()
    for attempt in range(1, TRIES + 1):
        timings, allowance = Timings(), STARTER_SECONDS - sum(every.baseline)
        while not _is_hopeless(timings, least, max_error, allowance):
            timings.add(*(turn := take_turn()))
            every.add(*turn)
            if _is_settled(timings, least, max_error):
                return timings
            if every.turns >= least:
                _require_pace(every)
            report(_so_far(timings, attempt, max_error))
        if sum(every.baseline) >= STARTER_SECONDS:
            break
    raise TooNoisy(
        f"After {every.turns} turns, untouched code would still score 1 ± "
        f"{starters_error(timings.baseline):.2g}, and [run] max_error is {max_error:g}."
    )


def longest(repeats: int, timeout: float) -> float:
    """Return the seconds for which the starter may be timed against itself."""
    return 2 * (STARTER_SECONDS + PATIENCE * max(repeats, LEAST_TURNS) * timeout)


def _is_settled(timings: Timings, least: int, max_error: float) -> bool:
    if timings.turns < least:
        return False
    found = gains(timings.candidate, timings.baseline)
    spread = margin(found, SURE)
    # An error is a share of the score, so a candidate that is surely slow needs fewer turns.
    scale = math.exp(min(0, centre(found) + spread))
    error = scale * starters_error(timings.baseline)
    if timings.turns < PATIENCE * least:
        return max(error, scale * math.expm1(spread)) <= max_error
    return error <= _allowed(timings, max_error)  # any noise beyond that is the candidate's own


def _is_hopeless(timings: Timings, least: int, max_error: float, seconds: float) -> bool:
    """Return whether the try would need more turns or seconds than it may have."""
    if timings.turns < PATIENCE * least:
        return False
    used = max(timings.turns / MOST_TURNS, sum(timings.baseline) / seconds)
    growth = (starters_error(timings.baseline) / _allowed(timings, max_error)) ** 2
    return used * max(growth, 1) >= 1


def _allowed(timings: Timings, max_error: float) -> float:
    undisturbed = sorted(timings.baseline)[timings.turns // 4]
    return max_error * max(1, BRIEF_SECONDS / undisturbed)


def _require_pace(every: Timings) -> None:
    ours, theirs = sum(every.candidate), sum(every.baseline)
    if ours > SLOWEST * max(STARTER_SECONDS, theirs):
        raise Stalled(f"Its runs took {ours:,.0f} s in all, and the starter's {theirs:,.0f} s.")


def _so_far(timings: Timings, attempt: int, max_error: float) -> str:
    turn = f"Timed turn {timings.turns}" + (f" of try {attempt}" if attempt > 1 else "")
    if timings.turns < LEAST_TURNS:
        return turn
    error = starters_error(timings.baseline)
    return f"{turn}: the error is {error:.3f}, and the aim is {max_error:g}"
