import csv
import io

import pytest

from inputs.faults import InputError
from teams.actions import accounts, blobs
from teams.analysis import tables
from teams.analysis.report import build
from teams.models import Agent
from tests.support.records import LOST, MODEL, UNSTARTED, arm, experiment, members, submit
from tests.support.reports import methods, report, scores_csv, warnings

pytestmark = pytest.mark.django_db


def test_a_failure_counts_as_the_floor_and_a_lost_team_is_left_out():
    run = experiment(arm(1, [4, None, LOST, UNSTARTED]), floor=-2)
    [solos] = report(run).problems[0].arms
    assert (solos.teams, solos.mean, solos.failures, solos.lost) == (2, 1, 1, 1)
    assert "lost 1 team of 3" in warnings(run)
    account = methods(run)
    assert "1 lost: #3" in account
    assert "1 not started: #4" in account


def test_a_cut_counts_only_what_was_handed_in_and_spent_by_then():
    run = experiment(arm(2, [5], steps=4))
    submit(members(run)[1], 9, at=3_000)
    found = [report(run, cut=cut).problems[0].arms[0] for cut in ("10m", "30m", "")]
    assert [each.mean for each in found] == [0, 5, 9]
    assert found[1].mean_spend == pytest.approx(
        {"agents": 2, "agent_hours": 1, "tokens": 4_400, "dollars": 0.008}
    )
    assert "planned for longer" in report(run, cut="30m").notes[0]


def test_prices_can_change_after_the_fact_and_scoring_can_have_one():
    run = experiment(arm(1, [1]))
    changed = report(run, **{"price.output.m": "20", "evaluation_price": "3.6"})
    assert changed.problems[0].arms[0].mean_spend["dollars"] == pytest.approx(0.003 + 0.001)
    with pytest.raises(InputError, match="is no model of these runs"):
        report(run, **{"price.output.other": "20"})


def test_like_arms_are_pooled_and_other_models_are_not():
    other = MODEL | {"name": "large"}
    runs = [experiment(arm(1, [1, 2])), experiment(arm(1, [3]), arm(1, [9], model=other, name="L"))]
    assert [(a.name, a.teams) for a in report(*runs).problems[0].arms] == [("solo", 3), ("L", 1)]


def test_other_versions_are_kept_apart_unless_asked_and_then_warned_of():
    runs = [experiment(arm(1, [1]), version=version) for version in "12"]
    assert len(report(*runs).problems) == 2
    assert len(report(*runs, pool_unlike="true").problems) == 1
    assert "different versions of number are pooled" in warnings(*runs, pool_unlike="true")


def test_other_prompts_are_kept_apart_unless_asked_and_then_warned_of():
    runs = [experiment(arm(1, [1], prompt=prompt)) for prompt in "ab"]
    assert len(report(*runs).problems[0].arms) == 2
    assert "2 different prompts" in warnings(*runs, pool_unlike="true")


def test_members_names_in_their_prompts_keep_no_runs_apart():
    runs = [experiment(arm(2, [1])) for _ in range(2)]
    second = Agent.objects.filter(team__experiment=runs[0], number=2)
    assert second.update(prompt_id=blobs.store(b"Do well, birch."))
    assert len(report(*runs).problems[0].arms) == 1


def test_an_arm_that_counts_unread_posts_is_kept_apart_warned_of_and_named_in_the_methods():
    plain, told = experiment(arm(2, [1])), experiment(arm(2, [2], name="told", count_unread=True))
    assert len(report(plain, told).problems[0].arms) == 2
    assert "unread" not in warnings(plain)
    assert "In “told”, tools' results counted unread posts" in warnings(plain, told)
    written = methods(plain, told)
    assert "In “told”, tools' results told each agent how many posts it had not read." in written
    assert "| told | count_unread | True |" in written


def test_unequal_limits_are_warned_of():
    assert "time limits" in warnings(experiment(arm(1, [1]), arm(2, [2], time_limit=60)))
    assert "step limits" in warnings(experiment(arm(1, [1])), experiment(arm(2, [2], max_steps=3)))


def test_scores_csv_gives_the_same_report_and_keeps_text_as_text():
    run = experiment(
        arm(1, [-1, -2.5, None], name="=1+1"), arm(2, [-3, -4]), direction="minimize", floor=7
    )
    text = scores_csv(run)
    first = next(csv.DictReader(io.StringIO(text)))
    assert (first["arm"], first["score"]) == ("'=1+1", "-1.0")
    again = build(tables.read(text.encode(), "scores.csv", minimize=False, floor=None))
    for ours, theirs in zip(report(run).problems[0].arms, again.problems[0].arms, strict=True):
        assert (ours.name, ours.curve, ours.lift) == (theirs.name, theirs.curve, theirs.lift)


def test_a_running_team_with_no_score_yet_has_not_failed():
    found = report(experiment(arm(1, [4, None]), status="running"))
    assert (found.problems[0].arms[0].teams, found.problems[0].arms[0].failures) == (1, 0)


def test_no_key_or_address_is_published():
    models = [
        MODEL | {"base_url": f"http://hidden/{n}", "params": {"api_key": "hidden"}} for n in "ab"
    ]
    run = experiment(*(arm(1, [1], model=model, name=model["base_url"][-1]) for model in models))
    assert "hidden" not in methods(run) + scores_csv(run)


def test_the_api_gives_each_warning_as_its_text(client):
    run = experiment(arm(1, [1]), arm(2, [2], time_limit=60))
    signed = {"authorization": f"Bearer {accounts.issue_token(accounts.local_owner())}"}
    result = client.get(f"/api/experiments/{run.pk}", headers=signed).json()
    [problem] = client.get(f"/api/experiments/{run.pk}/report", headers=signed).json()["problems"]
    assert result["warnings"][0].startswith("The arms have different time limits")
    assert result["warnings"][0] in problem["warnings"]
