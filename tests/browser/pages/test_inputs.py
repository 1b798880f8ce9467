import json
import subprocess
import sys

from playwright.sync_api import expect

from teams.models import SavedModel
from tests.support import records
from tests.support.experiments import write_problem
from tests.teams.analysis.test_summaries import FIVE, ROWS, workbook


def analyze(page, content):
    data = content.encode() if isinstance(content, str) else content
    page.locator("#table").set_input_files({"name": "t", "mimeType": "text/csv", "buffer": data})
    page.get_by_role("button", name="Analyze").click()
    return page.locator("#outcome")


def test_analyze_skips_totals_reads_merged_arms_and_names_its_own_fields(page, console_errors):
    page.goto("/analyze")
    outcome = analyze(page, FIVE + "Total,7,12.73\n")
    expect(outcome.get_by_text("Skipped as a summary of other rows: row 7")).to_be_visible()
    expect(outcome).not_to_contain_text("12.7")

    analyze(page, "arm,team_size,score\nlead,2,1\n,2,2\n")
    expect(outcome).to_contain_text("Row 3, column arm: is empty, as under a merged cell")
    analyze(page, workbook(*ROWS, merged=["A2:A4", "A5:A6"]))
    expect(outcome).to_contain_text("“pairs” has only 2 teams")

    analyze(page, FIVE + "solo,1,\n")
    expect(outcome).to_contain_text("such a team counts as (under “Floor”)")
    for typed, answer in (("1,000", "Floor: is unclear: the comma"), ("0,25", "has only 4 teams")):
        page.get_by_label("Floor").fill(typed)
        page.get_by_role("button", name="Analyze").click()
        expect(outcome).to_contain_text(answer)
    console_errors.clear()


def test_the_model_form_explains_a_comma_and_bad_json_and_takes_a_decimal_comma(
    page, console_errors
):
    page.goto("/models/new")
    typed = {"name": "m", "base_url": "http://127.0.0.1:9/v1", "price.input": "0,25"}
    typed |= {"price.output": "1,000", "params": '{"temperature": 0,7}'}
    for name, text in typed.items():
        page.locator(f'[name="{name}"]').fill(text)
    page.get_by_role("button", name="Save").click()
    expect(page.locator('[id="field-price.output"]')).to_contain_text("Write 1000 or 1")
    expect(page.locator("#faults")).to_contain_text(
        "Extra parameters: is not valid JSON at line 1, column 19"
    )
    console_errors.clear()

    page.locator('[name="price.output"]').fill("99,5")
    page.locator('[name="params"]').fill("")
    page.get_by_role("button", name="Save").click()
    page.wait_for_url("**/models")
    price = SavedModel.objects.get().spec.price
    assert (price.input, price.output) == (0.25, 99.5)


def test_pat_verify_scores_what_download_best_gives(page, tmp_path):
    page.goto(f"/experiments/{records.experiment(records.arm(1, [3, 7])).pk}")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download best").click()
    download.value.save_as(saved := tmp_path / download.value.suggested_filename)
    words = ["verify", write_problem(tmp_path / "number"), saved, "--json"]
    done = subprocess.run(
        [sys.executable, "-m", "pat_web", *words], capture_output=True, check=True
    )
    assert json.loads(done.stdout)["score"] == 7
