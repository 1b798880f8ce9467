"""A button acts once, and its result or refusal shows where the reader is looking."""

import pytest
from playwright.sync_api import expect

from forum.models import Post
from teams.actions import accounts
from teams.models import Account, ApiToken, Experiment, Team
from tests.support.accessibility import faults_of_access
from tests.support.records import arm, experiment, members, post


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def expect_told(page, words):
    message = page.locator("[aria-live] > .flash", has_text=words)
    expect(message).to_be_in_viewport(ratio=1)
    return message


def open_hint_form(page, posts=0):
    run = experiment(arm(2, [1]), status="running")
    for number in range(posts):
        post(members(run)[0], at=number, body="Words.\n\n" * 4)
    page.goto(f"/teams/{run.teams.get().pk}")
    page.get_by_text("Post a hint").click()
    page.get_by_label("Title").fill("Try 7")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1440), ("dark", 390)])
def test_a_double_click_posts_one_hint_and_confirms_it_with_a_link(page, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    open_hint_form(page, posts=20)
    button(page, "Post").dblclick(delay=20)
    expect_told(page, "See post #21")
    expect(page.get_by_label("Title")).to_have_value("")
    assert faults_of_access(page) == []

    page.get_by_label("Title").fill("Try 7")  # the same again, on purpose
    button(page, "Post").click()
    expect_told(page, "See post #22").get_by_role("link").click()
    expect(page.locator("#post-22")).to_be_in_viewport()
    assert Post.objects.count() == 22


def test_a_hint_survives_a_failure_a_lost_answer_and_a_refusal(page, console_errors):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    open_hint_form(page)
    for answer, words in [
        (lambda route: route.fulfill(status=500), "The server failed"),
        (lose_the_answer, "didn't answer"),
    ]:
        page.route("**/hint", answer, times=1)
        button(page, "Post").click()
        expect_told(page, words)
    expect(page.locator("#post-1")).to_be_visible()  # so the page was updated meanwhile
    button(page, "Post").click()
    expect_told(page, "See post #1")
    assert Post.objects.count() == 1

    page.get_by_label("Title").fill("Too late")
    Team.objects.update(status="finished", ended_at=Post.objects.get().created_at, ticked_at=None)
    button(page, "Post").click()
    expect_told(page, "no forum that anyone will read")
    expect(page.get_by_label("Title")).to_have_value("Too late")
    console_errors[:] = [each for each in console_errors if "Failed to load" not in each]


def test_the_buttons_at_the_foot_of_a_run_keep_its_place_and_each_others_edits(
    page, console_errors
):
    run = experiment(arm(1, [1, 2]))
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(f"/experiments/{run.pk}")
    page.get_by_label("Notes, in Markdown").fill("A fluke")
    button(page, "Make a link").click()
    expect(page.locator("#share .secret")).to_be_in_viewport()
    button(page, "Save notes").click()
    expect_told(page, "The notes were saved")
    assert Experiment.objects.get().notes == "A fluke"

    button(page, "Archive").click()
    expect_told(page, "The run was archived")
    button(page, "Bring it back").click(trial=True)
    page.mouse.down(click_count=2)  # the rest of a slow double click
    page.mouse.up(click_count=2)

    page.locator("#extend summary").click()
    page.get_by_label("More teams").fill("some")
    button(page, "Extend").click()
    expect(page.get_by_label("More teams")).to_be_focused()
    expect(page.locator("#extend .fault")).to_be_in_viewport(ratio=1)
    assert Experiment.objects.get().archived
    page.get_by_label("More teams").fill("1")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect_told(page, "The run was extended")
    expect(page.locator("#extend .fault")).to_have_count(0)
    assert run.teams.count() == 3
    page.goto("/experiments")
    expect(page.get_by_role("link", name="Trial")).to_be_visible()
    console_errors[:] = [each for each in console_errors if "422" not in each]


def test_a_launch_that_is_reached_by_back_is_a_new_one(page):
    page.goto("/launch")
    for count in (1, 2):
        button(page, "Launch").dblclick()
        expect(page.locator("#figures")).to_be_visible()
        assert Experiment.objects.count() == count
        page.go_back()


def test_a_new_link_saves_the_row_and_a_reload_makes_no_other_secret(page):
    for name in ("ada", "bob"):
        accounts.save_person(accounts.Person(name=name))
    page.set_viewport_size({"width": 390, "height": 400})
    page.goto("/people")
    ada, bob = (page.locator(".person", has_text=name) for name in ("ada", "bob"))
    page.get_by_label("Quota of ada").fill("40")
    page.get_by_label("Quota of bob").fill("50")
    button(bob, "New link").click()
    expect(page.locator("#link")).to_be_in_viewport(ratio=1)
    expect(page.locator("#link")).to_be_focused()
    expect(page.get_by_label("Quota of ada")).to_have_value("40")
    stored = Account.objects.values_list("quota", "link_digest").filter(user__username="bob")
    quota, link = stored.get()
    page.reload()
    assert (quota, stored.get()) == (50, (50, link))

    page.get_by_label("Access of ada").select_option("Locked")
    button(ada, "New link").click()
    expect_told(page, "ada is locked, and so gets no link")
    expect(page.locator("#link")).to_have_count(0)

    page.goto("/account")
    page.get_by_label("What it is for").press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator("#tokens .secret")).to_be_in_viewport(ratio=1)
    page.reload()
    assert ApiToken.objects.count() == 1
