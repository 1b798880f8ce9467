from django.utils import timezone
from playwright.sync_api import expect

from teams.models import Look
from tests.support.accessibility import faults_of_access
from tests.support.nights import HOUR, overnight, pass_time
from tests.support.records import members, step, submit


def update(page):
    """Have the page fetch a live update, as it does every few seconds."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def test_someone_back_after_a_night_meets_the_digest_and_keeps_it_until_it_is_read(page):
    run = overnight(max_cost=0.002)
    step(members(run)[0], at=9.5 * HOUR)
    page.set_viewport_size({"width": 1_440, "height": 900})
    page.goto("/experiments")
    with page.expect_response("**/look"):
        page.get_by_role("link", name="New since you looked").click()

    digest = page.get_by_role("region", name="Since you last looked, 9h")
    expect(digest).to_be_in_viewport(ratio=1)
    expect(page.locator("#digest-bests li")).to_contain_text(["14.00000 record"])
    expect(page.locator("#digest-bests li")).to_contain_text(members(run)[1].name)
    expect(page.locator("#digest-stuck")).to_contain_text("No gain for 9h")
    expect(page.locator("#digest-money")).to_contain_text("The money runs out in about 1h")
    assert faults_of_access(page) == []

    digest.get_by_role("link", name="Anneal slowly").click()
    expect(page.locator("#post-1")).to_be_in_viewport()
    page.go_back()
    expect(digest).to_be_visible()
    read = digest.inner_text()
    submit(members(run)[2], 20, at=10 * HOUR)
    update(page)
    expect(page.locator("#best-score")).to_have_text("20.00000")
    assert digest.inner_text() == read

    page.set_viewport_size({"width": 390, "height": 800})
    assert digest.evaluate("card => card.scrollWidth <= card.clientWidth")
    digest.get_by_role("button", name="Mark as read").click()
    expect(digest).to_be_hidden()


def test_a_tab_left_open_and_a_replay_are_no_looks_and_the_return_moves_nothing(page):
    run = overnight()
    looks = []
    page.on("request", lambda request: request.url.endswith("/look") and looks.append(request))
    page.goto(f"/experiments/{run.pk}?at=2h")
    page.keyboard.press("Shift")
    expect(page.locator("#digest")).to_be_hidden()
    assert looks == []

    Look.objects.update(seen_at=timezone.now())
    with page.expect_response("**/look"):
        page.goto(f"/experiments/{run.pk}")
    pass_time(hours=8)
    page.evaluate("() => { const now = Date.now; Date.now = () => now() + 8 * 3_600_000; }")
    submit(members(run)[2], 20, at=10 * HOUR)
    update(page)
    expect(page.locator("#best-score")).to_have_text("20.00000")
    assert len(looks) == 1

    place = page.locator("#figures").bounding_box()
    page.keyboard.press("Shift")
    offer = page.get_by_role("link", name="See what changed while you were away")
    expect(offer).to_be_in_viewport()
    assert page.locator("#figures").bounding_box() == place
    offer.click()
    expect(page.get_by_role("region", name="Since you last looked, 8h")).to_be_visible()
