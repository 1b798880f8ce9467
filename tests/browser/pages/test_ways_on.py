"""No page is a dead end. tests/teams/web/test_links.py follows every link, without a browser."""

import re
import shutil

from django.contrib.auth.models import User
from playwright.sync_api import expect

from teams.actions import accounts, annotations
from teams.actions.scoring import rulings
from tests.support.playing import fresh
from tests.support.records import arm, experiment, members, post, read, submit
from verifiers.catalog import TEMPLATE


def test_a_run_is_exported_from_beside_its_tabs_which_keep_their_order_on_a_phone(page):
    run = experiment(arm(2, [1]))
    page.goto(f"/experiments/{run.pk}/search")
    page.set_viewport_size({"width": 390, "height": 800})
    tops = page.locator("#tabs > a").evaluate_all("tabs => tabs.map((tab) => tab.offsetTop)")
    assert tops == sorted(tops)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export", exact=True).click()
    assert download.value.suggested_filename.endswith(".zip")


def test_a_run_is_found_by_the_number_that_the_list_shows(page):
    run, _ = experiment(arm(1, [1])), experiment(arm(1, [2]))
    page.goto("/experiments")
    page.get_by_role("searchbox").fill(f"#{run.pk}")
    page.get_by_role("searchbox").press("Enter")
    page.wait_for_url("**q=%23*")
    assert page.locator("tbody tr").count() == 1
    expect(page.locator(f"#run-{run.pk}")).to_be_visible()


def test_a_guest_is_offered_only_what_the_shared_link_opens(new_tab):
    run, guest = experiment(arm(2, [1])), new_tab(None)
    annotations.share(run, shared=True)
    guest.goto(f"/shared/{fresh(run).share_key}")
    expect(guest.locator("#heading")).to_contain_text("number")
    for name in ("Runs", "number", "Export"):
        assert guest.get_by_role("link", name=name, exact=True).count() == 0
    guest.locator(".tile").click()
    guest.get_by_role("link", name="pat", exact=True).click()
    expect(guest).to_have_url(f"/experiments/{run.pk}")


def test_signing_in_leads_to_the_page_that_was_asked_for(new_tab, console_errors):
    run, page = experiment(arm(1, [1])), new_tab(None)
    User.objects.create_user("ada", password="a long enough one")
    page.goto(f"/experiments/{run.pk}/digest?since=9h")
    console_errors.clear()  # which hold that refusal
    page.get_by_label("Name").fill("ada")
    page.get_by_label("Password").fill("a long enough one")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("region", name="In the last 9h")).to_be_visible()


def test_compare_opens_on_the_post_that_was_built_on(page):
    author, reader = members(experiment(arm(2, [None])))
    submit(reader, 2, at=1)
    cheat = submit(author, 900, at=2)
    read(reader, post(author, at=3, attach=cheat), at=4)
    page.goto(f"/submissions/{submit(reader, 901, at=5).pk}")
    page.get_by_role("link", name="Compare").click()
    assert page.locator("pre .t-gd").inner_text() == "-900"
    expect(page.locator("#base")).to_contain_text("post #1")
    page.get_by_role("link", name="own best").click()
    expect(page.locator("pre .t-gd")).to_have_text("-2")


def test_an_open_forum_stops_calling_a_score_the_best_once_it_is_disqualified(page):
    author, _ = members(experiment(arm(2, [None]), status="running"))
    cheat = submit(author, 900, at=1)
    post(author, at=2, attach=cheat)
    page.goto(f"/teams/{author.team_id}")
    expect(page.locator("#post-1")).to_contain_text("best so far 900")
    rulings.disqualify(cheat, accounts.local_owner(), "Forged")
    expect(page.locator("#post-1")).not_to_contain_text("best so far")
    page.locator("#post-1").get_by_role("link", name="Disqualified").click()
    expect(page.locator("#evaluations")).to_contain_text("Forged")


def test_a_new_problem_is_launched_from_the_form_with_no_model(page, settings, tmp_path):
    settings.PAT_ADDED_PROBLEMS = tmp_path / "added"
    shutil.copytree(TEMPLATE, tmp_path / "added" / "mine")
    page.goto("/problems/mine")
    page.get_by_role("link", name="Launch a run").click()
    page.get_by_role("button", name="Launch", exact=True).click()
    expect(page).to_have_url(re.compile(r"/experiments/\d+"))
    expect(page.locator("main")).to_contain_text("search (no language model)")
