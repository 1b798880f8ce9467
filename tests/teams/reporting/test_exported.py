"""An export leads back to the report, with no database."""

import json
import zipfile

import pytest
from django.db import connection

from inputs.faults import InputError
from teams.actions import accounts
from teams.actions.scoring import rulings
from teams.analysis import tables
from teams.analysis.report import build
from teams.models import Agent
from teams.reporting import exported, gather
from teams.reporting.methods import methods
from teams.reporting.options import Options
from teams.reporting.scores_csv import scores_csv
from tests.support import reports
from tests.support.exports import refuse, saved
from tests.support.records import (
    CRASH,
    LOST,
    MODEL,
    OUTAGE,
    UNSTARTED,
    arm,
    err,
    experiment,
    members,
    step,
    submit,
)

pytestmark = pytest.mark.django_db


@pytest.fixture
def run():
    """It has one of everything that a report must allow for."""
    other = MODEL | {"base_url": "http://127.0.0.1:9/other", "params": {"unlisted": 1}}
    solos = [(9, 8, 8.5), (8, CRASH, 7), (7, OUTAGE, OUTAGE), None, None, LOST, UNSTARTED]
    run = experiment(arm(1, solos, steps=4), arm(2, [(10, 3, 2), (6, 6, 5)], model=other))
    err(members(run, team=4)[0], CRASH)
    err(members(run, team=5)[0], OUTAGE)
    first, second = members(run, arm=1)
    Agent.objects.filter(pk=second.pk).update(stop_reason="error", ended_at=100)
    step(first, at=50, estimated=True)
    run.calls.create(agent=first, state="lost", reserved=1, cost=0.5)
    submit(first, 4, at=60)
    rulings.disqualify(submit(first, 5, at=70), accounts.local_owner(), "Hard-coded")
    return run


@pytest.mark.parametrize("private", [False, True])
@pytest.mark.parametrize(
    "query",
    [{}, {"score": "search"}, {"axis": "dollars", "cut": "20m", "evaluation_price": "9"}],
    ids=str,
)
def test_an_export_gives_the_report_the_table_and_the_methods_again(run, tmp_path, private, query):
    path, options = saved(run, tmp_path, private=private), Options.from_query(query)
    with connection.execute_wrapper(refuse):
        pooled = gather.PooledRuns([exported.record(path, options)], options)
        again = [pooled.report, scores_csv(pooled), methods(pooled), pooled.table]
    ours = (reports.report, reports.scores_csv, reports.methods, reports.score_table)
    assert again == [make(run, **query) for make in ours]


def test_an_export_holds_the_scores_and_the_methods(run, tmp_path):
    with zipfile.ZipFile(saved(run, tmp_path)) as files:
        table, account = files.read("scores.csv"), files.read("methods.md").decode()
        assert not any(b"secret label" in files.read(name) for name in files.namelist())
    assert account == reports.methods(run)
    [again] = build(tables.read(table, "scores.csv", minimize=False, floor=None)).problems
    for ours, theirs in zip(reports.arms(run), again.arms, strict=True):
        same = {"mean", "sd", "curve", "lift", "p_value", "gaps", "unconfirmed", "lost_a_member"}
        assert ours.model_dump(include=same) == theirs.model_dump(include=same)


def test_exports_pool_as_their_runs_do(tmp_path):
    runs = [experiment(arm(1, [(n, n - 1), (n + 1, n)]), arm(2, [(n, n)])) for n in (2, 5)]
    records = [exported.record(saved(run, tmp_path), Options()) for run in runs]
    assert gather.PooledRuns(records, Options()).report == reports.report(*runs)


@pytest.mark.parametrize(
    ("table", "change"),
    [("teams", {"arm_id": 0}), ("arms", {"time_limit": None}), ("teams", {"best_score": "high"})],
)
def test_tables_that_do_not_fit_together_are_refused(run, tmp_path, table, change):
    damaged = tmp_path / "damaged.zip"
    with zipfile.ZipFile(saved(run, tmp_path)) as files, zipfile.ZipFile(damaged, "w") as copy:
        for name in files.namelist():
            lines = files.read(name).decode().splitlines()
            if name == f"{table}.jsonl":
                lines = [json.dumps(json.loads(line) | change) for line in lines]
            copy.writestr(name, "\n".join(lines))
    with pytest.raises(InputError, match=r"damaged\.zip is damaged"):
        exported.record(damaged, Options())


def test_an_export_with_a_score_past_the_limit_gives_its_report(tmp_path):
    run = experiment(arm(1, [(1, 1, 1), (1.7e308, 1.7e308, -1.7e308), None]), floor=-1e308)
    record = exported.record(saved(run, tmp_path), Options())
    assert gather.PooledRuns([record], Options()).report == reports.report(run)


def test_in_an_export_too_a_valid_start_does_not_save_a_lost_team(tmp_path):
    run = experiment(arm(1, [None, 2]))
    [agent] = members(run)
    agent.submissions.filter(pk=submit(agent, 1, at=0).pk).update(step_number=0)
    err(agent, OUTAGE)
    report = gather.PooledRuns([exported.record(saved(run, tmp_path), Options())], Options()).report
    assert [(each.teams, each.lost) for each in report.problems[0].arms] == [(1, 1)]
