import pytest
from playwright.sync_api import expect


def test_a_mixed_team_is_built_in_the_form_which_asks_only_for_what_its_harnesses_need(page):
    page.goto("/launch")
    arm = page.get_by_role("group", name="Arm 2", exact=True)
    arm.get_by_role("button", name="Mix models or harnesses").click()
    row = arm.get_by_role("group", name="Row 2")
    row.get_by_label("How many").fill("4")
    expect(arm.get_by_label("Agents in each")).to_have_value("5")
    expect(page.locator("#agent-count")).to_have_text("16 agents in 8 teams")

    command, wait = row.get_by_label("Command", exact=True), arm.get_by_label("Wait for seats")
    row.get_by_label("Harness").select_option("acp")
    expect(command).to_be_visible()
    expect(wait).to_be_hidden()
    row.get_by_label("Harness").select_option("external")
    expect(command).to_be_hidden()
    expect(wait).to_be_visible()
    expect(row.get_by_label("Model").locator("option:checked")).to_have_text("Its own")
    expect(page.locator("#estimate")).to_contain_text("external, 8 agents")
    launch_button, name = (
        page.get_by_role("button", name="Launch"),
        page.get_by_label("Name of the"),
    )
    assert launch_button.bounding_box()["y"] == pytest.approx(name.bounding_box()["y"], abs=2)
