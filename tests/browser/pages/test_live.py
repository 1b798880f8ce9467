"""The journeys hold live pages to fresh ones in a real run. These try the ways round the usual."""

import json
import re

import pytest
from playwright.sync_api import expect

from teams.actions.messages import events
from teams.models import Experiment
from tests.support.records import arm, experiment, members, post, read, submit

pytestmark = pytest.mark.heavy


def test_a_reader_of_older_posts_gets_scores_and_posts_before_their_own_lists_turn(page):
    author, reader = members(experiment(arm(2, [1]), status="running"))
    first, *_ = [post(author, at) for at in range(22)]
    held = []

    def hold_the_list(tab):
        server = tab.connect_to_server()

        def pass_on(ask):
            if json.loads(ask)["part"] == "list" and not held:
                held.append(lambda: server.send(ask))
            else:
                server.send(ask)

        tab.on_message(pass_on)

    page.route_web_socket("**/ws/**", hold_the_list)
    page.goto(f"/teams/{author.team_id}?from=1")
    post(author, 30)
    read(reader, first, 31)
    submit(author, 42.5, at=32)
    events.agent_changed(author)
    expect(page.locator(".headline")).to_contain_text("42.5")
    expect(page.locator(".post")).to_have_count(23)
    expect(page.locator("#post-1 summary")).to_have_text("Not read")

    held[0]()
    expect(page.locator("#post-1 summary")).to_contain_text("Read by")
    expect(page.locator("#forum h2")).to_contain_text("23 posts")
    expect(page.locator(".post")).to_have_count(23)
    assert page.url.endswith("?from=1")


@pytest.mark.parametrize("sockets", ["open", "blocked"])
def test_a_form_that_an_update_brings_can_be_sent(page, sockets):
    run = experiment(arm(1, [1]), status="running")
    if sockets == "blocked":
        page.route_web_socket("**/ws/**", lambda tab: tab.close(code=1011))
    page.goto(f"/experiments/{run.pk}")
    Experiment.objects.filter(pk=run.pk).update(status="paused", pause_reason="person")
    events.experiment_changed(run.pk)
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    expect(page.locator("#chart .scatterlayer .trace")).to_have_count(1)


def test_a_page_whose_socket_has_gone_silent_says_so_and_fetches(page):
    author, _ = members(experiment(arm(2, [1]), status="running"))
    page.clock.install()
    page.route_web_socket("**/ws/**", lambda tab: None)
    page.goto(f"/teams/{author.team_id}")
    expect(page.locator("#connection")).to_have_text("Live")
    post(author, 1)
    page.clock.fast_forward("00:31")
    expect(page.locator(".post")).to_have_count(1)
    expect(page.locator("#connection")).to_have_text("Reconnecting…")


def test_a_hidden_tab_that_reconnects_misses_nothing_and_its_forms_still_work(page):
    author, _ = members(experiment(arm(2, [1]), status="running"))
    sockets = []

    def note(tab):
        tab.connect_to_server()
        sockets.append(tab)

    def hide(hidden):
        page.evaluate(
            """(value) => {
                Object.defineProperty(document, "hidden", { value, configurable: true });
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )

    page.route_web_socket("**/ws/**", note)
    page.goto(f"/teams/{author.team_id}")
    expect(page.locator("#connection")).to_have_text("Live")
    hide(True)
    page.context.clear_cookies(name=re.compile("csrf"))  # a new sign-in replaces this one too
    post(author, 1)
    with page.expect_response(f"**/teams/{author.team_id}?*"):
        sockets[0].close(code=1013)
    hide(False)
    expect(page.locator(".post")).to_have_count(1)
    page.get_by_text("Post a hint").click()
    page.get_by_label("Title").fill("Try this")
    page.get_by_role("button", name="Post", exact=True).click()
    expect(page.locator(".post")).to_have_count(2)
