import pytest

from teams.analysis import reach
from teams.models import Experiment
from teams.spec import schema
from tests.support.pilots import pilot, steady
from tests.support.records import arm, experiment
from tests.teams.web.views.test_backtest import LAUNCH, answer, launched, link

FILL = "Fill the launch form with this"


def stored(*arms, **settings):
    return experiment(*arms, problem="circle-packing", preflight=False, **settings)


def test_advice_from_a_cut_pilot_is_launched_for_that_time_with_its_cap(browser, form_values):
    run = stored(arm(1, [1, 2, 3, 4], time_limit="2h"), max_cost=5)
    page = browser.get(f"/experiments/{run.pk}/plan?budget=8&cut=90m")
    assert "Each agent gets 1h 30m" in page.text
    new = launched(browser, form_values, link(page, FILL))
    assert (new.team_count, new.time_limit, new.experiment.max_cost) == (8, 5_400, 5)


def test_a_cut_beyond_the_pilots_limit_adds_no_time(browser, form_values):
    page = browser.get(f"/experiments/{stored(arm(1, [1, 2, 3])).pk}/plan?budget=3&cut=5h")
    assert form_values(browser.get(link(page, FILL)))["time_limit"] == "1h"


@pytest.mark.parametrize("budget", ["budget=50000", "axis=dollars&budget=100"])
def test_a_huge_budget_gets_advice_that_can_be_launched(browser, form_values, budget):
    page = browser.get(f"/experiments/{stored(arm(1, [1, 2, 3, 4, 5, 6])).pk}/plan?{budget}")
    assert "run 60 solos" in page.text
    assert "buys 50,000 solos, but a pilot of 6 supports at most 60" in page.text
    assert launched(browser, form_values, link(page, FILL)).team_count == 60


def test_the_limit_on_advice_is_the_limit_on_a_launch():
    assert reach.MAX_AGENTS == schema.MAX_AGENTS


def test_the_backtest_advises_no_more_than_its_pilot_supports(browser, form_values):
    run = pilot(steady(20), problem="circle-packing", max_cost=75, preflight=False)
    page = browser.get(f"/experiments/{run.pk}/plan?budget=9000")
    assert "run 200 solos" in answer(page).sentence
    assert answer(page).sentence.endswith("; higher is better.")
    assert "buys 9,000 solos, but a pilot of 20 supports at most 200" in answer(page).found.reason
    assert launched(browser, form_values, link(page, LAUNCH)).team_count == 200


def test_money_buys_the_backtest_as_many_agents_whatever_the_cut(browser):
    run = pilot(steady(24), problem="circle-packing", max_steps=20)
    address = f"/experiments/{run.pk}/plan?axis=dollars&budget=0.2"
    budgets = [answer(browser.get(address + cut)).found.budget for cut in ("", "&cut=30m")]
    assert budgets == [5, 5]


def test_the_page_says_when_the_pilots_cap_is_too_small_for_the_advice(browser):
    run = stored(arm(1, [1, 2, 3, 4], steps=100), max_cost=1)
    said = "costs about $8.00, so the cap of $1.00 would end it early"
    assert said in browser.get(f"/experiments/{run.pk}/plan?budget=40").text
    Experiment.objects.update(max_cost=8)
    assert "would end it early" not in browser.get(f"/experiments/{run.pk}/plan?budget=40").text
