import shutil
from pathlib import Path

from tests.support.experiments import write_problem
from tests.support.records import arm, experiment


def test_an_uploaded_zip_can_be_read_and_launched(browser, settings, tmp_path, form_values):
    settings.PAT_ADDED_PROBLEMS = tmp_path / "added"
    write_problem(tmp_path / "Mine")
    with Path(shutil.make_archive(tmp_path / "x", "zip", tmp_path, "Mine")).open("rb") as file:
        assert "Write a number" in browser.post("/problems", {"zip": file}, follow=True).text
        file.seek(0)
        refused = browser.post("/problems", {"zip": file, "name": "proofs"})
    assert "name of a bundled problem" in refused.text
    assert form_values(browser.get("/launch?problem=mine"))["problem"] == "mine"


def test_a_problems_page_names_the_secrets_that_were_left_out(browser, settings, tmp_path):
    settings.PAT_ADDED_PROBLEMS = tmp_path / "added"
    write_problem(tmp_path / "mine")
    (tmp_path / "mine/starter/.env.local").write_text("KEY=1")
    with Path(shutil.make_archive(tmp_path / "x", "zip", tmp_path, "mine")).open("rb") as file:
        page = browser.post("/problems", {"zip": file}, follow=True).text
    assert "<code>starter/.env.local</code>" in page
    assert "Left out" not in browser.get("/problems/circle-packing").text


def test_a_problems_page_ranks_its_runs_and_follows_a_ruling(browser):
    experiment(arm(1, [3]))
    cheat = experiment(arm(1, [7, 1])).best_submission

    def bests():
        return [run.best_score for run in browser.get("/problems/number").context["best"]]

    assert bests() == [7, 3]
    page = browser.post(f"/submissions/{cheat.pk}/disqualify", {"reason": "<b>Fake"}, follow=True)
    assert "&lt;b&gt;Fake" in page.text
    assert bests() == [3, 1]
    assert browser.get("/problems/unknown").status_code == 404
