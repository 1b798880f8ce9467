from importlib import import_module

import pytest
from django.db import connection
from django.db.models import CheckConstraint
from django.db.models.functions import Now

from teams.models import Agent, Experiment, Team
from tests.support.playing import fresh
from tests.support.records import arm, experiment

REPAIRS = import_module("teams.migrations.0007_lifecycle").REPAIRS


@pytest.fixture
def upgrade(db):
    """Drop the constraints, and give a function that repairs the rows and adds them again."""
    checks = [
        (table, constraint)
        for table in (Experiment, Team, Agent)
        for constraint in table._meta.constraints
        if isinstance(constraint, CheckConstraint)
    ]
    with connection.schema_editor() as editor:
        for table, constraint in checks:
            editor.remove_constraint(table, constraint)

    def upgrade():
        with connection.schema_editor() as editor:
            editor.execute(REPAIRS)
            for table, constraint in checks:
                editor.add_constraint(table, constraint)

    return upgrade


def test_runs_that_the_first_release_left_in_odd_states_open(upgrade):
    wedged, stopped, rescoring = (experiment(arm(1, [1]), status="running") for _ in range(3))
    Experiment.objects.filter(pk=wedged.pk).update(status="queued", started_at=None)
    Experiment.objects.filter(pk=stopped.pk).update(status="queued", stop_reason="stopped")
    rescoring.teams.update(ended_at=Now())
    upgrade()
    assert [fresh(run).status for run in (wedged, stopped, rescoring)] == ["running"] * 3
    assert [fresh(run).stop_requested for run in (wedged, stopped)] == [False, True]


@pytest.mark.parametrize(("direction", "missed"), [("maximize", 4), ("minimize", 6)])
def test_an_earlier_runs_target_is_withdrawn_if_no_score_reaches_it(upgrade, direction, missed):
    settings = {"direction": direction, "target_score": 5, "stop_reason": "target_score"}
    runs = [experiment(arm(1, [best]), **settings) for best in (5, missed, None)]
    upgrade()
    reasons = [fresh(run).stop_reason for run in runs]
    assert reasons == ["target_score", "target_withdrawn", "target_withdrawn"]
