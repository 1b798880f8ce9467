"""A runway is how long a run can go on, if all that spends keeps its present rate."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple


class Spender(NamedTuple):
    rate: float  # dollars a second
    seconds: float  # until it reaches its limit


@dataclass(frozen=True)
class Runway:
    seconds: float  # until the money or the work ends, whichever comes first
    cost: float  # of that time
    cut_short: float  # the seconds of work that the money does not cover


def runway(spenders: Collection[Spender], money: float) -> Runway:
    """Spend the money, from nothing to infinitely much. The rate falls as each spender ends."""
    longest = max((each.seconds for each in spenders), default=0)
    rate, now, cost = sum(each.rate for each in spenders), 0.0, 0.0
    for each in sorted(spenders, key=lambda each: each.seconds):
        stretch = rate * (each.seconds - now)
        if cost + stretch > money:
            end = now + (money - cost) / rate
            return Runway(end, money, longest - end)
        rate, now, cost = rate - each.rate, each.seconds, cost + stretch
    return Runway(longest, cost, 0)
