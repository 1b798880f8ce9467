"""Each form names all its faults at once. The launch form's tests are in test_launch_drafts.py."""

from django.core.files.uploadedfile import SimpleUploadedFile

from llm.model import ModelSpec
from teams.actions import accounts
from teams.actions.saved_models import save_model

ADDRESS = "http://127.0.0.1:9/v1"


def test_a_model_is_told_of_its_label_and_its_key_beside_its_settings(browser):
    save_model("taken", ModelSpec(name="m", base_url=ADDRESS), "")
    model = save_model("mine", ModelSpec(name="m", base_url=ADDRESS), "key")
    sent = {"name": "m", "label": "taken", "base_url": f"{ADDRESS}2", "timeout": "soon"}
    faults = browser.post(f"/models/{model.pk}", sent).context["faults"]
    assert [fault.field for fault in faults] == ["timeout", "label", "key"]


def test_an_extension_is_told_of_every_amount_that_is_wrong(browser, store):
    sent = {"time": "soon", "steps": "5", "teams": "10000"}
    form = browser.post(f"/experiments/{store((1, 1)).pk}/extend", sent).context["extension"]
    assert {name for name, field in form.fields.items() if field.faults} == sent.keys()


def test_a_new_person_is_told_of_a_taken_name_beside_a_wrong_quota(browser):
    accounts.save_person(accounts.Person(name="ada"))
    page = browser.post("/people", {"do": "add", "name": " Ada", "quota": "much"})
    assert {name for name, field in page.context["fields"].items() if field.faults} == {
        "name",
        "quota",
    }


def test_a_weak_new_password_is_named_beside_a_wrong_current_one(browser):
    ada = accounts.save_person(accounts.Person(name="ada"))
    accounts.set_password(ada, "a long and odd phrase")
    browser.force_login(ada)
    page = browser.post("/account", {"old": "wrong", "password": "short"})
    assert "current password is wrong" in page.text and "too short" in page.text


def test_a_table_is_told_of_its_rows_beside_the_choices_that_are_wrong(browser):
    table = SimpleUploadedFile("a.csv", b"team_size,score\n1,2\nmany,3\n")
    page = browser.post("/analyze", {"table": table, "budget": "much"})
    assert [name for name, field in page.context["fields"].items() if field.faults] == ["budget"]
    assert "many" in page.text
