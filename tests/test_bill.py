"""This is the benchmark of the bill, at a small size."""

import pytest

from benchmarks.bill import trials
from benchmarks.bill.providers import PROVIDERS

SMALL = trials.Size(agents=2, steps=40, growth=7_500)  # which reaches the rates for long contexts


@pytest.fixture(scope="module")
def problem(stack):
    return trials.add_problem(stack)


@pytest.mark.heavy
@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_run_is_recorded_as_its_provider_bills_it(stack, problem, provider):
    trial = trials.run(stack, problem, provider, SMALL, cap=100)
    assert (trial.misses, trial.result["stop_reason"], trial.steps) == ([], "completed", 80)
    assert trial.result["cost"] == pytest.approx(trial.billed, abs=1e-6)
    assert trial.account.dearer_calls or provider == "deepseek"
    assert trial.hit_rate > 0.85 or provider != "anthropic"


@pytest.mark.heavy
def test_a_cap_holds_at_the_rates_for_long_contexts_and_cache_writes(stack, problem):
    trial = trials.run(stack, problem, "anthropic", SMALL, cap=14)
    assert (trial.misses, trial.result["stop_reason"]) == ([], "max_cost")
    assert trial.billed > 10
