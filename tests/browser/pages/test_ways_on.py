"""No page is a dead end. tests/teams/web/test_links.py follows every link, without a browser."""

from playwright.sync_api import expect

from tests.support.records import arm, experiment


def test_a_run_is_exported_from_any_of_its_tabs(page):
    run = experiment(arm(2, [1]))
    page.goto(f"/experiments/{run.pk}/search")
    for tab in ("Report", "Diffusion", "Plan", "Forums", "Search", "Overview"):
        page.locator("#tabs").get_by_role("link", name=tab).click()
        expect(page.locator("#tabs [aria-current]")).to_have_text(tab)
        assert page.get_by_role("link", name="Export", exact=True).count() == 1
    with page.expect_download() as download:
        page.get_by_role("link", name="Export", exact=True).click()
    assert download.value.suggested_filename.endswith(".zip")
