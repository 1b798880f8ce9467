"""An export holds a run's schedules and their decisions, and one from before them still opens."""

import pytest
from django.db import connection

from inputs.faults import InputError
from teams.analysis.pools import Axis
from teams.reporting import exported, gather, stored
from teams.reporting.methods import methods
from teams.reporting.options import Options
from teams.reporting.scores_csv import scores_csv
from tests.support import reports
from tests.support.exports import refuse, rewritten, saved
from tests.support.records import arm
from tests.support.scheduled_records import FORK, HALVING, RESTART, experiment, scheduled

pytestmark = pytest.mark.django_db

RISING, STUCK = {0.2: 3, 0.55: 5, 0.9: 8}, {0.1: 2}


@pytest.fixture
def run():
    return experiment(
        arm(1, [1, 2, 3, 4, 5, 6], steps=20),
        scheduled(HALVING, [RISING, STUCK], [STUCK, {}]),
        scheduled(FORK, [STUCK, RISING], replacements=[{0.3: 9}], max_steps=10),
        scheduled(RESTART, [STUCK], [RISING], replacements=[{0.3: 4}]),
    )


def test_an_export_gives_the_decisions_and_the_report_again(run, tmp_path):
    path, options = saved(run, tmp_path), Options()
    with connection.execute_wrapper(refuse):
        record = exported.record(path, options)
        pooled = gather.PooledRuns([record], options)
        again = [pooled.report, scores_csv(pooled), methods(pooled), pooled.table]
    ours = (reports.report, reports.scores_csv, reports.methods, reports.score_table)
    assert again == [make(run) for make in ours]
    decided = [(d.mark, d.position, [each.kept for each in d.standings]) for d in record.decisions]
    halved, forked = (1, 1_800, [True, False]), (1, 5, [True, False])
    assert decided == [halved, halved, forked, (None, 1_800, [False])]


def test_under_a_cut_an_export_gives_the_same_dollars_to_the_last_digit(run, tmp_path):
    options = Options(cut=1_800, axis=Axis.DOLLARS)
    record = exported.record(saved(run, tmp_path), options)
    assert gather.PooledRuns([record], options).report == stored.pooled([run], options).report


def test_an_export_from_before_schedules_gives_its_report(tmp_path):
    def as_released(members):
        del members["decisions.jsonl"]
        members["manifest.json"] = members["manifest.json"].replace(b'"decisions": 0,', b"")
        of_teams = ("repeat", "lane", "seconds_before", "steps_before", "parent_id", "origin_id")
        added = {"arms.jsonl": ("repeats", "schedule", "schedule_limit"), "teams.jsonl": of_teams}
        for table, columns in added.items():
            for row in members[table]:
                for column in columns:
                    del row[column]

    run = experiment(arm(1, [1, 2, 3]), arm(2, [4, 5]))
    path = rewritten(saved(run, tmp_path), tmp_path / "released.zip", as_released)
    record = exported.record(path, Options())
    assert gather.PooledRuns([record], Options()).report == reports.report(run)


@pytest.mark.parametrize(
    ("table", "change"),
    [
        ("arms", {"repeats": 0}),
        ("arms", {"schedule": {"kind": "halving"}}),
        ("decisions", {"evidence": [{"team": "first"}]}),
    ],
)
def test_a_damaged_schedule_is_refused(tmp_path, table, change):
    run = experiment(scheduled(HALVING, [RISING, STUCK]))

    def damage(members):
        members[f"{table}.jsonl"][0].update(change)

    path = rewritten(saved(run, tmp_path), tmp_path / "d.zip", damage)
    with pytest.raises(InputError, match=r"d\.zip is damaged"):
        exported.record(path, Options())
