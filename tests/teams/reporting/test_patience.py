"""A report counts the teams that patience ended, and says what that does to its figures."""

import pytest

from teams.models import Agent, Team
from tests.support import reports
from tests.support.records import arm, experiment, interrupt

pytestmark = pytest.mark.django_db


def stall(run, at, **which):
    teams = Team.objects.filter(experiment=run, **which)
    teams.update(stop_reason="no_gain", elapsed=at)
    Agent.objects.filter(team__in=teams).update(stop_reason="no_gain", ended_at=at)
    return run


@pytest.fixture
def run():
    arms = arm(1, [1, 2, 3, 4], patience="10m"), arm(2, [5, 6], patience="10m")
    return stall(experiment(*arms), 2_400, arm__index=0, number__lte=3)


def test_such_teams_count_and_are_noted(run):
    assert [each.teams for each in reports.arms(run)] == [4, 2]
    assert reports.report(run).notes == [
        "In “solo”, 3 of 4 teams ended early, as 10m had passed with no gain. They worked for "
        "40m of 1h on average, and count with the best that they had."
    ]
    methods = reports.methods(run)
    assert "up to 1h, or until 10m passed with no gain" in methods
    assert "We ended 3 teams early for lack of gain" in methods
    warnings = reports.warnings(run)
    assert "Lack of gain cut “solo” short: 3 of 4 agents" in warnings
    assert "had less time than others" not in warnings


def test_a_reading_past_their_end_is_warned_of(run):
    assert "is past the end of 3 of 4 teams of “solo”" in reports.warnings(run, cut="50m")
    assert "is past the end" not in reports.warnings(run, cut="35m")
    assert reports.report(run, cut="35m").notes[0].startswith("Every team is cut")
    assert "holds for this patience only" in reports.warnings(run, axis="dollars")
    assert "holds for this patience only" not in reports.warnings(run)


def test_arms_with_different_patience_are_kept_apart_and_warned_of():
    runs = experiment(arm(1, [1, 2], patience="10m")), experiment(arm(1, [3, 4]), seed=2)
    assert [each.teams for each in reports.arms(*runs)] == [2, 2]
    assert "different patience: 10m for" in reports.warnings(*runs)


def test_it_warns_when_only_the_stalled_teams_of_a_stopped_run_count():
    whole = experiment(arm(1, [1, 2], patience="10m"))
    stopped = interrupt(experiment(arm(1, [3, 4], patience="10m"), seed=2), 2_400)
    stall(stopped, 1_900, number=1)
    assert [each.teams for each in reports.arms(whole, stopped)] == [3]
    assert "ended for lack of gain count, which may understate" in reports.warnings(whole, stopped)
