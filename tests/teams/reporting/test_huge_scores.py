"""An earlier release stored any finite score, and such a run must still give its report."""

import pytest

from teams.actions import accounts
from teams.models import Submission
from tests.support import records, reports
from tests.support.records import arm, experiment

HUGE = 1.7e308


@pytest.mark.parametrize(
    ("scores", "floor"),
    [
        ([1, 2, HUGE], 0),
        ([(1, 1, 1), (2, 2, 3), (HUGE, HUGE, -HUGE)], 0),
        ([(1, 1, 1), (2, 2, 3), (1e100, 1e100, -1e100)], 0),
        ([1, 2, None], -HUGE),
        ([(1, 1), (2, None), (3, 3)], -HUGE),
    ],
)
@pytest.mark.parametrize("query", [{}, {"cut": "40m"}])
def test_a_run_that_stored_a_number_past_the_limit_is_reported(db, scores, floor, query):
    teams = [(3, 3), (4, 4)] if isinstance(scores[0], tuple) else [3, 4]
    run = experiment(arm(1, scores), arm(2, teams), floor=floor)
    if query:  # so that what counts at the cut is not the team's last best
        best = Submission.objects.filter(team__arm__index=0).order_by("score").last()
        records.submit(records.members(run, team=best.team.number)[0], 1.75e308, at=3_000)
    report = reports.report(run, **query)
    solos = report.problems[0].arms[0]
    assert solos.teams + solos.unconfirmed == 3
    assert reports.methods(run, **query)
    assert reports.scores_csv(run, **query)


def test_the_report_says_that_a_score_past_the_limit_counts_as_the_limit(db):
    run = experiment(arm(1, [HUGE, HUGE]))
    assert reports.arms(run)[0].mean == 1e100
    assert "beyond ±1e+100" in " ".join(reports.report(run).notes)
    assert "beyond" not in " ".join(reports.report(experiment(arm(1, [1, 2]))).notes)


@pytest.mark.parametrize("page", ["", "/report", "/diffusion"])
def test_the_pages_of_such_a_run_open(db, client, page):
    run = experiment(arm(1, [1, -HUGE, HUGE]), arm(2, [2, HUGE]), floor=-HUGE)
    client.force_login(accounts.local_owner())
    assert client.get(f"/experiments/{run.pk}{page}").status_code == 200
    assert client.get(f"/teams/{run.teams.last().pk}").status_code == 200
