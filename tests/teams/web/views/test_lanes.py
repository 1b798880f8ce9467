"""The pages of a run that has a schedule."""

import random
import re
from itertools import product

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from django.utils.html import strip_tags

from teams.actions import annotations
from teams.models import Agent, Experiment, Step, Team
from teams.web.lanes import ROW
from tests.support import records
from tests.support.scheduled_records import FORK, HALVING, RESTART, experiment, scheduled

CURVES = [{0.1: 3, 0.9: 8}, {0.2: 1}, {0.1: 2, 0.4: 5}, {}]


@pytest.fixture
def forked(db):
    """At 50 s, #5 takes the place of #2 as a fork of #3, and #6 that of #4 as a fork of #1."""
    return experiment(scheduled(FORK, CURVES, replacements=[{0.25: 9}], time_limit=100))


def visit(browser, run, query=""):
    return browser.get(f"/experiments/{run.pk}{query}")


def drawn(page):
    return page.context["drawings"][0].repeats[0]


def layout(page):
    return [(each.team.number, each.state, each.start, each.end) for each in drawn(page).lanes]


def words(page):
    return " ".join(strip_tags(page.text).split())


def team_page(browser, run, number, query=""):
    return browser.get(f"/teams/{run.teams.get(number=number).pk}{query}")


def chart(browser, run, query=""):
    lines = visit(browser, run, f"/chart{query}").json()["lines"]
    return {Team.objects.get(pk=line["id"]).number: line for line in lines}


def test_lanes_show_gains_retirements_forks_and_the_best(browser, forked):
    page = visit(browser, forked)
    assert layout(page) == [
        (1, "ended", 0, 100),
        (6, "ended", 50, 100),
        (2, "retired", 0, 50),
        (3, "ended", 0, 100),
        (5, "ended", 50, 100),
        (4, "retired", 0, 50),
    ]
    lanes = {lane.team.number: lane for lane in drawn(page).lanes}
    assert (lanes[1].gains, lanes[5].gains, lanes[6].gains) == ([10, 90], [75], [])
    assert {number: lane.best for number, lane in lanes.items() if lane.best} == {5: 75}
    assert (lanes[5].source.number, lanes[5].rise) == (3, ROW)
    assert f'id="lane-{lanes[5].team.pk}" href="/teams/{lanes[5].team.pk}"' in page.text


def test_a_decision_opens_to_its_ranking_and_each_teams_fate(browser, forked):
    said = words(visit(browser, forked))
    assert "Mark 1, at 0:50: 2 of 4 went on, and 2 were retired" in said
    assert (
        "1 #3 5.000000 0:40 Went on 2 #1 3.000000 0:10 Went on "
        "3 #2 1.000000 0:20 Replaced by #5, a fork of #3 4 #4 – Replaced by #6, a fork of #1"
    ) in said


def test_a_replacement_counts_from_where_it_began_in_its_lane(browser, forked):
    line = chart(browser, forked)[5]
    assert [record[:2] for record in line["records"]] == [[50, 5], [75, 9]]
    assert (line["until"], line["inherited"], line["retired"]) == (100, True, False)
    assert "#5 at 1:15" in words(visit(browser, forked))
    assert "0:50 of 0:50 its clock began 0:50 into the run" in words(team_page(browser, forked, 5))
    page = visit(browser, forked, "?at=70")
    assert page.context["best"].score == 5
    assert f'href="/teams/{line["id"]}?at=20"' in page.text
    forked.teams.filter(lane=None).update(elapsed=50)
    assert visit(browser, forked).context["totals"]["clock"] == 100


def test_a_replay_shows_no_later_retirement_or_fork(browser, forked):
    page = visit(browser, forked, "?at=45")
    assert layout(page) == [(number, "working", 0, 45) for number in (1, 2, 3, 4)]
    assert [team.number for team in page.context["teams"]] == [3, 1, 2, 4]
    # The key is the one place that has the word.
    assert re.findall(r"(?i)retired|#[56]\b", words(page).replace(f"#{forked.pk} ", "")) == [
        "Retired"
    ]
    lines = chart(browser, forked, "?at=45")
    assert {number: line["retired"] for number, line in lines.items()} == dict.fromkeys(
        (1, 2, 3), False
    )
    assert "etired" not in words(team_page(browser, forked, 2, "?at=45"))
    assert "Its fork" not in words(team_page(browser, forked, 3, "?at=45"))
    assert len(layout(visit(browser, forked, "?at=50"))) == 6


def test_a_replay_shows_a_confirmed_score_only_once_its_team_is_retired(browser, forked):
    records.confirm(forked.teams.get(number=2).best_submission, 0.75)
    shown = [
        "0.7500000" in visit(browser, forked, query).text for query in ("?at=45", "?at=50", "")
    ]
    assert shown == [False, True, True]
    assert "0.7500000" not in team_page(browser, forked, 2, "?at=45").text


def test_in_a_replay_by_steps_quick_teams_wait_for_the_slowest(browser):
    """#2 is slow. It reaches the mark at 80 s, with a score from 64 s that its fork begins with."""
    curves = [{0.1: 3, 0.6: 4}, {0.4: 7}, {0.1: 1}, {}]
    run = experiment(scheduled(FORK, curves, time_limit=100, max_steps=10))
    slow = run.teams.get(number=2)
    for table in (Step.objects.filter(agent__team=slow), slow.submissions.all()):
        for row in table:
            table.filter(pk=row.pk).update(at=1.6 * row.at)
    page = visit(browser, run, "?at=62")
    assert layout(page) == [
        (1, "waiting", 0, 50),
        (2, "working", 0, 30),
        (3, "waiting", 0, 50),
        (4, "waiting", 0, 50),
    ]
    assert (page.context["best"].score, drawn(page).decisions) == (3, [])
    assert set(chart(browser, run, "?at=62")) == {1, 3}
    assert len(layout(visit(browser, run, "?at=99"))) == 6


@pytest.mark.parametrize(("schedule", "max_steps"), [*product([FORK, RESTART], [None, 20])])
def test_a_replay_only_ever_gains_and_ends_as_the_run_did(browser, schedule, max_steps):
    chance = random.Random(19)
    curves = [{chance.randint(1, 19) / 20: chance.random() for _ in range(3)} for _ in range(9)]
    schedule = schedule | ({"at": [0.25, 0.5]} if "at" in schedule else {})
    table = {"time_limit": 100, "max_steps": max_steps, "replacements": curves[4:]}
    run, before = experiment(scheduled(schedule, curves[:4], **table)), {}
    for at in (0, 24, 49, 70, 100):
        page = visit(browser, run, f"?at={at}")
        lanes = {lane.team.number: lane for lane in drawn(page).lanes}
        assert set(before) <= set(lanes) == {team.number for team in page.context["teams"]}
        assert all(max([lane.end, *lane.gains]) <= at for lane in lanes.values())
        assert all(lanes[number].end >= lane.end for number, lane in before.items())
        rows = list(lanes.values())
        for row, lane in enumerate(rows):  # no branch crosses a lane
            assert all(each.start >= lane.start for each in rows[row - lane.rise // ROW + 1 : row])
        before = lanes
    assert layout(page) == layout(visit(browser, run))


def test_a_teams_page_says_where_it_came_from_and_what_became_of_it(browser, forked):
    assert (
        "It was retired at 0:50, where it ranked 3rd of 4 and the best 2 went on. #5 took its place"
    ) in words(team_page(browser, forked, 2))
    assert "It began at 0:50, in place of #2, as a fork of #3" in words(
        team_page(browser, forked, 5)
    )
    assert "Its fork is #5." in words(team_page(browser, forked, 3))
    run = experiment(scheduled(RESTART, [{0.1: 1}], [{}], max_steps=10))
    said = words(team_page(browser, run, 1))
    assert "#1 Retired" in said
    assert "repeat 1 of 2" in said
    assert "It was retired at step 5, as it had made no gain since step 1." in said
    assert "in place of #1, as a fresh team" in words(team_page(browser, run, 3))
    agent = records.members(run, team=3)[0]
    assert "Steps 4 of 5" in words(browser.get(f"/agents/{agent.pk}"))


def test_a_team_at_a_mark_says_what_it_waits_for(browser):
    run = records.experiment(
        records.arm(2, [1, 2, 3], schedule=HALVING, max_steps=10), status="running"
    )
    Agent.objects.update(step_count=5)
    run.teams.filter(number=1).update(waiting_since=timezone.now())
    assert layout(visit(browser, run))[:2] == [(1, "waiting", 0, 50), (2, "working", 0, 50)]
    assert "#1 Waiting at a mark" in words(visit(browser, run, "/forums"))
    waits = "It waits at step 5, with its clock stopped, for "
    assert f"{waits}2 other teams" in words(team_page(browser, run, 1))
    run.teams.update(waiting_since=timezone.now())
    assert f"{waits}the last hand-ins" in words(team_page(browser, run, 1))
    run.teams.update(status="finished", ended_at=timezone.now())  # as when it is stopped there
    assert layout(visit(browser, run))[0] == (1, "ended", 0, 50)
    assert "wait" not in words(team_page(browser, run, 1)).lower()


def test_what_is_drawn_is_capped_and_the_page_says_so(browser, monkeypatch):
    monkeypatch.setattr("teams.web.lanes.MOST_LANES", 3)
    monkeypatch.setattr("teams.web.decisions.AT_THE_TOP", 1)
    monkeypatch.setattr("teams.web.decisions.BESIDE_THE_CUT", 1)
    repeats = ([{0.1: before + team} for team in range(6)] for before in (10, 0))
    run = experiment(scheduled(HALVING, *repeats), direction="minimize")
    page = visit(browser, run)
    assert [lane.team.number for lane in drawn(page).lanes] == [1, 2, 3]
    assert [row.place for row in drawn(page).decisions[0].rows] == [1, 3, 4]
    for said in ("The leading 3 of 6", "Repeat 1 of 2", "best is in repeat 2", "2 more, all"):
        assert said in words(page)
    for query, shown in (("2", 2), ("999", 2), ("-1", 1), ("2&at=1000", 2)):
        assert drawn(visit(browser, run, f"?repeat={query}")).number == shown


def test_query_counts_do_not_grow_with_teams_repeats_or_marks(browser):
    def counts(size):
        schedule = FORK | {"at": [0.2 * mark for mark in range(1, size)]}
        run = experiment(scheduled(schedule, *[[{0.1: 1}] * size] * size, max_steps=10))
        pages = [f"/experiments/{run.pk}{end}" for end in ("", "/chart")]
        pages.append(f"/teams/{run.teams.get(number=1).pk}")
        browser.get(pages[0])  # the first visit unpacks the problem
        found = []
        for path, query in product(pages, ("", "?at=3000")):
            with CaptureQueriesContext(connection) as queries:
                assert browser.get(path + query).status_code == 200
            found.append(len(queries))
        return found

    assert counts(2) == counts(3)


def test_a_run_with_no_schedule_has_no_lanes_and_reads_no_decision(browser):
    run = records.experiment(records.arm(1, [1, 2]))
    with CaptureQueriesContext(connection) as queries:
        pages = [visit(browser, run, query) for query in ("", "?at=9", "/chart?at=3000")]
        pages.append(team_page(browser, run, 1, "?at=9"))
    assert not any("teams_decision" in query["sql"] for query in queries)
    assert not any("lanes" in page.text for page in pages)


def test_pages_name_the_schedule_and_offer_no_teams_that_cannot_be_added(browser):
    run = experiment(scheduled(HALVING, CURVES, CURVES))
    mixed = experiment(scheduled(HALVING, CURVES), records.arm(1, [1]))
    page = visit(browser, run)
    assert "4 teams of 1 · 1h" in words(page)
    assert "Halving at 50%, keeping 50%; 2 repeats" in words(page)
    assert 'name="teams"' not in page.text
    assert "Choose an arm that has no schedule" in visit(browser, mixed).text
    assert "4 × 1, halving, 2 repeats" in words(browser.get("/experiments"))
    rows = browser.get(f"/compare?run={run.pk}&run={mixed.pk}").context["rows"]
    facts = {label: values for label, values, _ in rows}
    assert facts["Schedule"] == ["solo, halving: halving at 50%, keeping 50%"] * 2
    assert facts["Repeats"] == ["solo, halving: 2", ""]


def test_a_read_only_link_shows_the_lanes(client, forked):
    annotations.share(forked, shared=True)
    page = client.get(f"/shared/{Experiment.objects.get().share_key}", follow=True)
    assert len(layout(page)) == 6
    assert "It was retired" in words(team_page(client, forked, 2))
