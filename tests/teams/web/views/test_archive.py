import pytest

from teams.actions.lifecycle import control, extending
from teams.models import Evaluation, Experiment
from teams.spec.schema import Extension
from tests.support.records import arm, end, experiment


def archived(**settings):
    run = experiment(arm(1, [1]), **settings)
    Experiment.objects.update(archived=True)
    return run


def listed(browser):
    return list(browser.get("/experiments").context["runs"])


@pytest.mark.parametrize(
    "revive",
    [
        lambda run: extending.extend(run, Extension(teams=1)),
        lambda run: control.reopen_for_scoring(run.pk, []),
    ],
    ids=["extended", "rescored"],
)
def test_an_archived_run_that_goes_on_is_back_in_the_list_for_good(browser, revive):
    run = archived()
    assert listed(browser) == []
    revive(run)
    assert listed(browser) == [run]
    end(Experiment.objects)
    assert listed(browser) == [run]


@pytest.mark.parametrize("status", ["running", "paused"])
def test_a_run_that_is_stored_as_archived_and_live_is_listed(browser, status):
    run = archived(status=status)
    assert listed(browser) == [run]


def test_an_archived_run_is_listed_while_a_ruling_has_it_scored(browser):
    run = archived()
    submission = run.teams.get().best_submission
    Evaluation.objects.create(submission=submission, problem=run.problem, phase="confirm", seed=1)
    assert listed(browser) == [run]


def test_an_old_page_cannot_archive_a_run_that_has_gone_on(browser):
    run = experiment(arm(1, [1]), status="running")
    assert "has not ended" in browser.post(f"/experiments/{run.pk}/archive", follow=True).text
    assert not Experiment.objects.get().archived
