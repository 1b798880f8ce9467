"""The client gives a run's record as rows, files and a picture."""

import os
import re

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from django.db import connection
from django.test.utils import CaptureQueriesContext

from pat import Refused, downloads, html, lists
from sandbox.files import File
from teams.actions import accounts, blobs
from teams.models import Arm, Experiment, Submission
from teams.spec import schema
from tests.support.pilots import pilot, quick, steady
from tests.support.records import MODEL, arm, experiment, members, post, submit, with_sources
from tests.support.rich_run import rich_run


def test_every_table_is_flat_and_has_the_columns_of_the_manual(client, monkeypatch, pytestconfig):
    monkeypatch.setattr(lists, "PAGE", 2)
    manual = (pytestconfig.rootpath / "docs/python.md").read_text()
    stored = rich_run()
    run = client.run(stored.pk)

    for name in ("scores", "submissions", "posts", "report"):
        rows = getattr(run, name)()
        table = pd.DataFrame(rows)
        assert len(table) == len(rows) > 0
        assert not [v for row in rows for v in row.values() if isinstance(v, list | dict)]
        if name != "report":
            listed = re.search(rf"\| `{name}\(\)` \|.*?\|(.*)", manual)[1]
            assert list(table) == re.findall(r"`(\w+)`", listed)

    submissions = Submission.objects.filter(team__experiment=stored).order_by("pk")
    expected = list(submissions.values_list("pk", "team", "team__arm__name"))
    assert [(row["id"], row["team"], row["arm"]) for row in run.submissions()] == expected
    posts = [(row["reads"], row["files"], row["corrected"]) for row in run.posts()]
    assert posts == [(1, 1, False), (0, 0, True)]
    assert [row["schedule"] is None for row in run.report()] == [True, False]


def test_metrics_become_columns(client):
    stored = experiment(arm(1, [3]))
    Submission.objects.update(metrics={"score": 1, "cases": [1, 2]})
    (row,) = client.run(stored.pk).submissions()
    assert (row["score"], row["metrics.score"], row["metrics.cases"]) == (3, 1, "[1, 2]")


@pytest.mark.django_db
@pytest.mark.parametrize("route", ["progress", "submissions", "posts"])
def test_a_route_makes_no_more_queries_for_more_teams(route):
    from django.test import Client

    token = accounts.issue_token(accounts.local_owner())

    def queries(teams):
        stored = experiment(arm(2, [1] * teams))
        for team in range(teams):
            post(members(stored, team=team + 1)[0], at=1)
        with CaptureQueriesContext(connection) as made:
            path = f"/api/experiments/{stored.pk}/{route}"
            assert Client().get(path, HTTP_AUTHORIZATION=f"Bearer {token}").status_code == 200
        return len(made)

    assert queries(1) == queries(4)


def test_runs_are_listed_and_a_study_is_reported(client, monkeypatch):
    monkeypatch.setattr(lists, "PAGE", 2)
    first, second = (experiment(arm(1, [1, 3]), problem=name, study="s/1") for name in "ab")
    alone = experiment(arm(1, [5]), problem="a")

    assert [run.id for run in client.runs(None)] == [alone.pk, second.pk, first.pk]
    assert [run.best.score for run in client.runs(1)] == [5]
    study = client.study("s/1").wait()
    assert [row["problem"] for row in study.scores()] == ["a", "a", "b", "b"]
    assert [(row["problem"], row["mean"]) for row in study.report()] == [("a", 2), ("b", 2)]
    for absent in (lambda: client.study("s"), lambda: client.study(""), lambda: client.run(0)):
        with pytest.raises(Refused) as caught:
            absent()
        assert caught.value.status == 404


def test_an_id_may_come_from_a_data_frame_and_a_spec_is_not_taken_for_one(client):
    run = client.run(np.int64(experiment(arm(1, [3, None])).pk))
    best, absent = pd.DataFrame(run.scores())["best_submission"]

    assert list(run.download("best", submission=best).iterdir())
    with pytest.raises(Refused, match="submission: must be a whole number"):
        run.download("none", submission=absent)
    for spec in ("run.toml", {"problem": "number"}):
        with pytest.raises(Refused, match=r"call launch\(\)"):
            client.run(spec)


def test_a_report_pools_runs_and_takes_its_controls(client):
    run, other = (client.run(experiment(arm(1, each)).pk) for each in ([1, 3], [5]))

    report = run.report(other, axis="dollars", prices={"m": {"output": 20}})

    assert [(row["teams"], row["mean"]) for row in report] == [(3, 3)]
    assert report[0]["mean_spend.dollars"] == pytest.approx(0.003)
    assert [row["budget"] for row in report.curves] == [1, 2, 3]
    assert report.curves[-1]["expected_best"] == 5
    assert report.answer.startswith(report.raw["answer"]["sentence"])
    with pytest.raises(Refused, match="budget"):
        run.report(bugdet=3)


@pytest.mark.parametrize(
    ("curves", "limits", "key"), [(steady(24), {}, "schedule"), (quick(8), {"max_steps": 15}, "")]
)
def test_the_advice_of_a_backtest_is_an_arm_that_can_be_launched(client, curves, limits, key):
    backtest = client.run(pilot(curves, **limits).pk).backtest(budget=3)

    (advised,) = pd.DataFrame(backtest).query("advised").to_dict("records")
    spec = {"problem": "number", "time_limit": 3_600, "model": MODEL, "arms": [backtest.arm]}
    (parsed,) = schema.parse(spec).arms
    assert (parsed.teams, bool(parsed.schedule)) == (advised["teams"], bool(key))
    assert parsed.max_steps == (int(15 * advised["limit"]) if limits else None)
    assert backtest.answer.startswith(advised["name"])


def test_a_download_is_exact_and_replaces_nothing(client, tmp_path):
    stored = experiment(arm(1, [None]))
    run = client.run(stored.pk)
    with pytest.raises(Refused, match="no valid submission"):
        run.download("best")
    best = with_sources(submit(members(stored)[0], 5, at=1), solve="print(5)")
    files = {"bin/run": File(b"\xff\0", executable=True), "a.txt": File("é\r\n".encode())}
    Submission.objects.filter(pk=best.pk).update(blob=blobs.store_files(files))

    folder = run.download("out/best")

    assert {path: (folder / path).read_bytes() for path in files} == {
        path: file.content for path, file in files.items()
    }
    assert [os.access(folder / path, os.X_OK) for path in files] == [True, False]
    assert run.download("out/best") == folder
    (folder / "a.txt").write_text("mine")
    with pytest.raises(FileExistsError):
        run.download("out/best")
    assert (folder / "a.txt").read_text() == "mine"
    (tmp_path / "empty").mkdir()
    assert (run.download("empty", sources=True) / "solve.py").read_text() == "print(5)"


@pytest.mark.parametrize("path", ["../outside", "a/../../outside"])
def test_a_file_cannot_leave_the_folder_of_a_download(tmp_path, path):
    file = {"path": path, "content": "", "encoding": "utf-8", "executable": False}
    with pytest.raises(Refused, match="outside the folder"):
        downloads.save([file], tmp_path / "best")
    assert list(tmp_path.iterdir()) == []


def test_a_run_is_drawn_with_its_confirmed_score_first(client):
    result = client.run(experiment(arm(1, [9])).pk).result()
    result["best"]["confirmed_score"] = 0

    drawn = BeautifulSoup(html.run(result, "url"), "html.parser")

    assert "Best 0 confirmed, and 9 in search" in " ".join(drawn.text.split())


def test_a_run_is_drawn_with_its_text_escaped_also_when_the_server_is_down(client, proxy):
    markup = '"><img src=x onerror=alert(1)>'
    stored = experiment(arm(1, [2.5, None]), status="paused")
    Experiment.objects.update(name=markup, detail=markup)
    Arm.objects.update(name=markup)
    run = client.run(stored.pk)

    drawn = BeautifulSoup(run._repr_html_(), "html.parser")

    assert (drawn.img, drawn.text.count(markup), drawn.a["href"]) == (None, 3, run.url)
    assert "Best so far 2.5" in " ".join(drawn.text.split())
    proxy.fates = [(502, b"")]
    assert "as it was last seen" in run._repr_html_()
    assert repr(run) == f"<Run {run.id} {markup!r}: paused, best 2.5>"
