import math
import random

import pytest

from teams.analysis.runway import Spender, runway


def test_a_runway_ends_where_the_money_or_the_work_does():
    chance = random.Random(0)
    for _ in range(300):
        count, money = chance.randrange(5), chance.choice([0, chance.uniform(0, 200), math.inf])
        spenders = [Spender(chance.choice([0, 0.1, 3]), chance.randrange(50)) for _ in range(count)]
        found = runway(spenders, money)
        spent = sum(each.rate * min(each.seconds, found.seconds) for each in spenders)
        needed = sum(each.rate * each.seconds for each in spenders)
        assert spent == pytest.approx(found.cost) == min(money, needed)
        assert bool(found.cut_short) == (needed > money)
