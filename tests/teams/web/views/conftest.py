from html.parser import HTMLParser

import pytest

from forum import actions as forum
from sandbox.files import File
from teams.actions import accounts, blobs
from teams.actions.lifecycle import launch
from teams.actions.messages.posts import member
from teams.models import Agent, Experiment, Submission, Team
from teams.spec import schema
from tests.support.experiments import write_problem
from tests.support.plans import plan_here


@pytest.fixture
def browser(db, client, checking_worker):
    client.force_login(accounts.local_owner())
    return client


@pytest.fixture
def store(db, tmp_path):
    def store(*arms, direction="maximize", **settings):
        """An experiment that no worker runs. Each arm is (team size, teams)."""
        folder = tmp_path / direction
        data = {
            "problem": str(folder) if folder.exists() else write_problem(folder, direction),
            "time_limit": 600,
            "model": {"name": "m", "base_url": "http://127.0.0.1:9/v1"},
            "arms": [{"team_size": size, "teams": teams} for size, teams in arms],
        }
        return launch.launch_all(
            [plan_here(schema.parse(data | settings), accounts.local_owner())]
        )[0]

    return store


@pytest.fixture
def hand_in():
    def hand_in(agent, score, files=None):
        """A scored submission, which becomes the best if it is."""
        number = agent.team.submissions.count() + 1
        submission = Submission.objects.create(
            team=agent.team,
            agent=agent,
            number=number,
            step_number=number,
            call_index=0,
            blob_id=blobs.store_files(files or {"answer.txt": File(str(score).encode())}),
            at=number,
            verdict="valid",
            score=score,
        )
        experiment = agent.team.experiment
        for table, row in ((Agent, agent), (Team, agent.team), (Experiment, experiment)):
            rows = table.objects.filter(pk=row.pk)
            if experiment.problem.goal.better(score, rows.get().best_score):
                rows.update(best_score=score, best_submission=submission)
        return submission

    return hand_in


@pytest.fixture
def say():
    def say(agent, title, body="", read_by=()):
        post = forum.post(member(agent), title, body, key=title[:64], at=1)
        for reader in read_by:
            forum.read(member(reader), post.number, key=f"{post.number} {reader.pk}", at=2)
        return post

    return say


class _FormValues(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.textarea = {}, None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "select":
            self.select = given["name"]
            self.values[self.select] = ""
        elif tag == "option" and "selected" in given:
            self.values[self.select] = given["value"]
        elif tag == "input" and (given["type"] not in ("radio", "checkbox") or "checked" in given):
            self.values[given["name"]] = given["value"]
        elif tag == "textarea":
            self.textarea = given["name"]
            self.values[self.textarea] = ""

    def handle_data(self, text):
        if self.textarea:
            self.values[self.textarea] += text

    def handle_endtag(self, tag):
        self.textarea = None


@pytest.fixture
def form_values():
    def form_values(response, *, of_draft=False):
        """What a browser would send, if the page's form were sent untouched.

        The fields that name its draft differ from page to page, so they must be asked for.
        """
        parser = _FormValues()
        parser.feed(response.text)
        del parser.values["csrfmiddlewaretoken"]
        marks = () if of_draft else ("draft", "continues", "told_of")
        return {name: text for name, text in parser.values.items() if name not in marks}

    return form_values
