"""Every time here is made up from a seed."""

import math
import random
import statistics
from itertools import chain, count, repeat

import pytest

from verifiers import timings
from verifiers.ready.speed_up import assess
from verifiers.timings import Stalled, TooNoisy, settled


def jitter(size):
    return lambda chance: (math.exp(chance.gauss(0, size)) for _ in count())


def bursts(chance):
    """Yield the slow-downs of a machine on which other programs come and go."""
    others = 0
    while True:
        if chance.random() < 0.15:
            others = chance.randrange(4)
        yield (1 + others) * chance.uniform(1, 1.1)


def scored(machine, seconds=0.2, speed_up=1, delay=lambda: 0, max_error=0.05):
    def take_turn():
        starter = seconds * next(machine)
        return seconds / speed_up * next(machine) + delay(), starter

    found = settled(take_turn, 5, max_error, lambda message: None)
    return assess(found.candidate, found.baseline)


@pytest.mark.parametrize("machine", [jitter(0.01), jitter(0.1), bursts])
@pytest.mark.parametrize("speed_up", [1, 3])
def test_a_score_lies_within_its_stated_error(machine, speed_up):
    found = [scored(machine(random.Random(seed)), speed_up=speed_up) for seed in range(100)]
    errors = [each["score"] / speed_up - 1 for each in found]
    assert sum(abs(error) > 0.05 for error in errors) <= 8  # 5 are to be expected
    assert max(map(abs, errors)) < 0.1
    assert abs(statistics.fmean(errors)) < 0.01
    assert all(each["metrics"]["error"] <= 0.05 for each in found)


def test_a_quiet_machine_takes_the_least_turns_and_a_smaller_error_takes_more():
    assert scored(repeat(1))["metrics"]["turns"] == 5

    def turns(max_error):
        found = (scored(jitter(0.03)(random.Random(n)), max_error=max_error) for n in range(9))
        return statistics.median(each["metrics"]["turns"] for each in found)

    assert turns(0.05) < 20 < turns(0.01)


@pytest.mark.parametrize("seconds", [0.2, 2, 60])
@pytest.mark.parametrize("seed", range(5))
def test_a_timing_that_stays_noisy_gives_no_score(seed, seconds):
    with pytest.raises(TooNoisy, match=r"max_error is 0\.05"):
        scored(jitter(0.8)(random.Random(seed)), seconds)


def test_a_noisy_try_is_dropped_and_the_next_one_counts():
    storm = [0.5, 9, 9, 0.5] * 10
    found = scored(chain(storm, repeat(1)))
    assert (found["score"], found["metrics"]["turns"]) == (1, 5)


@pytest.mark.parametrize("seed", range(30))
def test_a_candidates_own_noise_neither_raises_its_score_nor_spares_it_one(seed):
    chance = random.Random(seed)
    often, longest = chance.random(), chance.choice([0.01, 0.3, 5])
    noisy = scored(repeat(1), delay=lambda: (chance.random() < often) * chance.uniform(0, longest))
    assert noisy["score"] <= 1
    assert noisy["metrics"]["turns"] <= 20


@pytest.mark.parametrize("seed", range(30))
def test_no_delay_raises_the_score_of_the_same_turns(seed):
    chance = random.Random(seed)
    turns = chance.randrange(1, 40)
    candidate, baseline = ([chance.uniform(0.1, 2) for _ in range(turns)] for _ in range(2))
    delayed = [each + chance.choice([0, 0, 0.1, 9]) for each in candidate]
    assert assess(delayed, baseline)["score"] <= assess(candidate, baseline)["score"]


def test_a_candidate_that_is_surely_slow_is_not_timed_for_long():
    found = scored(jitter(0.1)(random.Random(0)), speed_up=0.02)
    assert found["metrics"]["turns"] < 10
    assert found["score"] == pytest.approx(0.02, rel=0.2)


def test_a_candidate_cannot_hold_the_machine_by_stalling_now_and_then():
    delays = (290 * (turn % 6 == 0) for turn in count())
    with pytest.raises(Stalled):
        scored(jitter(0.1)(random.Random(0)), delay=lambda: next(delays))


def test_a_run_of_milliseconds_is_allowed_the_sandboxs_own_noise():
    found = scored(jitter(0.5)(random.Random(0)), seconds=0.003)
    assert found["metrics"]["turns"] == timings.PATIENCE * timings.LEAST_TURNS
    assert found["metrics"]["error"] > 0.05  # and it is stated as it is


def test_the_ready_scorer_says_when_a_gain_is_inside_the_noise():
    assert "inside the noise" in assess([1.0, 1.2, 0.9], [1.1, 1.0, 1.05])["feedback"]
    clear = assess([1.0, 1.1, 0.9], [2.0, 2.1, 1.9])
    assert (round(clear["score"], 1), clear["metrics"]["inside_noise"]) == (2, False)
    assert "One run" in assess([1.0], [2.0])["feedback"]
