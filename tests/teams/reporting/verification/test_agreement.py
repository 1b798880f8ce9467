import random
import time
from functools import partial
from itertools import cycle

import pytest

from teams.reporting.verification.agreement import compare


@pytest.mark.parametrize(
    ("stored", "fresh", "agrees"),
    [
        (0.1 + 0.2, 0.3, True),
        (2.6359830849, 2.6359830848, False),
        (1e-30, 1e-20, False),
        (None, None, True),
        (None, 0.0, False),
        (0.0, None, False),
    ],
)
def test_with_a_scorer_that_repeats_itself_only_rounding_may_differ(stored, fresh, agrees):
    found = compare(stored, lambda: fresh)
    assert (found.agrees, found.noisy, found.fresh) == (agrees, False, fresh)
    assert found.scorings == (1 if agrees else 5)


def test_a_noisy_scorer_is_judged_by_its_own_spread():
    timing = partial(random.Random(1).normalvariate, 10, 0.1)
    luckiest = [compare(max(timing() for _ in range(20)), timing) for _ in range(200)]
    assert sum(found.agrees and found.noisy for found in luckiest) >= 195
    assert not any(compare(11, timing).agrees for _ in range(200))


@pytest.mark.parametrize(("stored", "agrees"), [(None, True), (7, True), (8, False)])
def test_failing_now_and_then_does_not_widen_the_spread(stored, agrees):
    found = compare(stored, partial(next, cycle([7 if stored is None else None, None, 7])))
    assert (found.agrees, found.noisy) == (agrees, True)


def test_a_busy_machine_excuses_a_slower_timing_and_no_faster_one():
    running, jitter = [], cycle([0, 0.01])

    def timing():
        running.append(None)
        time.sleep(0.01)
        seconds = 10 + len(running) + next(jitter)
        running.pop()
        return seconds

    assert compare(12, timing).agrees
    assert not compare(10, timing).agrees
    assert not compare(15, timing).agrees
