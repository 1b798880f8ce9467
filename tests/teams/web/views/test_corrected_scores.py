"""A score that was disqualified, or that a new scorer changed, is nowhere shown as a best."""

import html
import re

import pytest
from django.test import Client

from teams.actions import accounts
from teams.actions.scoring import rulings
from teams.models import Experiment, Submission
from teams.runtime.topologies import orchestrated
from tests.support.pages import unwrapped
from tests.support.records import arm, experiment, members, post, step, submit

pytestmark = pytest.mark.django_db


def disqualify(submission):
    rulings.disqualify(submission, accounts.local_owner(), "Forged")


def rescore(submission, verdict, score=None):
    Experiment.objects.filter(teams=submission.team_id).update(rescorings=1)
    Submission.objects.filter(pk=submission.pk).update(verdict=verdict, score=score)


def api(path):
    token = accounts.issue_token(accounts.local_owner())
    return Client(headers={"Authorization": f"Bearer {token}"}).get(f"/api{path}").json()["items"]


def words(page, element):
    found = re.search(rf'<(\w+)[^>]* id="{element}".*?</\1>', unwrapped(page.text), re.DOTALL)
    return " ".join(re.sub(r"<.*?>", " ", found[0]).split())


@pytest.fixture
def author():
    return members(experiment(arm(2, [None])))[0]


@pytest.mark.parametrize("attached", [True, False])
def test_a_disqualified_submissions_post_is_marked_wherever_it_shows(browser, author, attached):
    honest = post(author, at=2, title="Honest", attach=submit(author, 5, at=1))
    cheat = submit(author, 900, at=3)
    made = post(author, at=4, title="A hole", attach=cheat if attached else None)
    disqualify(cheat)
    run, team = f"/experiments/{author.team.experiment_id}", f"/teams/{author.team_id}"
    for address in (team, f"{team}/posts", f"{team}?at=10"):
        page = browser.get(address)
        assert "best so far 5" in words(page, "post-1")
        assert "900.0000 Disqualified" in words(page, "post-2")
        assert "best so far" not in words(page, "post-2")
    wall = browser.get(f"{run}/forums")
    assert "Disqualified" in words(wall, f"post-{made.pk}")
    assert "Disqualified" not in words(wall, f"post-{honest.pk}")
    assert "Disqualified" in words(browser.get(run), f"tile-{author.team_id}")
    assert "Disqualified" in words(browser.get("/search?q=hole"), "posts")
    assert "A hole (disqualified)" in browser.get(f"{team}/timeline").text
    assert [(each["score"], each["correction"]) for each in api(f"{team}/posts")] == [
        (5, None),
        (900, {"submission": cheat.pk, "verdict": "disqualified", "score": None}),
    ]
    rulings.reinstate(cheat, accounts.local_owner())
    assert "best so far 900" in words(browser.get(team), "post-2")


@pytest.mark.parametrize(
    ("verdict", "score", "shown"),
    [
        ("valid", 5, "best so far 5.000000"),
        ("valid", 3, "5.000000 Scored again: 3.000000"),
        ("invalid", None, "5.000000 Scored again: invalid"),
        ("", None, "5.000000 Being scored again"),
    ],
)
def test_a_post_gives_what_a_new_scorer_made_of_its_score(browser, author, verdict, score, shown):
    submission = submit(author, 5, at=1)
    post(author, at=2)
    rescore(submission, verdict, score)
    assert shown in words(browser.get(f"/teams/{author.team_id}"), "post-1")


def test_a_stamp_stands_if_other_files_of_its_author_had_that_score_by_then(browser, author):
    cheat = submit(author, 5, 1, "a trick")
    post(author, at=2)
    submit(author, 5, 3, "honest")
    post(author, at=4)
    disqualify(cheat)
    page = browser.get(f"/teams/{author.team_id}")
    assert ["Disqualified" in words(page, f"post-{n}") for n in (1, 2)] == [True, False]


def test_a_members_report_is_marked_for_people_and_for_its_lead(browser):
    _, member = members(experiment(arm(2, [None], topology="orchestrated")))
    cheat, team = submit(member, 900, at=1), f"/teams/{member.team_id}"
    task = member.team.assignments.create(
        agent=member, number=1, key="1.1.0", at=0, report_key="2.1.0", stamp=900, reported_at=2
    )
    disqualify(cheat)
    assert "900.0000 Disqualified" in words(browser.get(team), "post-1")
    assert api(f"{team}/assignments")[0]["correction"]["verdict"] == "disqualified"
    assert "(its best was disqualified)" in orchestrated.in_words([task])


def test_open_pages_are_sent_again_what_a_ruling_changed(browser, author):
    cheat = submit(author, 900, at=1)
    post(author, at=2)
    data = {"submission": cheat.pk, "verdict": "valid", "score": 900, "new_best": True}
    call = {"id": "1", "name": "submit", "arguments": "{}"}
    step(author, at=1, calls=[call], results=[{"text": "Scored", "data": data}])
    step(author, at=2)

    def update(address, page):
        cursor = html.unescape(re.search(r'data-cursor="(.*?)"', page.text)[1])
        return browser.get(f"{address}?{cursor}", headers={"HX-Request": "true"})

    for address, element, best in (
        (f"/teams/{author.team_id}", "post-1", "best so far"),
        (f"/agents/{author.pk}", "step-2", "new best"),
    ):
        before = browser.get(address)
        disqualify(cheat)
        after = update(address, before)
        assert "Disqualified" in words(after, element)
        assert best not in words(after, element)
        assert words(update(address, after), element) == ""
        rulings.reinstate(cheat, accounts.local_owner())
        assert best in words(update(address, after), element)
