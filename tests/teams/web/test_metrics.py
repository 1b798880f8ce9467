import re
from datetime import timedelta
from pathlib import Path

import pytest
from django.db import connection
from django.db.models import F
from django.test import Client
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from teams.actions import accounts
from teams.actions.lifecycle import deleting
from teams.models import Agent, ApiToken, Call, DeletedTally, Evaluation, Experiment, JudgeCall
from teams.queries import tallies
from tests.support.records import QUEUED, USAGE, arm, experiment, members, step

pytestmark = pytest.mark.django_db


def get(**headers):
    token = accounts.issue_token(accounts.local_owner())
    return Client().get("/metrics", headers={"Authorization": f"Bearer {token}", **headers})


def scrape(ending=""):
    """Return each sample's value, by its name without `pat_` and the value of its label."""
    return {
        " ".join([sample.name.removeprefix("pat_"), *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(get().text)
        for sample in family.samples
        if sample.name.endswith(ending)
    }


def call(agent, **columns):
    return Call.objects.create(experiment=agent.team.experiment, agent=agent, **columns)


def eventful_run():
    run = experiment(arm(2, [1], steps=3), name='a "name"} 1')
    agent = members(run)[0]
    call(agent, state="refused", error_kind="rate_limit")
    call(agent, state="refused", error_kind="rejected")
    step(agent, at=1, fault="rejected")
    step(agent, at=1, fault="empty_reply")
    scoring = Evaluation.objects.filter(submission__team__experiment=run).first()
    ended = {"experiment": run, "evaluation": scoring, "epoch": 1, "in_flight": False}
    JudgeCall.objects.create(**ended, output_tokens=7)
    JudgeCall.objects.create(**ended, error_kind="rate_limit")
    Agent.objects.filter(team__experiment=run).update(wait_seconds=0.1, restarts=1)
    Experiment.objects.filter(pk=run.pk).update(cost=10, judge_cost=2, preflight_cost=1)
    return run


def test_only_a_token_opens_it():
    browser = Client()
    browser.force_login(accounts.local_owner())
    old = accounts.issue_token(accounts.local_owner())
    ApiToken.objects.update(expires_at=timezone.now() - timedelta(hours=1))
    expired, wrong = (get(Authorization=f"Bearer {token}") for token in (old, "wrong"))
    assert "expired" in expired.text
    for refused in (browser.get("/metrics"), expired, wrong):
        assert (refused.status_code, refused["WWW-Authenticate"]) == (401, "Bearer")
    assert get()["Content-Type"].startswith("text/plain")
    assert get(Accept="application/openmetrics-text; version=1.0.0").text.endswith("# EOF\n")


def test_counters_add_up_calls_errors_and_spend():
    eventful_run()
    expected = {
        "steps_total builtin": 8,
        "calls_total agent": 9,
        "calls_total judge": 2,
        "call_errors_total rate_limit": 2,
        "call_errors_total rejected": 1,
        "call_errors_total empty_reply": 1,
        "call_seconds_total waiting": 0.2,
        "tokens_total output": 8 * USAGE.output_tokens + 7,
        "spend_dollars_total agents": 7,
        "spend_dollars_total judge": 2,
        "spend_dollars_total check": 1,
        "evaluations_total valid": 1,
        "agent_restarts_total": 2,
    }
    assert expected.items() <= scrape().items()


def test_gauges_count_agents_and_time_the_queues():
    run = experiment(arm(3, [1, QUEUED]), status="running")
    experiment(arm(2, [1]), status="paused")
    experiment(arm(5, [1]))
    first, second, third = members(run)
    Agent.objects.filter(pk=first.pk).update(activity="thinking")
    call(first, state="open")
    call(second, state="waiting", funded=False)
    call(third, state="waiting")
    Call.objects.filter(funded=False).update(created_at=timezone.now() - timedelta(hours=1))
    Experiment.objects.update(created_at=F("created_at") - timedelta(hours=2))
    now = scrape()
    expected = {"agents thinking": 1, "agents queued": 3, "agents paused": 2, "agents finished": 0}
    expected |= {f"queue_length {queue}": 1 for queue in ("slots", "money", "model")}
    assert (expected | {"calls_in_flight agent": 1, "runs finished": 1}).items() <= now.items()
    hours = [
        round(now[f"queue_wait_seconds {each}"] / 3600) for each in ("slots", "money", "model")
    ]
    assert hours == [2, 1, 0]


def test_the_series_are_the_same_whatever_is_stored_and_all_are_documented():
    empty = scrape()
    eventful_run()
    assert scrape().keys() == empty.keys()
    assert not any(empty.values())
    manual = (Path(__file__).parents[3] / "docs" / "metrics.md").read_text()
    assert set(re.findall(r"(?m)^\| `pat_(\w+)`", manual)) == {name.split()[0] for name in empty}


def test_deleting_runs_changes_no_counter():
    runs = [eventful_run(), eventful_run()]
    before = scrape("_total")
    for run in runs:
        deleting.delete(run)
        assert scrape("_total") == before


@pytest.mark.django_db(transaction=True)
def test_a_deletion_during_a_scrape_is_not_counted_twice(monkeypatch):
    def then_another_deletes(runs, of_runs=tallies.of_runs):
        totals, other = of_runs(runs), connection.copy()
        with other.cursor() as cursor:
            columns = f"{DeletedTally._meta.db_table} (counter, label, amount)"
            cursor.execute(f"INSERT INTO {columns} VALUES ('steps', 'builtin', 8)")
        other.close()
        return totals

    eventful_run()
    monkeypatch.setattr(tallies, "of_runs", then_another_deletes)
    assert scrape()["steps_total builtin"] == 8
