"""What the list of runs shows of a run finds that run."""

import re

import pytest

from teams.models import Experiment
from tests.support import scheduled_records
from tests.support.records import arm, experiment
from tests.support.scheduled_records import HALVING, scheduled


def found(browser, words):
    page = browser.get("/experiments", {"q": words}).text
    return [int(pk) for pk in re.findall(r'id="run-(\d+)"', page)]


@pytest.mark.parametrize("form", ["#{}", "# {}", "run {}", "Run #{}", "#{} trial", "#{} · number"])
def test_a_number_with_its_sign_finds_that_run_alone(browser, form):
    run = experiment(arm(1, [1]))
    experiment(arm(1, [1]), name=f"Trial {run.pk}")
    Experiment.objects.filter(pk=run.pk).update(archived=True)
    assert found(browser, form.format(run.pk)) == [run.pk]


def test_a_number_also_finds_the_names_that_hold_it_after_the_run_that_has_it(browser):
    run = experiment(arm(1, [1]))
    named = experiment(arm(1, [1]), name=f"After #{run.pk}")
    assert found(browser, run.pk) == found(browser, f"#{run.pk}") == [run.pk, named.pk]


def test_several_numbers_find_each_of_their_runs(browser):
    first, _, third = (experiment(arm(1, [1])).pk for _ in range(3))
    assert found(browser, f"#{first}, #{third}") == [third, first]


def test_a_number_that_no_run_can_have_finds_nothing(browser):
    experiment(arm(1, [1]))
    for words in ("#0", "#" + "9" * 150, "9" * 150, "#²", "#", "9" * 90 + "x1"):
        assert found(browser, words) == []


def test_the_other_words_of_a_row_find_its_run(browser):
    experiment(arm(1, [1]))
    halved = scheduled(HALVING, [{}, {}], team_size=3)
    run = scheduled_records.experiment(halved, status="stopped", stop_reason="stopped", study="s")
    Experiment.objects.filter(pk=run.pk).update(archived=True)
    for words in ("Stopped", "archived", "halving", "2 × 3", "2x3", "2 × 3, halving", "study: s"):
        assert run.pk in found(browser, words), words
    assert found(browser, "stopped") == found(browser, "2 × 3") == [run.pk]
    assert len(found(browser, "m (builtin)")) == len(found(browser, "OWNER")) == 2
