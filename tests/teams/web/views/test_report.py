import html
import json
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from inputs.faults import Fault
from teams.analysis import tables
from teams.web.forms.fields import Form
from tests.support.records import arm, experiment

SOLOS, PAIRS = [1, 2, 3, 4, 10], [20, 30]
TABLE = "team_size,score\n1,1\n1,2\n1,3\n1,4\n1,10\n2,20\n2,30\n"


def pilot(**settings):
    return experiment(arm(1, SOLOS), arm(2, PAIRS), **settings)


def drawn(page, name):
    found = re.search(rf'id="{name}".*?data-figure="(.*?)"', page.text, re.DOTALL)
    return json.loads(html.unescape(found[1]))["data"]


def link(page, label):
    return html.unescape(re.search(rf'href="([^"]*)"[^>]*>{label}<', page.text)[1])


def upload(browser, text, **fields):
    table = SimpleUploadedFile("mine.csv", text.encode())
    return browser.post("/analyze", {"table": table, **fields})


def test_a_report_opens_with_its_answer_and_draws_the_exact_curve(browser):
    page = browser.get(f"/experiments/{pilot().pk}/report")
    assert page.text.index(html.escape(page.context["report"].answer.sentence)) < page.text.index(
        "data-figure"
    )
    assert drawn(page, "expected-best")[0]["y"] == pytest.approx([4, 6, 7.5, 8.8, 10])
    assert "+19.0" in page.text  # a mean of 25, over 6 for the best of two solos
    assert "at least" in drawn(page, "median-best")[0]["hovertext"][-1]
    assert "Provisional" not in page.text
    assert "ws-connect" not in page.text


def test_an_open_end_reads_at_most_when_lower_is_better(browser):
    page = browser.get(f"/experiments/{pilot(direction='minimize', floor=99).pk}/report")
    assert "at most" in drawn(page, "median-best")[0]["hovertext"][-1]


def test_a_running_experiments_report_is_live_and_provisional(browser):
    run = pilot(status="running")
    page = browser.get(f"/experiments/{run.pk}/report")
    assert "Provisional" in page.text
    assert f'ws-connect="/ws/experiments/{run.pk}/report"' in page.text


def test_ticked_runs_are_pooled_and_a_study_spans_problems(browser):
    first, second = pilot(study="a & b"), pilot()
    pilot(study="a & b", problem="other")
    pooled = browser.get(f"/report?run={first.pk}&run={second.pk}")
    assert len(drawn(pooled, "distributions")[0]["x"]) == 10
    study = browser.get(link(browser.get("/experiments"), "study: a &amp; b"))
    assert drawn(study, "across-problems")[0]["y"][-1] == pytest.approx(1)
    assert drawn(study, "problem-2-expected-best")


def test_the_controls_shape_the_page_and_its_downloads(browser):
    address = f"/experiments/{pilot().pk}/report"
    priced = browser.get(f"{address}?axis=dollars&price.output.m=20&budget=")
    assert drawn(priced, "expected-best")[0]["x"][0] == pytest.approx(0.003)
    assert "0.003" in browser.get(link(priced, "scores.csv")).text
    assert set(drawn(browser.get(f"{address}?cut=10m"), "distributions")[0]["x"]) == {0}


@pytest.mark.parametrize("query", ["budget=lots", "cut=-1", "axis=joules", "price.input.m=x"])
def test_a_bad_control_is_refused_with_the_form_still_there(browser, query):
    run = pilot()
    page = browser.get(f"/report/scores.csv?run={run.pk}&{query}", follow=True)
    assert page.status_code == 422
    assert 'aria-invalid="true"' in page.text


def test_a_report_needs_runs_that_exist(browser):
    assert "Tick the runs" in browser.get("/report", follow=True).text
    for query in (f"run={pilot().pk}&run=999999", "run=x", "study=none%00"):
        assert browser.get(f"/report?{query}").status_code == 404


def test_the_saved_file_needs_no_server_and_keeps_names_as_text(browser):
    name = "</script><b>x"
    run = experiment(arm(1, SOLOS, name=name), arm(2, PAIRS), name=name)
    saved = browser.get(link(browser.get(f"/experiments/{run.pk}/report"), "Save as HTML"))
    markup, _, scripts = saved.text.partition("<script>")
    assert "plotly.js v" in scripts
    assert not re.search(r'(src|href)="(?!data:|#)', markup)
    assert name not in markup
    assert drawn(saved, "expected-best")[0]["name"] == "&lt;/script&gt;&lt;b&gt;x"


def test_one_click_on_the_planner_fills_the_launch_form(browser, form_values):
    run = pilot(problem="circle-packing", max_cost=5)
    run.arms.update(time_limit=7_200)  # as an extension does
    page = browser.get(f"/experiments/{run.pk}/plan?budget=40")
    assert "extrapolated" in page.text
    form = form_values(browser.get(link(page, "Fill the launch form with this")))
    assert (form["arms[0].team_size"], form["arms[0].teams"]) == ("2", "20")
    assert (form["time_limit"], form["seed"], form["max_cost"]) == ("2h", "", "5")
    assert "arms[1].teams" not in form


def test_a_budget_in_dollars_becomes_the_cap(browser, form_values):
    address = f"/experiments/{pilot(problem='circle-packing').pk}/plan?axis=dollars"
    assert browser.get(address).status_code == 422
    page = browser.get(f"{address}&budget=0.06")
    form = form_values(browser.get(link(page, "Fill the launch form with this")))
    assert (form["arms[0].teams"], form["max_cost"]) == ("15", "0.06")


def test_the_launch_form_says_what_its_teams_can_show(browser, form_values):
    form = form_values(browser.get("/launch")) | {"study": "sizes"}
    assert "2 teams of 3 against 6 solos" in browser.post("/launch/estimate", form).text


def test_an_uploaded_table_gives_the_same_report_and_can_be_saved(browser):
    stored = browser.get(f"/experiments/{pilot().pk}/report")
    curves = [
        [trace["y"] for trace in drawn(page, "expected-best")]
        for page in (stored, upload(browser, TABLE, floor="0"), upload(browser, TABLE, save="html"))
    ]
    assert curves[0] == curves[1] == curves[2]
    lowest = upload(browser, TABLE, minimize="true")
    assert drawn(lowest, "expected-best")[0]["y"] == pytest.approx([4, 2, 1.5, 1.2, 1])


def test_a_bad_upload_is_refused_by_its_cause(browser, monkeypatch):
    page = upload(browser, TABLE + "2,oops\n")
    assert page.status_code == 422
    assert re.search(r"(?i)row 9.*score", page.text)
    assert "Choose a file" in browser.post("/analyze").text
    monkeypatch.setattr(tables, "MAX_BYTES", 10)
    assert "<li>The file is over the limit" in upload(browser, TABLE).text


def test_a_paused_runs_teams_read_paused(browser):
    page = browser.get(f"/experiments/{pilot(status='paused').pk}")
    teams = page.text.partition('id="ranked-teams"')[2].partition("</table>")[0]
    assert teams.count(">Paused<") == 7


def test_a_fields_fault_keeps_the_case_of_a_name():
    form = Form({}, [Fault("model", "qwen3 failed the check"), Fault("model", "is required")])
    assert form.fields(["model"])["model"].faults == ["qwen3 failed the check", "Is required"]
