"""Each form names all its faults at once. The launch form's tests are in test_launch_drafts.py."""

from llm.model import ModelSpec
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
