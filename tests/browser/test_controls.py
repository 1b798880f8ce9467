from playwright.sync_api import expect

from tests.support.experiments import answer, ended, launch, result, write_problem
from tests.support.model_server import ModelServer, in_turn


def test_what_is_typed_into_extend_survives_live_updates(page, stack, tmp_path):
    with ModelServer(in_turn(answer(7))) as server:
        run = launch(stack, write_problem(tmp_path / "number"), server, max_steps=1)
        ended(stack, run)
        page.goto(f"/experiments/{run}")
        page.click("#extend summary")
        page.fill("#steps", "2")
        stack.api("POST", f"/api/experiments/{run}/extend", {"steps": 1})
        expect(page.locator("#history li")).to_have_count(3)  # finished, extended, finished
        expect(page.locator("#steps")).to_have_value("2")
        expect(page.locator("#steps")).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.locator(".flash")).to_have_text("The run was extended.")
        ended(stack, run)
    assert result(stack, run)["arms"][0]["max_steps"] == 4


def test_the_estimate_follows_typing_and_a_double_click_launches_once(page, stack):
    before = stack.api("GET", "/api/experiments").json()["count"]
    page.goto("/launch")
    page.click("#preset-team")
    expect(page.locator(".arm-row")).to_have_count(1)
    page.fill("#time_limit", "1s")
    expect(page.locator("#estimate .sum")).to_have_text("No cost · 0.00139 agent-hours · about 1s")
    page.get_by_role("button", name="Launch").dblclick()
    expect(page.locator("#figures")).to_be_visible()
    assert stack.api("GET", "/api/experiments").json()["count"] == before + 1
    ended(stack, page.url.rpartition("/")[2])
