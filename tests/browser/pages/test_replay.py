"""tests/teams/web/views/test_replay.py follows every link of a replay, without a browser."""

import pytest
from playwright.sync_api import expect

from tests.support.stories import LIMIT, MIDDLE, Story


@pytest.fixture
def finished(page):
    """Return a finished run as it was at 0:50, and open the run's page."""
    story = Story()
    story.play(until=MIDDLE)
    then = story.runs.get()
    story.play(until=LIMIT)
    story.end()
    page.goto(f"/experiments/{then.pk}")
    return then


def test_the_slider_takes_cost_health_and_the_best_back_with_it(page, finished):
    expect(page.locator("#health")).to_contain_text("LATER")
    page.get_by_label("Replay").fill("50")
    expect(page.locator("#figures")).to_contain_text(f"${finished.cost:.2f}")
    expect(page.locator("#replay-bar")).to_contain_text("Replay, as at 0:50")
    expect(page.locator("#health")).to_contain_text("Timeout × 6")
    expect(page.locator("main")).not_to_contain_text("LATER", use_inner_text=True)
    best = finished.best_submission_id
    assert page.locator("#go-on").get_attribute("href").endswith(f"start={best}")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download best").click()
    assert download.value.suggested_filename == f"submission-{best}.zip"
    expect(page.locator("#records a").first).to_have_attribute("href", f"/submissions/{best}?at=50")


def test_links_and_forms_keep_the_moment_until_the_replay_is_left(page, finished):
    def follow(name, within="main"):
        page.locator(within).get_by_role("link", name=name).click()
        expect(page.locator("#replay-bar")).to_contain_text("0:50")
        expect(page.locator("main")).not_to_contain_text("LATER", use_inner_text=True)

    page.get_by_label("Replay").fill("50")
    expect(page.locator("#replay-bar")).to_be_visible()
    follow(finished.best_submission.team.name, "#figures")
    follow("Submissions", "#tabs")
    follow("Trial", ".trail")
    follow("Forums", "#tabs")
    page.locator("#tabs").get_by_role("link", name="Report").click()
    expect(page.locator("#replay-bar")).to_contain_text("It shows the run at its end")
    follow("Back to 0:50")
    follow("Search", "#tabs")
    page.get_by_label("Words to find").fill("idea")
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#steps li")).to_have_count(6)
    page.get_by_role("link", name="Leave the replay").click()
    expect(page.locator("#steps li")).to_have_count(12)
    expect(page.locator("#replay-bar")).to_have_count(0)


def test_a_hint_that_was_typed_before_a_replay_is_posted_in_the_present_and_shown_there(page):
    story = Story()
    story.play(until=LIMIT)
    team = f"/teams/{story.agents[0].team_id}"
    page.goto(team)
    page.get_by_text("Post a hint").click()
    page.get_by_label("Title").fill("Try the corners")
    page.get_by_label("Replay").fill("50")
    expect(page.locator("#replay-bar")).to_be_visible()
    page.get_by_role("button", name="Post", exact=True).click()
    expect(page.locator("#messages")).to_contain_text("Your hint was posted")
    assert "at=" not in page.get_by_role("link", name="See post").get_attribute("href")
    expect(page.locator("#forum")).to_contain_text("Try the corners")
    expect(page.locator("#replay-bar")).to_have_count(0)
    expect(page).to_have_url(team)


def test_the_offer_of_a_digest_does_not_lead_back_into_a_replay_that_was_left(page, finished):
    page.goto(f"/experiments/{finished.pk}?at=50")
    page.get_by_label("Replay").press("End")
    expect(page.locator("#replay-bar")).to_have_count(0)
    offer = page.locator("#welcome-back a")
    assert offer.get_attribute("href") == f"/experiments/{finished.pk}/digest"
