"""A researcher's and an engineer's way through the pages. The newcomer's is in test_journeys."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.support.experiments import answer, run, write_problem
from tests.support.model_server import ModelServer, Say, call, in_turn


@pytest.fixture(scope="module")
def pilot(stack, tmp_path_factory):
    talk = [
        call("forum_post", title="Four", body="**Try** it", attach_best=True, files=["answer.txt"]),
        call("forum_read", number=1),
    ]
    script = in_turn(Say([*answer(4).calls, *talk]), Say(answer(6).calls, delay=3))
    problem = write_problem(tmp_path_factory.mktemp("pilot") / "number")
    arms = [{"team_size": 1, "teams": 2}, {"team_size": 2}]
    with ModelServer(script) as server:
        return run(stack, problem, server, arms=arms, max_steps=2)


def test_a_researcher_replays_a_pilot_reads_its_report_and_plans_the_next_run(page, pilot):
    page.goto(f"/experiments/{pilot['id']}")
    expect(page.locator("#records li").first).to_contain_text("6.000000")
    expect(page.locator(".tile path").first).to_have_attribute("d", re.compile("V"))
    page.get_by_label("Replay").fill("0")
    expect(page.locator("#best-score")).to_have_text("–")
    assert page.url.endswith("?at=0")
    page.go_back()
    expect(page.locator("#best-score")).to_have_text("6.000000")

    page.locator(".tile", has_text="teams of 2").click()
    page.get_by_label("Replay").fill("0")
    expect(page.locator("#forum")).to_contain_text("No posts by then")
    page.get_by_label("Replay").press("End")
    expect(page.locator("#post-2 strong")).to_have_text("Try")

    page.goto(f"/experiments/{pilot['id']}/report")
    expect(page.locator("#answer")).to_contain_text("At 2 agents")
    page.get_by_role("link", name="Plan a run").click()
    page.get_by_role("link", name="Fill the launch form with this").click()
    expect(page.locator("#agent-count")).to_contain_text("20 agents")  # ten times the pilot's


def test_an_engineer_adds_a_problem_and_a_model_and_gets_a_better_solution(page, tmp_path):
    write_problem(tmp_path / "mine")
    page.goto("/problems")
    page.set_input_files("#zip", shutil.make_archive(tmp_path / "mine", "zip", tmp_path, "mine"))
    page.get_by_role("button", name="Add").click()
    expect(page.locator("h1")).to_have_text("Name a number")
    with ModelServer(in_turn(answer(3), answer(8))) as server:
        page.goto("/models/new")
        page.fill("[name=name]", "scripted")
        page.fill("[name=base_url]", server.url)
        page.get_by_role("button", name="Save").click()
        expect(page.locator("h1")).to_have_text("Models")
        page.goto("/launch?problem=mine")
        page.get_by_text("More limits").click()
        page.get_by_label("Steps per agent").first.fill("2")
        page.get_by_role("button", name="Launch").click()
        expect(page.locator("h1 .status")).to_have_text("Finished")
    expect(page.locator("#confirmed-score")).to_contain_text("8.000000")
    page.locator("#records li", has_text="8.000000").get_by_role("link").first.click()
    page.get_by_role("link", name="Compare").click()
    expect(page.locator("pre .t-gi")).to_have_text("+8")


def test_an_invitation_survives_a_preview_that_runs_scripts_and_then_works_once(page, chromium):
    page.goto("/people")
    page.locator("#add").get_by_label("Name").fill("ada")
    page.get_by_role("button", name="Add").click()
    link = page.locator("#link code").inner_text()
    with chromium.new_context() as chat, chromium.new_context() as ada:
        preview, tab, referrers = chat.new_page(), ada.new_page(), []
        preview.goto(link, wait_until="networkidle")

        tab.on("request", lambda request: referrers.append(request.headers.get("referer", "")))
        tab.goto(link)
        tab.get_by_role("button", name="Sign in").click()
        expect(tab.get_by_role("heading", name="Set a password")).to_be_visible()
        assert any(referrers)
        assert not any("key=" in each for each in referrers)

        preview.get_by_role("button", name="Sign in").click()
        expect(preview.locator("main")).to_contain_text("has been used")
