import json
import queue
import re
import zipfile
from contextlib import suppress

import pytest
from playwright.sync_api import expect

from tests.support.experiments import answer, ended, launch, result, teams_of, write_problem
from tests.support.model_server import ModelServer, Raw, Say, call, in_turn, use
from tests.support.waiting import wait_for

HOSTILE = """<script>document.title = "taken"</script> ![x](/x.png) **bold**

<div hx-post="/experiments/1/stop" hx-trigger="load"></div>

| a |
|--:|
| b |
"""

# The page without what may differ between two tabs: the reader's doing, the chart, the token.
CONTENT = """() => {
  const page = document.getElementById("page").cloneNode(true);
  const own = "#chart, #records, svg.trend, [name=csrfmiddlewaretoken], time";
  page.querySelectorAll(own).forEach((e) => e.remove());
  page.querySelectorAll("[open]").forEach((e) => e.removeAttribute("open"));
  page.removeAttribute("class");  // htmx marks it during a swap
  const lines = (node) => node.nodeType === Node.TEXT_NODE ? [node.data] : [
    `<${node.nodeName}>`,
    ...node.getAttributeNames().sort().map((name) => `${name}=${node.getAttribute(name)}`),
    ...[...node.childNodes].flatMap(lines),
    `</${node.nodeName}>`,
  ];
  return lines(page).filter((line) => line.trim());
}"""
# Keeps the tab's sockets where a test can close them.
KEEP_SOCKETS = """
  window.sockets = [];
  window.WebSocket = class extends WebSocket {
    constructor(...given) { super(...given); sockets.push(this); }
  };
"""


@pytest.fixture
def directed(stack, tmp_path):
    """A team of two whose agents do nothing but what the test queues. Gives the queue and ids."""
    replies = queue.Queue()

    def script(_):
        while not server.closing.is_set():
            with suppress(queue.Empty):
                return replies.get(timeout=0.1)
        return Raw(503)

    with ModelServer(script) as server:
        problem = write_problem(tmp_path / "number")
        pk = launch(stack, problem, server, arms=[{"team_size": 2}], time_limit="10m")
        yield replies, pk, teams_of(result(stack, pk))[0]
        stack.api("POST", f"/api/experiments/{pk}/stop")
        ended(stack, pk)


def open_tab(page, address):
    tab = page.context.new_page()
    tab.goto(address)
    return tab


def posts(*titles, body="Some words."):
    return Say([call("forum_post", title=str(title), body=body) for title in titles])


def test_launch_watch_stop_and_download_what_pat_verify_scores_the_same(page, stack, tmp_path):
    count = page.locator("#agent-count")
    page.goto("/launch")
    expect(count).to_have_text("12 agents in 8 teams")
    page.get_by_role("button", name="One team").click()
    expect(count).to_have_text("5 agents in 1 team")
    page.get_by_label("Agents in each").fill("2")
    expect(count).to_have_text("2 agents in 1 team")
    page.get_by_label("Time per agent").first.fill("10m")
    page.get_by_role("button", name="Launch").click()

    page.wait_for_url(re.compile(r"/experiments/\d+$"))
    page.evaluate("window.neverReloaded = true")
    first_post = page.locator(".tile small").first
    best = page.locator("#best-score")
    post_then, best_then = first_post.text_content(), best.text_content()
    expect(first_post).not_to_have_text(post_then)
    expect(best).not_to_have_text(best_then)
    expect(page.locator("#chart .scatterlayer .trace")).to_have_count(1)
    # Each redraw replaces the points, so one is found and measured in a single step.
    box = page.wait_for_function(
        "[...document.querySelectorAll('#chart .point')].at(-1)?.getBoundingClientRect().toJSON()"
    ).json_value()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.locator("img.picture")).not_to_have_js_property("naturalWidth", 0)
    assert page.evaluate("window.neverReloaded")
    picture = page.request.get(page.locator("img.picture").get_attribute("src"))
    assert picture.headers["content-security-policy"].startswith("sandbox;")
    assert "<circle" in picture.text()

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("h1 .status")).to_have_text("Stopped")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download best").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        archive.extractall(tmp_path)
    verified = json.loads(stack.pat("verify", "circle-packing", tmp_path, "--json").stdout)
    assert verified["score"] == float(best.locator(".score").get_attribute("title"))

    page.set_viewport_size({"width": 390, "height": 800})
    scorer = "#members li:not(:has(.none)) a"  # under load, one member may have no verdict by now
    for link in ("#ranked-teams a", scorer, ".headline a", ".trail a", "text=Launch a run", None):
        page.wait_for_load_state()
        wait_for(lambda: page.evaluate("document.documentElement.scrollWidth <= innerWidth"))
        if link:
            page.locator(link).first.click()


def test_pages_kept_live_equal_fresh_ones_also_after_a_reconnect(
    page, stack, directed, console_errors
):
    replies, pk, team = directed
    page.context.add_init_script(KEEP_SOCKETS)
    addresses = [f"/teams/{team['id']}", f"/experiments/{pk}", "/experiments"]
    addresses += [f"/agents/{agent['id']}" for agent in team["agents"]]
    tabs = [open_tab(page, address) for address in addresses]
    forum, overview = tabs[:2]

    replies.put(posts("first", body=HOSTILE))
    replies.put(answer(5))
    expect(forum.locator("#post-1 strong")).to_have_text("bold")
    expect(overview.locator("#best-score")).to_have_text("5.000000")
    expect(overview.locator("#chart .scatterlayer .trace")).to_have_count(1)
    assert console_errors == []

    page.context.set_offline(True)
    for tab in tabs:
        tab.evaluate("sockets.forEach((socket) => socket.close(1000))")
    expect(forum.locator("#connection")).to_have_text("Reconnecting…")
    for reply in (use("forum_read", number=1), posts(*range(25)), answer(7)):
        replies.put(reply)
    wait_for(lambda: teams_of(result(stack, pk))[0]["posts"] == 26)
    wait_for(lambda: result(stack, pk)["best"]["score"] == 7)
    expect(forum.locator(".post")).to_have_count(1)
    page.context.set_offline(False)
    for tab in tabs:
        expect(tab.locator("#connection")).to_have_text("Live")
    expect(forum.locator("#post-1 summary")).to_contain_text("Read by")
    expect(forum.locator(".post")).to_have_count(26)

    stack.api("POST", f"/api/experiments/{pk}/stop")
    ended(stack, pk)
    for tab in tabs:
        expect(tab.locator("#page[data-live]")).to_have_count(0)
        page.goto(tab.url)
        assert tab.evaluate(CONTENT) == page.evaluate(CONTENT)
    offline = re.compile(
        r"INTERNET_DISCONNECTED|htmx:(sendError|afterRequest|wsError)|object Event"
    )
    console_errors[:] = [error for error in console_errors if not offline.search(error)]


def test_an_update_leaves_the_reader_alone_until_they_choose_to_follow(page, directed):
    replies, _, team = directed
    replies.put(posts(*range(12)))
    page.goto(f"/teams/{team['id']}")
    expect(page.locator(".post")).to_have_count(12)
    summary = page.locator("#post-6 summary")
    summary.click()
    page.evaluate("getSelection().selectAllChildren(document.querySelector('#post-6 .prose p'))")
    place = summary.bounding_box()["y"]

    for reply in (use("forum_read", number=6), posts(*range(15)), answer(3)):
        replies.put(reply)
    expect(page.locator(".post")).to_have_count(27)
    expect(page.locator("#post-6 .readers a")).to_be_visible()
    expect(summary).to_be_focused()
    assert summary.bounding_box()["y"] == place
    assert page.evaluate("getSelection().toString()") == "Some words."

    page.goto(f"/teams/{team['id']}?from=27")
    page.get_by_role("button", name="Follow new posts").click()
    replies.put(posts("newest"))
    expect(page.locator("#post-28")).to_be_in_viewport()
    expect(page.locator(".post")).to_have_count(20)


def test_a_model_is_saved_after_a_fault_and_tested_with_its_key(page, console_errors):
    with ModelServer(in_turn(use("shell", command="echo ready"))) as server:
        page.goto("/models/new")
        page.get_by_label("Address").fill(server.url)
        page.get_by_label("Key").fill("sk-typed-once")
        page.get_by_role("button", name="Save").click()
        expect(page.locator("#about-name")).to_contain_text("Is required")
        page.get_by_label("Model name").fill("scripted")
        page.get_by_role("button", name="Save").click()
        page.get_by_role("button", name="Test").click()
        expect(page.locator(".probe")).to_contain_text("Works")
        assert {r.headers["authorization"] for r in server.requests} == {"Bearer sk-typed-once"}
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_text("No models yet")).to_be_visible()
    console_errors[:] = [error for error in console_errors if "status of 422" not in error]


def test_a_table_is_uploaded_and_its_saved_report_draws_and_saves_svg_offline(page, tmp_path):
    (tmp_path / "t.csv").write_text("team_size,score\n1,1\n1,2\n1,3\n1,4\n2,20\n2,30\n")
    page.goto("/analyze")
    page.set_input_files("#table", tmp_path / "t.csv")
    page.get_by_role("button", name="Analyze").click()
    expect(page.locator("#answer")).to_contain_text("2 teams of 2 are expected to reach 30")
    with page.expect_download() as saved:
        page.get_by_role("button", name="Save as HTML").click()
    saved.value.save_as(tmp_path / "report.html")

    with page.context.browser.new_context(offline=True) as offline:
        tab = offline.new_page()
        tab.goto((tmp_path / "report.html").as_uri())
        expect(tab.locator("#expected-best .scatterlayer .trace").first).to_be_attached()
        with tab.expect_download(timeout=90_000) as figure:
            tab.locator("#expected-best [data-save-figure]").click()
        svg = figure.value.path().read_text()
    assert svg.startswith("<svg")
    assert "Expected best" in svg
