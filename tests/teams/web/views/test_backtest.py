import html
import re

import pytest

from teams.actions import accounts
from teams.models import Experiment, ProblemVersion
from tests.support.pilots import pilot, quick, steady
from tests.support.records import MODEL, arm, experiment

LAUNCH = "See it in the launch form first"


def link(page, label):
    return html.unescape(re.search(rf'href="([^"]*)"[^>]*>\s*{label}\s*<', page.text)[1])


def answer(page):
    return page.context["plans"][0].backtest.answer


def launched(browser, form_values, address):
    """Send the form that the address fills in, untouched, and return the one arm that is stored."""
    sent = browser.post(address, form_values(browser.get(address)))
    assert sent.status_code == 302, sent.context["faults"]
    return Experiment.objects.latest("pk").arms.get()


def test_one_click_launches_the_schedule_with_the_pilots_settings_and_cap(browser):
    members = [{"count": 1}, {"count": 1, "harness": "search"}]
    table = {"attachments": False, "members": members, "cpus": 1}
    run = pilot(steady(40), 2, table=table, problem="circle-packing", max_cost=75, preflight=False)
    page = browser.get(f"/experiments/{run.pk}/plan?budget=8")
    plan = answer(page).found.advised
    assert plan.schedule
    assert page.text.index(answer(page).sentence) < page.text.index("Without a schedule")

    assert "Launch this plan, capped at $75" in page.text
    address = html.unescape(re.search(r'method="post" action="(/launch[^"]*)"', page.text)[1])
    assert browser.post(address, {"as_filled": ""}).status_code == 302
    old, new = run.arms.get(), Experiment.objects.latest("pk").arms.get()
    assert new.schedule == plan.schedule.model_dump(mode="json")
    assert (new.team_count, new.repeats, new.experiment.max_cost) == (plan.teams, 1, 75)
    assert new.experiment.problem.slug == "circle-packing"
    assert new.experiment.seed != run.seed
    for setting in ("team_size", "time_limit", "max_steps", "topology", "policy", "cpus"):
        assert getattr(new, setting) == getattr(old, setting)
    kinds = [(kind.count, kind.harness, kind.model and kind.model.name) for kind in new.kinds.all()]
    assert kinds == [(1, "builtin", "m"), (1, "search", None)]


def test_one_click_starts_no_costly_run_that_has_no_cap(browser):
    run = pilot(steady(8), problem="circle-packing", preflight=False)
    sent = browser.post(
        f"/launch?again={run.pk}&arm=0&teams=500&time_limit=3000h", {"as_filled": ""}
    )
    assert (sent.status_code, sent.context["faults"][0].field) == (422, "max_cost")
    assert Experiment.objects.count() == 1


@pytest.mark.parametrize("limits", [{}, {"max_steps": 40}])
def test_a_plan_that_stops_early_is_launched_with_the_shorter_limit(browser, form_values, limits):
    search = {"harness": "search"}
    run = pilot(quick(40), table=search, problem="circle-packing", model=None, **limits)
    page = browser.get(f"/experiments/{run.pk}/plan?budget=2")
    plan = answer(page).found.advised
    assert (plan.schedule, plan.limit < 1) == (None, True)
    assert "search (no language model)" in " ".join(answer(page).found.notes)

    new = launched(browser, form_values, link(page, LAUNCH))
    shorter = (3_600, 40 * plan.limit) if limits else (3_600 * plan.limit, None)
    assert (new.time_limit, new.max_steps) == pytest.approx(shorter)
    assert (new.team_count, new.schedule, new.experiment.max_cost) == (plan.teams, None, None)


def test_a_budget_in_dollars_buys_agents_and_becomes_the_cap(browser, form_values):
    run = pilot(steady(24), problem="circle-packing", max_cost=75)
    page = browser.get(f"/experiments/{run.pk}/plan?axis=dollars&budget=0.01")
    assert answer(page).found.budget == 5  # each costs $0.002
    assert form_values(browser.get(link(page, LAUNCH)))["max_cost"] == "0.01"


@pytest.mark.parametrize("budget", [20, 100])
def test_a_budget_that_the_pilot_cannot_judge_leads_to_one_that_it_can(browser, budget):
    page = browser.get(f"/experiments/{pilot(steady(20)).pk}/plan?budget={budget}")
    assert "too small to judge" in page.text
    smaller = browser.get(link(page, "Backtest a budget that suits this pilot"))
    assert answer(smaller).found.held_out
    assert answer(smaller).found.budget < budget
    assert "no budget was given" in smaller.text


def test_the_planner_still_advises_where_a_backtest_is_impossible(browser):
    run = experiment(arm(1, [1, 2, 3, 4, 10]))
    ProblemVersion.objects.update(scoring="deadline")
    page = browser.get(f"/experiments/{run.pk}/plan?budget=3")
    assert page.status_code == 200
    assert "scored only at its deadline" in page.text
    assert link(page, "Fill the launch form with this")


def test_the_largest_pilot_is_replayed_and_the_others_are_a_click_away(browser):
    other = arm(1, range(8), name="<b>rival", model=MODEL | {"name": "other"})
    page = browser.get(f"/experiments/{pilot(steady(12), others=[other]).pk}/plan?budget=2")
    assert answer(page).found.sizes[0].teams == 12
    chosen = browser.get(link(page, "“&lt;b&gt;rival”"))
    assert (answer(chosen).found.sizes[0].teams, answer(chosen).found.budget) == (8, 2)
    assert answer(browser.get(link(chosen, "“solo”"))).found == answer(page).found


def test_of_several_problems_each_is_backtested_on_a_page_of_its_own(browser):
    for problem in ("first", "second"):
        pilot(steady(8), problem=problem, study="both")
    page = browser.get("/plan?study=both&budget=2")
    assert answer(page) is None
    assert "on first" in browser.get(link(page, "Backtest schedules on this problem")).text


def test_the_api_gives_the_pages_backtest_whatever_the_reports_cut(browser):
    first, second = pilot(steady(8)), pilot(steady(8))
    token = {"Authorization": f"Bearer {accounts.issue_token(accounts.local_owner())}"}
    address = f"/api/experiments/{first.pk}/backtest"
    given = browser.get(f"{address}?with={second.pk}&budget=3&arm=solo", headers=token).json()
    page = browser.get(f"/plan?run={first.pk}&run={second.pk}&budget=3&cut=10m")
    assert given == answer(page).found.model_dump(mode="json")
    assert given["sizes"][0]["teams"] == 16
    for field, value in (("budget", "0"), ("budget", "nan"), ("arm", "none")):
        refused = browser.get(address, {field: value}, headers=token)
        assert (refused.status_code, refused.json()["faults"][0]["field"]) == (422, field)
