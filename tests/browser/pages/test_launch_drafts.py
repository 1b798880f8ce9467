import re

import pytest
from playwright.sync_api import expect

from teams.actions import accounts
from teams.models import Experiment

KEYS = ("csrfmiddlewaretoken", "draft", "continues")


def box(page, name):
    return page.locator(f'[name="{name}"]')


def held(page):
    """What the form would send, without the keys that differ from page to page."""
    sent = dict(page.evaluate("[...new FormData(document.getElementById('launch'))]"))
    return {k: v for k, v in sent.items() if k not in KEYS}


def add_arm(page, team_size):
    index = page.locator(".arm-row").count()
    page.get_by_role("button", name="Add an arm").click()
    box(page, f"arms[{index}].team_size").fill(team_size)


@pytest.fixture
def refuse(page, console_errors):
    def refuse():
        with page.expect_navigation():
            page.get_by_role("button", name="Launch").click()
        expect(page.locator("#faults")).to_be_visible()
        console_errors[:] = [error for error in console_errors if "422" not in error]

    return refuse


def test_a_draft_survives_back_another_page_and_a_reload_until_it_is_launched(page, refuse):
    page.goto("/launch")
    add_arm(page, "4")
    add_arm(page, "0")
    page.get_by_text("Sharing and wording").nth(1).click()
    box(page, "arms[1].hints").fill("one\ntwo")
    box(page, "max_cost").fill("25")
    typed = held(page)
    refuse()
    page.go_back()
    assert held(page) == typed
    expect(page.locator("#draft")).to_contain_text("Your draft was restored")

    refuse()
    box(page, "arms[3].team_size").fill("2")
    box(page, "arms[1].hints").fill("")
    typed = held(page)
    page.get_by_role("link", name="Models").click()
    page.go_back()
    assert held(page) == typed
    expect(page.locator("#faults")).to_have_count(0)

    box(page, "name").fill("the last keystroke")
    page.reload()
    assert held(page) == typed | {"name": "the last keystroke"}

    page.get_by_role("button", name="Launch").click()
    page.wait_for_url("**/experiments/*")
    run = Experiment.objects.get()
    assert (run.max_cost, run.arms.count()) == (25, 4)
    page.go_back()
    expect(page.locator("#draft")).to_contain_text(f"already launched, as run {run.pk}")
    page.get_by_role("link", name="Launch", exact=True).click()
    expect(page.locator(".arm-row")).to_have_count(2)


def test_each_tab_keeps_its_own_draft_on_the_server_until_it_is_discarded(page, new_tab):
    page.goto("/launch")
    page.get_by_text("More limits").click()
    box(page, "webhook").fill("http://127.0.0.1:9/secret")
    box(page, "name").fill("first")
    other = page.context.new_page()
    other.goto("/launch")
    expect(box(other, "webhook")).to_have_value("http://127.0.0.1:9/secret")
    box(other, "name").fill("second")
    for tab, name in ((other, "second"), (page, "first")):
        tab.reload()
        assert box(tab, "name").input_value() == name
    stored = "JSON.stringify([localStorage, sessionStorage, document.cookie, history.state])"
    assert "secret" not in page.evaluate(stored)

    stranger = new_tab(accounts.save_person(accounts.Person(name="member")))
    stranger.goto(page.url)
    expect(stranger.locator("#draft")).to_contain_text("This is a new form")
    assert box(stranger, "name").input_value() == ""

    other.on("dialog", lambda dialog: dialog.accept())
    box(other, "name").fill("third")
    other.get_by_role("button", name="Discard").click()
    expect(other.get_by_text("The draft was discarded.")).to_be_visible()
    other.goto("/launch")
    assert box(other, "name").input_value() == ""


def test_every_fault_is_by_its_field_and_follows_its_arm_when_another_is_removed(page, refuse):
    page.goto("/launch")
    add_arm(page, "0")
    box(page, "arms[0].teams").fill("many")
    box(page, "time_limit").fill("")
    refuse()
    summary, wrong = page.locator("#faults b"), page.locator('[aria-invalid="true"]')
    expect(summary).to_have_text(["Arm 1, Teams", "Arm 3, Agents in each", "Time per agent"])
    expect(page.locator("#field-time_limit")).to_contain_text("Is required")

    box(page, "time_limit").fill("1m")
    page.get_by_role("button", name="Remove arm 1").click()
    expect(summary).to_have_text(["Arm 2, Agents in each"])
    expect(wrong).to_have_attribute("name", "arms[1].team_size")
    expect(page.locator("#estimate")).to_contain_text("Arm 2, Agents in each")

    page.get_by_role("button", name="Remove arm 2").click()
    expect(page.locator("#faults")).to_have_count(0)
    expect(page.locator("#estimate")).to_contain_text("No cost")
    page.reload()
    expect(page.locator(".arm-row")).to_have_count(1)


def test_the_form_takes_no_change_while_its_launch_is_checked(page):
    page.goto("/launch")
    page.route("**/launch?draft=*", lambda route: route.fulfill(status=204))  # the page stays
    page.get_by_role("button", name="Launch").click()
    box(page, "max_cost").focus()
    page.keyboard.type("5")
    assert box(page, "max_cost").input_value() == ""


def test_what_is_typed_while_an_arm_is_being_added_is_kept(page):
    page.goto("/launch")
    waiting = []
    page.route(re.compile(r"/launch(\?.*)?$"), lambda route: waiting.append(route), times=1)
    with page.expect_request(lambda request: "edit=" in (request.post_data or "")):
        page.get_by_role("button", name="Add an arm").click()
    box(page, "arms[0].name").fill("typed meanwhile")
    waiting[0].continue_()
    expect(page.locator(".arm-row")).to_have_count(3)
    expect(box(page, "arms[0].name")).to_have_value("typed meanwhile")
