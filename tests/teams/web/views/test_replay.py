"""A replay shows nothing that came after its moment, on any page that its links lead to."""

import re
from collections import Counter, deque
from dataclasses import asdict
from datetime import timedelta
from html import unescape
from urllib.parse import parse_qs, urljoin, urlsplit

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import resolve
from django.utils import timezone

from teams.models import Agent, Evaluation, Experiment, Submission, ToolResult
from tests.support import records
from tests.support.scheduled_records import FORK, experiment, scheduled
from tests.support.stories import LIMIT, MIDDLE, Story

OF_A_RUN = re.compile(r"/(experiments|teams|agents|submissions)/")
# The slider reaches to the present, and the stylesheet hides the digest's place.
NOT_OF_THE_MOMENT = re.compile(r'(?s)<div (class="replay|id="catch-up").*?</div>')
WHOLE = ("report", "plan")  # these pages say that they are not rewound
FILES = ("export", "trajectory", "download", "file", "post-file", "post-download")


def crawl(browser, *starts):
    """Map addresses that links lead to, within the run, to what their pages show.

    It checks every link, and follows the first two to each kind of page.
    """
    pages, waiting, visits = {}, deque(starts), Counter()
    while waiting:
        url = waiting.popleft()
        name = resolve(urlsplit(url).path).url_name
        if url in pages or name in WHOLE + FILES:
            continue
        assert "at" in parse_qs(urlsplit(url).query), f"{url} drops the moment"
        visits[name] += 1
        if visits[name] > 2:
            continue
        response = browser.get(url)
        assert response.status_code == 200, url
        assert "Replay, as at" in response.text, url
        main = pages[url] = NOT_OF_THE_MOMENT.sub("", response.text.partition("<main")[2])
        for address, rest in re.findall(r'<a\s[^>]*?href="([/?][^"#]*)([^>]*)>', main):
            link = urljoin(url, unescape(address))
            if OF_A_RUN.match(link) and "data-leaves-replay" not in rest:
                waiting.append(link)
    return pages


def shown(browser, url):
    return browser.get(url).text


@pytest.mark.parametrize("scoring", [None, "deadline"])
def test_the_pages_of_a_moment_stay_the_same_whatever_comes_later(browser, scoring):
    story = Story(scoring=scoring)
    story.play(until=MIDDLE)
    run, team = f"/experiments/{story.run.pk}", f"/teams/{story.agents[0].team_id}"
    starts = [run, f"{run}/search?q=idea", f"{team}/posts?gains=1", f"{team}/timeline?end=99"]
    starts = [f"{url}{'&' if '?' in url else '?'}at={MIDDLE}" for url in starts]

    def look():
        return crawl(browser, *starts) | {"chart": browser.get(f"{run}/chart?at={MIDDLE}").text}

    before = look()
    story.play(until=LIMIT)
    story.end()
    after = look()
    assert after.keys() == before.keys()
    for url, page in after.items():
        assert page == before[url], url
    assert {resolve(urlsplit(url).path).url_name for url in after if url != "chart"} == {
        *("experiment", "wall", "run-search", "diffusion", "team", "timeline", "submissions"),
        *("posts", "team-diffusion", "post-files", "agent", "agent-network", "submission", "diff"),
    }
    assert "LATER" in browser.get(run).text


def test_a_replay_has_the_figures_that_the_live_page_had(browser):
    def figures(query=""):
        page = browser.get(f"/experiments/{story.run.pk}{query}").context
        health = page["health"]
        return (
            (page["experiment"].cost, page["experiment"].max_cost, page["time_limit"]),
            (page["agents"], page["totals"], page["winner"], dict(page["board"].by_team)),
            [(team.pk, team.status, team.steps, team.cost) for team in page["teams"]],
            [row[1:3] for row in page["arm_rows"]],
            (health.states, health.errors, health.lost_cost, health.log, health.warnings),
        )

    story = Story(seed=1)
    story.play(until=MIDDLE)
    live = figures()
    story.play(until=LIMIT)
    story.end()
    assert figures(f"?at={MIDDLE}") == live != figures()


def test_a_team_that_had_ended_shows_its_end_and_its_confirmed_score(browser):
    run = records.experiment(records.arm(1, [(5, 4.25)], time_limit=60), records.arm(2, [(9, 8.5)]))
    page = browser.get(f"/experiments/{run.pk}?at=2000")
    assert [team.status for team in page.context["teams"]] == ["running", "finished"]
    assert ("4.25" in page.text, "8.5" in page.text) == (True, False)
    assert page.context["health"].stops == [("Time limit", 1)]
    ended = browser.get(f"/experiments/{run.pk}?at=1h").text
    assert "8.5" in ended
    assert "The run had ended by then" in ended


def test_the_judges_cost_counts_with_the_hand_in_that_it_scored(browser):
    run = records.experiment(records.arm(1, [None], steps=0))
    Experiment.objects.update(judge_config=records.MODEL, judge_cost=3, cost=3)
    for cost, at in ((1, 10), (2, 20)):
        scoring = Evaluation.objects.get(submission=records.submit(records.members(run)[0], 1, at))
        run.judge_calls.create(evaluation=scoring, epoch=0, cost=cost, in_flight=False)
    then = browser.get(f"/experiments/{run.pk}?at=15").context["experiment"]
    assert (then.cost, then.judge_cost) == (1, 1)


def test_a_result_that_came_later_is_in_neither_the_transcript_nor_the_search(browser):
    run = records.experiment(records.arm(1, [None], steps=0))
    [agent] = records.members(run)
    calls = [{"id": str(n), "name": "bash", "arguments": "{}"} for n in (1, 2)]
    results = [asdict(ToolResult(text, seconds=10)) for text in ("first-out", "second-out")]
    records.step(agent, 5, calls=calls, results=results)
    for url in (f"/agents/{agent.pk}?", f"/experiments/{run.pk}/search?q=-out&"):
        assert "first" in shown(browser, f"{url}at=20")
        assert "second" not in shown(browser, f"{url}at=20")
        assert "second" in shown(browser, f"{url}at=25")


def test_an_address_of_something_later_says_so(browser):
    story = Story()
    story.play(until=LIMIT)
    first, last, post = Submission.objects.first(), Submission.objects.last(), story.posts[-1]
    files = f"/teams/{first.team_id}/posts/{post.number}/files"
    for url in (f"/submissions/{last.pk}", f"/submissions/{last.pk}/compare", files):
        assert "came later than the moment" in shown(browser, f"{url}?at=50")
    compared = shown(browser, f"/submissions/{first.pk}/compare?with={last.pk}&at=50")
    assert f"no submission with the id {last.pk} by then" in compared


def test_a_page_that_cannot_be_rewound_says_so_and_keeps_the_way_back(browser):
    run = records.experiment(records.arm(1, [1, 2]), records.arm(2, [3]))
    for name in WHOLE:
        page = shown(browser, f"/experiments/{run.pk}/{name}?at=50")
        assert "It shows the run at its end." in page
        assert f'<a href="/experiments/{run.pk}?at=50">Back to 0:50</a>' in page
        assert '<input type="hidden" name="at" value="50">' in page
    assert "Whole run:" in page


def test_a_replay_offers_no_controls_and_leaves_other_runs_links_alone(browser):
    other = records.experiment(records.arm(1, [1]))
    run = records.experiment(records.arm(2, [1]), status="running")
    author = records.members(run)[0]
    theirs = f"/submissions/{other.best_submission_id}"
    records.post(author, 1, body=f'[it]({theirs} "<form>") and `<a href="?quoted">`')
    urls = (f"/teams/{author.team_id}", f"/submissions/{run.best_submission_id}")
    for url in (f"/experiments/{run.pk}", *urls):
        assert 'method="post"' in shown(browser, url)
        assert 'method="post"' not in NOT_OF_THE_MOMENT.sub("", shown(browser, f"{url}?at=2000"))
    body = browser.get(f"{urls[0]}?at=2000").text
    assert "?quoted" in body
    assert not any(added in body for added in (f"{theirs}?at", "quoted&amp;at", 'name="at"'))


def test_a_run_extended_before_and_after_says_that_its_limits_are_todays(browser):
    run = records.experiment(records.arm(1, [1]))
    for days in (-1, 1):
        entry = run.log.create(kind="extended")
        run.log.filter(pk=entry.pk).update(created_at=timezone.now() + timedelta(days))
    assert "shown as they are today" in shown(browser, f"/experiments/{run.pk}?at=50")


def test_links_give_a_replacement_its_own_clock_and_lead_back_to_the_runs(browser):
    curves = [{0.1: 3, 0.9: 8}, {0.2: 1}]
    run = experiment(scheduled(FORK, curves, replacements=[{0.1: 4, 0.25: 9}], time_limit=100))
    fork = run.teams.get(number=3)
    pages = crawl(browser, f"/experiments/{run.pk}?at=70", f"/teams/{fork.pk}?at=20")
    own = {f"/teams/{fork.pk}", f"/agents/{Agent.objects.get(team=fork).pk}"}
    own |= {f"/submissions/{each.pk}" for each in fork.submissions.all()}
    for url, page in pages.items():
        part = "/".join(urlsplit(url).path.split("/")[:3])
        assert parse_qs(urlsplit(url).query)["at"] == ["20" if part in own else "70"], url
        assert not re.search(r">[89]\.0000", page), url
    assert "on this team's clock, 1:10 into the run" in pages[f"/teams/{fork.pk}?at=20"]
    lines = browser.get(f"/experiments/{run.pk}/chart?at=70").json()["lines"]
    assert lines[0]["url"] == f"/teams/{fork.pk}?at=20"


def test_a_replays_query_counts_do_not_grow_with_the_run(browser):
    def counts(size):
        run = records.experiment(records.arm(size, range(size), steps=size))
        agent = records.members(run)[0]
        urls = [f"/experiments/{run.pk}{end}" for end in ("", "/forums", "/diffusion")]
        urls += [f"/teams/{agent.team_id}", f"/agents/{agent.pk}"]
        browser.get(urls[0])  # the first visit unpacks the problem
        found = []
        for url in (*urls, f"/submissions/{run.best_submission_id}"):
            with CaptureQueriesContext(connection) as queries:
                assert browser.get(f"{url}?at=3000").status_code == 200
            found.append(len(queries))
        return found

    assert counts(2) == counts(4)


@pytest.mark.parametrize(
    ("text", "advice"),
    [("1,5", "as 1.5"), ("soon", "1h30m"), ("0:50", "1h30m"), ("-5", "366 days"), ("<b>", "1h30m")],
)
def test_a_moment_that_cannot_be_read_is_refused_with_a_way_on(browser, text, advice):
    run = records.experiment(records.arm(1, [4.25]))
    for url in (f"/experiments/{run.pk}/search", f"/teams/{run.teams.get().pk}"):
        page = browser.get(url, {"q": "idea", "at": text})
        assert page.status_code == 400
        assert advice in page.text
        assert f'href="{url}?q=idea"' in page.text
        assert not any(each in page.text for each in ("4.25", "<b>"))


def test_the_start_is_a_moment_however_it_is_written(browser):
    run = records.experiment(records.arm(1, [4.25]))
    for text in ("0", "0s", "0.0"):
        assert "Replay, as at 0:00" in shown(browser, f"/experiments/{run.pk}?at={text}")


def test_a_moment_that_a_live_run_has_not_reached_shows_the_present_and_says_so(browser):
    story = Story()
    story.play(until=MIDDLE)
    page = browser.get(f"/experiments/{story.run.pk}?at=90")
    assert page.context["totals"]["clock"] == MIDDLE
    assert "The run has not got that far yet" in page.text
