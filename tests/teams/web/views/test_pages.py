import io
import re
import zipfile

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from forum import actions as forum
from sandbox.files import File
from teams.actions.messages.posts import member
from teams.models import Agent, Experiment, Step
from tests.support import records
from tests.support.records import members, submit

HOSTILE = '<img src=x onerror="alert(1)">'


def agents_of(experiment):
    return list(Agent.objects.filter(team__experiment=experiment).order_by("pk"))


def ids(response, kind):
    return [int(n) for n in re.findall(rf'id="{kind}-(\d+)"(?! data-keep)', response.text)]


def take_steps(agent, count, **fields):
    Step.objects.bulk_create(
        Step(agent=agent, number=n, at=n, **fields) for n in range(1, count + 1)
    )
    Agent.objects.filter(pk=agent.pk).update(step_count=count)


def pages_of(agent, submission):
    team = f"/teams/{agent.team_id}"
    return [
        *("/experiments", f"/experiments/{agent.team.experiment_id}", team, f"{team}/submissions"),
        *(f"/agents/{agent.pk}", f"/submissions/{submission.pk}"),
    ]


@pytest.mark.parametrize(("direction", "order"), [("maximize", [2, 0]), ("minimize", [0, 2])])
def test_teams_are_ranked_with_enough_digits_to_tell_them_apart(
    browser, store, hand_in, direction, order
):
    experiment = store((1, 3), direction=direction)
    agents = agents_of(experiment)
    hand_in(agents[0], 2.6359830001)
    hand_in(agents[2], 2.6359830002)
    response = browser.get(f"/experiments/{experiment.pk}")
    assert ids(response, "team") == [agents[place].team_id for place in [*order, 1]]
    assert ">2.6359830001<" in response.text
    assert ">2.6359830002<" in response.text


@pytest.mark.parametrize(
    ("direction", "records"),
    [("maximize", [[1, 5], [3, 7], [6, 9]]), ("minimize", [[1, 5], [2, 3], [5, 1]])],
)
def test_the_chart_has_only_a_teams_records(browser, store, hand_in, direction, records):
    experiment = store((1, 2), direction=direction)
    for score in (5, 3, 7, 7, 1, 9):
        hand_in(agents_of(experiment)[0], score)
    [line] = browser.get(f"/experiments/{experiment.pk}/chart").json()["lines"]
    assert [record[:2] for record in line["records"]] == records


def test_query_counts_do_not_grow_with_rows(browser, store, hand_in, say):
    def counts(size):
        experiment = store((1, size), (size, size))
        for agent in agents_of(experiment):
            submission = hand_in(agent, agent.pk)
            say(agent, agent.name, read_by=agent.team.agents.all())
            take_steps(agent, size)
        found = []
        for page in [*pages_of(agent, submission), f"/experiments/{experiment.pk}/chart"]:
            browser.get(page)  # the first visit unpacks the problem
            with CaptureQueriesContext(connection) as queries:
                assert browser.get(page).status_code == 200
            found.append(len(queries))
        return found

    assert counts(2) == counts(5)


def test_text_from_people_and_agents_stays_text_on_every_page(browser, store, hand_in, say):
    experiment = store(name=HOSTILE, arms=[{"name": HOSTILE, "team_size": 2}])
    agent = agents_of(experiment)[0]
    submission = hand_in(agent, 1, {HOSTILE: File(HOSTILE.encode())})
    submission.note = submission.feedback = HOSTILE
    submission.metrics = {HOSTILE: HOSTILE}
    submission.save()
    say(agent, HOSTILE, HOSTILE)
    arguments = [HOSTILE, "[1]", r'{"command": "\ud800\u0000", "path": 3}', "[" * 100_000]
    calls = [{"id": "1", "name": HOSTILE, "arguments": each} for each in arguments]
    take_steps(agent, 1, text=HOSTILE, reasoning=HOSTILE, calls=calls, results=[{"text": HOSTILE}])
    for page in [*pages_of(agent, submission), f"/launch?again={experiment.pk}"]:
        response = browser.get(page)
        assert "&lt;img src=x" in response.text, page
        assert "<img src=x" not in response.text, page
        assert "script-src 'self';" in response["Content-Security-Policy"]


def test_a_live_forum_is_sent_only_new_posts_and_newly_read_ones(browser, store, say):
    author, reader = agents_of(store((2, 1)))
    for title in "abc":
        say(author, title)
    page = f"/teams/{author.team_id}"
    assert 'data-cursor="seen=3&amp;reads=0"' in browser.get(page).text
    say(author, "d")
    forum.read(member(reader), 2, key="k", at=3)
    update = browser.get(f"{page}?seen=3&reads=0", headers={"HX-Request": "true"})
    assert ids(update, "post") == [2, 4]
    assert "Read by birch" in update.text
    assert ids(browser.get(f"{page}?seen=3&reads=0"), "post") == [1, 2, 3, 4]


def test_links_lead_through_every_step_of_a_long_transcript(browser, store):
    [agent] = agents_of(store((1, 1)))
    take_steps(agent, 250)
    page = f"/agents/{agent.pk}"
    assert ids(browser.get(page), "step") == list(range(231, 251))
    seen, query = [], ["?from=1"]
    while query:
        response = browser.get(page + query[0])
        seen += ids(response, "step")
        query = re.findall(r'href="([^"]*)">Newer steps', response.text)
    assert seen == list(range(1, 251))


def test_past_runs_are_searched_filtered_and_sorted(browser, store):
    scores = {"high": 9, "low 100%": 1, "none": None}
    high, low, none = [store((1, 1), name=name, direction="minimize").pk for name in scores]
    for name, score in scores.items():
        submit(members(Experiment.objects.get(name=name))[0], score, at=1)
    records.end(Experiment.objects.filter(pk=high), "stopped", "stopped")

    def found(**query):
        return ids(browser.get("/experiments", query), "run")

    assert found() == found(sort="?", page="x") == [none, low, high]
    assert found(q="HIGH solo") == found(status="stopped") == [high]
    assert found(q="%") == [low]
    assert found(q="\0") == found(problem="other") == []
    assert found(sort="best") == [low, high, none]


def test_downloads_hold_the_very_bytes_and_are_never_shown_as_pages(browser, store, hand_in):
    files = {"bin/run": File(b"\0\xff", executable=True), 'é"\r\n.html': File(HOSTILE.encode())}
    page = f"/submissions/{hand_in(agents_of(store((1, 1)))[0], 1, files).pk}"
    archive = zipfile.ZipFile(io.BytesIO(browser.get(f"{page}/download").content))
    assert archive.getinfo("bin/run").external_attr >> 16 & 0o100
    for path, file in files.items():
        single = browser.get(f"{page}/file", {"path": path})
        assert archive.read(path) == single.content == file.content
        assert single["Content-Disposition"].startswith("attachment;")
        assert single["Content-Type"] == "application/octet-stream"
    assert browser.get(f"{page}/file", {"path": "../x"}).status_code == 404


def test_a_failed_run_says_why(browser, store):
    experiment = store((1, 1))
    records.end(Experiment.objects, "failed", "error", detail="m never answered.")
    text = browser.get(f"/experiments/{experiment.pk}").text
    assert "m never answered." in text
    assert 'id="stop"' not in text


@pytest.mark.parametrize("kind", ["experiments", "teams", "agents", "submissions", "models"])
def test_what_does_not_exist_is_not_found(browser, kind):
    assert browser.get(f"/{kind}/{10**30}").status_code == 404
