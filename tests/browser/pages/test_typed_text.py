from playwright.sync_api import expect

from teams.models import Experiment
from tests.support.records import arm, experiment


def test_notes_survive_a_reload_until_they_are_saved_or_discarded(page):
    run = experiment(arm(1, [1]))
    page.goto(f"/experiments/{run.pk}")
    notes, restored = page.get_by_label("Notes, in Markdown"), page.locator(".restored")
    notes.fill("one\ntwo")
    page.reload()
    expect(notes).to_have_value("one\ntwo")
    page.get_by_role("button", name="Save notes").click()
    expect(restored).to_have_count(0)

    Experiment.objects.update(notes="changed elsewhere")
    page.reload()
    expect(notes).to_have_value("changed elsewhere")
    notes.fill("a second thought")
    page.reload()
    restored.get_by_role("button", name="Discard").click()
    expect(notes).to_have_value("changed elsewhere")
    page.reload()
    expect(restored).to_have_count(0)


def test_the_model_form_names_all_its_faults_and_keeps_all_but_its_key(page, console_errors):
    page.goto("/models/new")
    page.get_by_label("Model name").fill("mine")
    page.get_by_label("Address").fill("nowhere")
    page.get_by_label("Key", exact=True).fill("a secret")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#faults b")).to_have_text(["Address", "Key"])
    console_errors.clear()
    page.get_by_label("Label").fill("typed later")
    page.get_by_role("link", name="Workers").click()
    assert "secret" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    page.go_back()
    expect(page.get_by_label("Model name")).to_have_value("mine")
    expect(page.get_by_label("Label")).to_have_value("typed later")


def test_a_reason_goes_along_to_the_preview_with_descendants(page):
    page.goto(f"/submissions/{experiment(arm(1, [1])).best_submission_id}")
    page.locator("#disqualify summary").click()
    page.locator("#reason").fill("It cheats.")
    page.get_by_role("link", name="Preview with descendants").click()
    page.wait_for_url("**/descendants")
    assert page.locator("#reason").input_value() == "It cheats."
    page.get_by_role("button", name="Preview again").click()
    expect(page.locator("#previewed")).to_be_visible()
    assert page.locator("#reason").input_value() == "It cheats."
