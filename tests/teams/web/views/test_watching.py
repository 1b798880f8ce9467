import pytest

from teams.models import Experiment
from tests.support import reports
from tests.support.records import MODEL, arm, experiment, members, post, read, step, submit


@pytest.fixture
def run(db):
    """The first team leads until 50 s. In it, b reads a's post and then improves."""
    run = experiment(arm(2, [None, None]), status="running")
    (a, b), (c, _) = members(run), members(run, team=2)
    shared = post(a, at=11, title="Early idea", attach=submit(a, 5, at=10, content="one\ntwo"))
    read(b, shared, at=12)
    submit(b, 6, at=20, content="one\nthree")
    post(b, at=30, title="Late <idea>")
    submit(c, 9, at=50)
    return run


def test_a_replay_shows_ranking_and_forum_as_they_were(browser, run):
    def ranking(query):
        page = browser.get(f"/experiments/{run.pk}{query}")
        return [(team.number, team.best_score, p and p.title) for team, p in page.context["tiles"]]

    assert ranking("") == [(2, 9, None), (1, 6, "Late <idea>")]
    assert ranking("?at=15") == [(1, 5, "Early idea"), (2, None, None)]
    assert ranking("?at=0") == [(1, None, None), (2, None, None)]
    [line] = browser.get(f"/experiments/{run.pk}/chart?at=15").json()["lines"]
    assert (len(line["records"]), line["until"]) == (1, 15)
    page = browser.get(f"/teams/{members(run)[0].team_id}?at=11")
    assert [(each.post.title, each.readers) for each in page.context["entries"]] == [
        ("Early idea", [])
    ]
    assert page.context["team"].best_score == 5


def test_the_wall_and_the_timeline_show_each_teams_own_events(browser, run):
    forums = browser.get(f"/experiments/{run.pk}/forums").context["forums"]
    assert [[each.number for each in posts] for _, posts in forums] == [[2, 1], []]
    drawn = browser.get(f"/teams/{members(run)[0].team_id}/timeline?end=25").context["drawn"]
    assert sorted(mark.kind for mark in drawn.marks) == ["gain", "gain", "post"]
    [(x1, y1, x2, y2)] = drawn.arrows
    assert (x1 < x2, y1 < y2) == (True, True)


def test_a_forum_is_filtered_by_author_and_by_gains(browser, run):
    b = members(run)[1]
    for query, numbers in ((f"author={b.pk}", [2]), ("gains=1", [1]), ("author=0", [])):
        page = browser.get(f"/teams/{b.team_id}/posts?{query}")
        assert [entry.number for entry in page.context["entries"]] == numbers


def test_search_finds_posts_and_what_tools_were_given(browser, run):
    calls = [{"id": "1", "name": "shell", "arguments": '{"command": "echo \\"caf\\u00e9\\""}'}]
    step(members(run)[0], at=1, calls=calls)
    assert "<mark>&lt;idea&gt;</mark>" in browser.get("/search", {"q": "<IDEA>"}).text
    found = browser.get(f"/experiments/{run.pk}/search", {"q": '"café"'}).context["steps"]
    assert len(found.hits) == 1
    other = experiment(arm(1, [1]))
    assert browser.get(f"/experiments/{other.pk}/search?q=idea").context["posts"].hits == []


def test_two_submissions_are_compared_as_a_diff(browser, run):
    old, new = (agent.submissions.get() for agent in members(run))
    [change] = browser.get(f"/submissions/{new.pk}/compare?with={old.pk}").context["changes"]
    assert change.diff.endswith(" one\n-two\n+three")


def test_a_hint_is_marked_as_a_persons_and_flags_its_team(browser, run):
    a = members(run)[0]
    page = browser.post(f"/teams/{a.team_id}/hint", {"title": "Try six"}, follow=True)
    assert "Hint from owner (a person)" in page.text
    read(a, a.team.forum.posts.get(title="Try six"), at=3_600)
    assert browser.get(f"/teams/{a.team_id}/diffusion").status_code == 200
    warnings = reports.report(run).problems[0].warnings
    assert any("posted a hint to “teams of 2 #1”." in each.text for each in warnings)


def test_runs_have_notes_and_are_archived_and_compared(browser, run):
    other = experiment(arm(1, [1]), seed=2)
    browser.post(f"/experiments/{other.pk}/notes", {"notes": "A *fluke*"})
    browser.post(f"/experiments/{other.pk}/archive")
    for query, listed in (("", [run]), ("?status=archived", [other]), ("?q=fluke", [other])):
        assert list(browser.get(f"/experiments{query}").context["runs"]) == listed
    rows = browser.get(f"/compare?run={run.pk}&run={other.pk}").context["rows"]
    assert [label for label, _, differs in rows if differs] == ["Arms", "Seed", "Spend", "Notes"]
    assert Experiment.objects.get(pk=other.pk).notes == "A *fluke*"


def test_search_looks_past_steps_that_match_only_in_a_key(browser, run):
    calls = [{"id": "1", "name": "shell", "arguments": "{}"}]
    for text in ["3 tests failed", *["ok"] * 40]:
        result = {"text": text, "failed": False, "data": {}, "seconds": 1, "time_left": 5}
        step(members(run)[0], at=1, calls=calls, results=[result])
    [hit] = browser.get("/search", {"q": "failed"}).context["steps"].hits
    assert hit.before.endswith("3 tests ")


def test_a_replay_charts_the_teams_that_led_then(browser, run, monkeypatch):
    monkeypatch.setattr("teams.web.chart.MOST_LINES", 1)
    [line] = browser.get(f"/experiments/{run.pk}/chart?at=15").json()["lines"]
    assert line["id"] == members(run)[0].team_id


def test_a_comparison_marks_topology_parameters_and_limits(browser):
    plain = experiment(arm(3, [1]))
    hot = MODEL | {"params": {"temperature": 1.5}}
    other = experiment(arm(3, [1], topology="orchestrated"), model=hot, max_submissions=3)
    rows = browser.get(f"/compare?run={plain.pk}&run={other.pk}").context["rows"]
    assert {label for label, _, differs in rows if differs} >= {
        "Arms",
        "Run on",
        "Hand-ins, at most",
    }


def test_a_live_update_leaves_a_message_for_the_next_whole_page(browser):
    browser.get("/compare")
    browser.get("/experiments", headers={"HX-Request": "true"})
    assert "runs to compare" in browser.get("/experiments").text
