import re
from html import unescape

import pytest

from teams.actions import accounts
from teams.actions.lifecycle import pausing
from teams.models import Agent, Experiment, SavedModel, Step
from tests.support import records

HOSTILE = "<img src=x>"


def test_a_run_is_paused_and_resumed_from_its_page(browser, store):
    page = f"/experiments/{store((1, 1)).pk}"
    paused = browser.post(f"{page}/pause", follow=True).text
    assert Experiment.objects.get().status == "paused"
    assert 'id="resume"' in paused
    assert 'id="pause"' not in paused
    assert 'id="paused"' not in browser.post(f"{page}/resume", follow=True).text
    assert Experiment.objects.get().status == "queued"


def test_a_press_that_comes_too_late_says_so(browser, store):
    page = f"/experiments/{store((1, 1)).pk}"
    records.end(Experiment.objects)
    assert "has ended" in browser.post(f"{page}/pause", follow=True).text


@pytest.mark.parametrize("listed", [True, False])
def test_every_page_of_a_paused_run_says_why(browser, store, hand_in, listed):
    experiment = store((1, 1))
    agent, model = Agent.objects.get(), SavedModel.objects.get()
    SavedModel.objects.update(listed=listed)
    Experiment.objects.update(status="running", ended_at=None)
    pausing.await_model(experiment.pk, model.pk, HOSTILE, retry_in=60)
    team, submission = f"/teams/{agent.team_id}", f"/submissions/{hand_in(agent, 1).pk}"
    pages = [f"/experiments/{experiment.pk}", team, f"{team}/submissions", f"/agents/{agent.pk}"]
    for page in [*pages, submission]:
        text = browser.get(page).text
        assert "until the model answers again.</strong> &lt;img src=x&gt;" in text, page
        assert (f'href="/models/{model.pk}"' in text) == listed


def test_extending_adds_to_the_chosen_arm(browser, store):
    experiment = store((1, 1), (2, 1))
    sent = {"time": "5m", "teams": "2", "cost": "", "arm": "solo"}
    page = f"/experiments/{experiment.pk}"
    response = browser.post(f"{page}/extend", sent, headers={"Pat-In-Place": "true"})
    assert response["HX-Redirect"] == page
    assert list(experiment.arms.values_list("time_limit", "team_count")) == [(900, 3), (600, 1)]
    text = browser.get(page).text
    assert "different time limits" in text
    assert "5m more time" in text


@pytest.mark.parametrize(
    ("field", "text", "words"), [("time", "soon", '"90s"'), ("cost", "5", "no spending cap")]
)
def test_a_fault_shows_beside_its_field(browser, store, form_values, field, text, words):
    experiment = store((1, 1))
    sent = {"time": "", "cost": "", "steps": "", "teams": "1", "arm": "solo", field: text}
    response = browser.post(f"/experiments/{experiment.pk}/extend", sent)
    assert response.status_code == 422
    assert words in unescape(re.search(rf'(?s)id="about-{field}">(.*?)</div>', response.text)[1])
    assert form_values(response) == sent
    assert experiment.teams.count() == 1


def test_a_webhook_that_failed_shows_in_the_history(browser, store):
    experiment = store((1, 1))
    experiment.log.create(kind="paused", attempts=2, delivery_error=HOSTILE)
    assert "2 attempts: &lt;img src=x&gt;" in browser.get(f"/experiments/{experiment.pk}").text


def test_a_transcript_marks_compactions_and_estimated_costs(browser, store):
    store((1, 1))
    agent = Agent.objects.get()
    for number, marks in enumerate([{}, {"compaction": True}, {"estimated": True}], start=1):
        Step.objects.create(agent=agent, number=number, at=number, **marks)
    Agent.objects.update(step_count=3)
    steps = browser.get(f"/agents/{agent.pk}").text.split('class="card step"')[1:]
    marks = [("Compaction" in step, "estimated" in step) for step in steps]
    assert marks == [(False, False), (True, False), (False, True)]


def test_a_runs_page_gives_its_workspaces_size_and_what_freeing_them_costs(browser, store):
    page = f"/experiments/{store((2, 1)).pk}"
    Agent.objects.update(home="another machine", workspace_bytes=600_000_000)
    assert 'id="clean"' not in browser.get(page).text
    assert "has not ended" in browser.post(f"{page}/clean", follow=True).text

    records.end(Experiment.objects)
    before = browser.get(page).text
    assert re.search(r'(?s)id="clean".*?1\.2 GB.*?best submission.*?</li>', before)
    assert 'id="freed"' not in before
    after = browser.post(f"{page}/clean", follow=True).text
    assert "Freed 1.2 GB. Other machines delete their part within 5 minutes." in after
    assert re.search(r'(?s)id="extend-form".*?id="freed".*?best submission.*?</form>', after)
    assert f"{page}/clean" not in after


def test_workspaces_that_no_machine_has_measured_can_be_freed_too(browser, store):
    page = f"/experiments/{store((1, 1)).pk}"
    Agent.objects.update(home="another machine")
    records.end(Experiment.objects, "stopped", "stopped")
    assert "not yet measured" in browser.get(page).text
    browser.post(f"{page}/clean")
    assert Agent.objects.get().workspace_freed


def test_extend_says_that_workspaces_are_gone_though_nobody_freed_them(browser, store):
    page = f"/experiments/{store((1, 1)).pk}"
    Agent.objects.update(home="another machine", workspace_bytes=0)
    records.end(Experiment.objects)
    assert 'id="freed"' in browser.get(page).text


def test_the_api_gives_and_frees_a_runs_workspaces(store, client):
    path = f"/api/experiments/{store((1, 1)).pk}"
    headers = {"Authorization": f"Bearer {accounts.issue_token(accounts.local_owner())}"}
    Agent.objects.update(home="another machine", workspace_bytes=5000)
    assert client.post(f"{path}/clean", headers=headers).status_code == 422
    records.end(Experiment.objects)
    assert client.get(f"{path}/workspaces", headers=headers).json()["size"] == 5000
    freed = client.post(f"{path}/clean", headers=headers).json()
    assert freed == {"size": 5000, "elsewhere": 5000, "unmeasured": 0}
    kept = client.get(f"{path}/workspaces", headers=headers).json()
    assert kept == {"size": 0, "unmeasured": 0, "freed": True}
