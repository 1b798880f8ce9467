from playwright.sync_api import expect

from teams.actions import accounts
from teams.actions.scoring import rulings
from teams.models import Experiment
from tests.support.records import arm, experiment

HINT = "Try a grid.\nThen loosen it."


def stored(*arms, **settings):
    return experiment(*arms, problem="circle-packing", preflight=False, **settings)


def test_run_again_says_what_differs_and_launches_what_it_shows(page):
    source = stored(arm(1, [2])).best_submission
    first = stored(arm(1, [3], hints=[HINT]), start_from=source.pk)
    Experiment.objects.filter(pk=first.pk).update(start=source.blob_id)
    first.arms.update(time_limit=7_200)  # as an extension does
    rulings.disqualify(source, accounts.local_owner(), "It cheats.")

    page.goto(f"/experiments/{first.pk}")
    started = page.locator("#started-from")
    expect(started).to_contain_text("has since been disqualified")
    link = started.get_by_role("link", name=f"submission {source.pk}")
    expect(link).to_have_attribute("href", f"/submissions/{source.pk}")

    page.get_by_role("link", name="Run again").click()
    for words in ("2h in place of 1h", "its scorer", "This starts from the starter"):
        expect(page.locator("#differences")).to_contain_text(words)
    page.get_by_role("button", name="Launch").click()
    page.wait_for_url("**/experiments/*")
    second = Experiment.objects.latest("pk").arms.get()
    assert (second.time_limit, second.sharing.hints) == (7_200, [HINT])


def test_a_setting_with_no_effect_is_named_beside_its_field_as_it_is_typed(page):
    page.goto("/launch")
    cap, about = page.get_by_label("Spending cap"), page.locator("#about-max_cost")
    cap.fill("5")
    expect(about).to_have_text("This has no effect, as nothing in this run calls a model.")
    cap.fill("")
    page.get_by_text("Schedule, repeats and budget").first.click()
    page.get_by_label("Budget", exact=True).first.fill("120h")
    expect(page.locator(".budget").first).to_contain_text("This has no effect on a launch")
    expect(about).to_have_text("")


def test_the_planners_advice_for_a_shorter_run_is_what_the_form_holds(page):
    pilot = stored(arm(1, [1, 2, 3, 4, 5, 6]), max_cost=5)
    page.goto(f"/experiments/{pilot.pk}/plan?budget=50000&cut=45m")
    expect(page.locator(".sentence").first).to_contain_text("run 60 solos")
    page.get_by_role("link", name="Fill the launch form with this").click()
    for name, value in {"arms[0].teams": "60", "time_limit": "45m", "max_cost": "5"}.items():
        expect(page.locator(f'[name="{name}"]')).to_have_value(value)


def test_a_double_click_launches_the_plan_once(page):
    pilot = stored(arm(1, range(1, 21)), max_cost=5)
    page.goto(f"/experiments/{pilot.pk}/plan")
    page.get_by_role("button", name="Launch this plan").dblclick()
    page.wait_for_url(lambda address: "/plan" not in address)
    [run] = Experiment.objects.exclude(pk=pilot.pk)
    assert page.url.endswith(f"/experiments/{run.pk}")
    assert (run.teams.count(), run.arms.get().time_limit, run.max_cost) == (10, 1_800, 5)
