import csv
import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.support.experiments import write_problem

SETTINGS = 'benchmark = "Frontier-CS"\n[search]\ncommand = "echo 7 > answer.txt"\n'


@pytest.fixture
def known(stack):
    folders = [stack.data_dir / "added" / f"own-{n}" for n in (1, 2, 3, 10)]
    for folder in folders:
        failing = '[prepare]\ncommand = "exit 3"' * (folder.name == "own-3")
        write_problem(folder, settings=SETTINGS + failing)
        (folder / "search").mkdir()
        (folder / "search" / "README").write_text("The move is its command.")
    yield
    for folder in folders:
        shutil.rmtree(folder)


def test_a_study_goes_from_the_form_past_a_refusal_to_its_table(page, known):
    count = page.locator("#chosen-count")
    page.goto("/launch")
    page.get_by_label("Search the problems").fill("OWN frontier")
    page.get_by_role("button", name="Choose all 4").click()
    page.get_by_label("Search the problems").focus()
    for key in ("Enter", "Space"):  # into the list, and remove its first
        page.keyboard.press(key)
    expect(count).to_have_text("3 chosen")
    for arm in range(2):
        page.fill(f'[name="arms[{arm}].teams"]', "1")
    page.fill('[name="arms[1].team_size"]', "2")
    expect(page.locator("#agent-count")).to_have_text("9 agents in 6 teams")
    page.get_by_text("More limits").click()
    page.fill("[name=max_steps]", "2")
    page.get_by_role("button", name="Launch").click()

    expect(page.locator("#faults")).to_contain_text('"own-3" is refused')
    page.get_by_role("button", name="Remove the 1 refused").click()
    expect(count).to_have_text("2 chosen")
    page.get_by_role("button", name="Launch").click()
    expect(page.locator("#study")).to_contain_text("2 finished")

    page.locator("#study").get_by_role("link", name="Report").click()
    expect(page.locator("#table .summary").first).to_contain_text(
        re.compile(r"2 of 156.*7\.00", re.S)
    )
    with page.expect_download() as download:
        page.get_by_role("link", name="table.csv").click()
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert [(row["problem"], row["solo: avg"]) for row in rows[:2]] == [
        ("own-2", "7.0"),
        ("own-10", "7.0"),
    ]
