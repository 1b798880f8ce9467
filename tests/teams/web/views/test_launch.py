import re
import shutil
from html import unescape

import pytest

from llm.model import ModelSpec
from teams.actions.saved_models import save_model
from teams.models import Experiment
from teams.web.forms.launch import PRESETS
from tests.support.model_server import ModelServer, Raw


def beside(response, field):
    about = re.search(rf'id="about-{re.escape(field)}">(.*?)</div>', response.text, re.DOTALL)
    return unescape(about[1])


def test_with_no_model_saved_the_defaults_start_a_search_run(browser, form_values):
    response = browser.post("/launch", form_values(browser.get("/launch")))
    experiment = Experiment.objects.get()
    assert response.url == f"/experiments/{experiment.pk}"
    arms = experiment.arms.values_list("team_count", "team_size", "kinds__harness", "time_limit")
    assert list(arms) == [(6, 1, "search", 90), (2, 3, "search", 90)]
    assert "search (no language model)" in browser.get(response.url).text


def test_an_arms_patience_is_stored_and_offered_again(browser, form_values):
    browser.post("/launch", form_values(browser.get("/launch")) | {"arms[1].patience": "1m"})
    run = Experiment.objects.get()
    assert list(run.arms.values_list("patience", flat=True)) == [None, 60]
    assert form_values(browser.get(f"/launch?again={run.pk}"))["arms[1].patience"] == "1m"


def test_a_saved_model_drives_every_arm_that_does_not_say_otherwise(browser, form_values):
    model = save_model("mine", ModelSpec(name="m", base_url="http://127.0.0.1:9/v1"), "")
    changes = {"arms[0].harness": "search", "preflight": "false"}
    browser.post("/launch", form_values(browser.get("/launch")) | changes)
    arms = Experiment.objects.get().arms.values_list("kinds__harness", "kinds__saved_model")
    assert list(arms) == [("search", None), ("builtin", model.pk)]


@pytest.mark.parametrize(
    ("field", "text", "words"),
    [
        ("arms[1].team_size", "0", "at least 1"),
        ("arms[1].team_size", "", "required"),
        ("arms[0].teams", "many", "whole number"),
        ("arms[1].name", "solo", "is taken"),
        ("arms[1].time_limit", "soon", '"90s"'),
        ("arms[1].cpus", "1024", "a worker for this arm can give"),
        ("arms[1].memory", "8", 'write "512MB"'),
        ("arms[1].patience", "a while", '"90s"'),
        ("time_limit", "", "required"),
        ("max_cost", "-1", "more than 0"),
        ("target_score", "nan", "finite"),
        ("max_running_agents", "2", "at least 3"),
        ("finish_by", "2001-01-01T08:00", "in the future"),
        ("finish_by", "0001-01-01T00:00+05:00", "a date and a time"),
        ("webhook", "hook", "http or https"),
        ("model", "gone", "not a saved model"),
        ("name", "a\0b", "control characters"),
    ],
)
def test_a_fault_shows_beside_its_field_and_all_that_was_typed_is_kept(
    browser, form_values, field, text, words
):
    sent = form_values(browser.get("/launch")) | {"name": '"<b>', "seed": "7", field: text}
    response = browser.post("/launch", sent)
    assert response.status_code == 422
    assert words in beside(response, field)
    assert form_values(response) == sent
    assert not Experiment.objects.exists()


def test_a_misspelt_field_names_itself_and_what_was_meant(browser, form_values):
    response = browser.post("/launch", form_values(browser.get("/launch")) | {"max_cots": "5"})
    assert '<code>max_cots</code> unknown key. Did you mean "max_cost"?' in unescape(response.text)
    assert not Experiment.objects.exists()


def test_removing_an_arm_keeps_the_others_and_starts_nothing(browser, form_values):
    sent = form_values(browser.get("/launch")) | {"arms[1].name": "kept", "edit": "remove:0"}
    values = form_values(browser.post("/launch", sent))
    assert values["arms[0].name"] == "kept"
    assert "arms[1].name" not in values
    assert not Experiment.objects.exists()


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_launches(browser, form_values, preset):
    edited = browser.post("/launch", form_values(browser.get("/launch")) | {"edit": preset})
    browser.post("/launch", form_values(edited))
    arms = Experiment.objects.get().arms.values_list("team_size", "team_count")
    assert list(arms) == PRESETS[preset].shape


def test_run_again_repeats_a_run_from_a_file_whose_folder_is_gone(browser, form_values, store):
    own = {"name": "other", "base_url": "http://127.0.0.1:9/v2", "params": {"temperature": 0.5}}
    arms = [{"team_size": 1}, {"team_size": 2, "model": own, "time_limit": 10.5, "max_steps": 9}]
    first = store(
        arms=arms,
        target_score=0,
        max_running_agents=4,
        preflight=False,
        finish_by="2099-01-01T08:30+02:00",
        webhook="http://127.0.0.1:9/hook",
    )
    shutil.rmtree(first.spec["problem"])
    address = f"/launch?again={first.pk}"
    browser.post(address, form_values(browser.get(address)))
    second = Experiment.objects.exclude(pk=first.pk).get()
    assert (second.spec, second.problem) == (first.spec, first.problem)


@pytest.mark.parametrize(("typed", "utc"), [("01-15T08:00", "07:00"), ("07-15T08:00", "06:00")])
def test_finish_by_is_in_the_browsers_time_zone_on_that_day(browser, form_values, typed, utc):
    changes = {"finish_by": f"2099-{typed}", "time_zone": "Europe/Berlin"}
    browser.post("/launch", form_values(browser.get("/launch")) | changes)
    assert f"{Experiment.objects.get().finish_by:%H:%M}" == utc


def test_a_model_that_fails_the_check_starts_nothing(browser, form_values):
    with ModelServer(lambda request: Raw(401, {"error": "Wrong key"})) as server:
        save_model("mine", ModelSpec(**server.model()), "")
        response = browser.post("/launch", form_values(browser.get("/launch")))
    assert "Check the key" in beside(response, "model")
    assert not Experiment.objects.exists()


def test_the_estimate_follows_the_form_and_calls_no_model(browser, form_values):
    with ModelServer(lambda request: Raw(500)) as server:
        save_model("mine", ModelSpec(**server.model()), "")
        sent = form_values(browser.get("/launch")) | {"time_limit": "12h", "max_cost": "5"}
        text = browser.post("/launch/estimate", sent).text
    assert "About $5.00" in text
    assert "The cap of $5.00 would end the run" in text
    assert not server.requests
    assert not Experiment.objects.exists()


@pytest.mark.parametrize("text", ["", "1", "-", "1e", "1e999", "0.001s", "9" * 400, "\0", "../x"])
def test_a_half_typed_form_never_breaks_the_estimate(browser, form_values, text):
    values = form_values(browser.get("/launch")) | {"finish_by": "2099-01-01T08:00"}
    for field in values:
        response = browser.post("/launch/estimate", values | {field: text})
        assert response.status_code == 200, field
        assert "No estimate yet" in response.text or "No cost" in response.text, field


def test_sharing_is_set_in_the_form_and_kept_when_a_run_is_repeated(browser, form_values):
    form = form_values(browser.get("/launch"))
    browser.post("/launch", form | {"arms[1].attachments": "false", "arms[1].post_delay": "5s"})
    run = Experiment.objects.get()
    assert [arm.policy for arm in run.arms.all()] == [{}, {"attachments": False, "post_delay": 5}]
    again = form_values(browser.get(f"/launch?again={run.pk}"))
    assert (again["arms[1].attachments"], again["arms[1].stamps"]) == ("false", "")


def test_an_arms_cpus_and_memory_are_shown_and_kept_for_a_repeat(browser, form_values):
    changes = {"arms[1].cpus": "1", "arms[1].memory": "300mb"}
    response = browser.post("/launch", form_values(browser.get("/launch")) | changes)
    assert "1 CPU and 300 MB of memory" in browser.get(response.url).text
    again = form_values(browser.get(f"/launch?again={Experiment.objects.get().pk}"))
    assert [again[f"arms[{n}].memory"] for n in (0, 1)] == ["", "300 MB"]


def test_an_arm_can_count_unread_posts_and_its_page_says_so(browser, form_values):
    save_model("mine", ModelSpec(name="m", base_url="http://127.0.0.1:9/v1"), "")
    changes = {"arms[1].count_unread": "true", "preflight": "false"}
    response = browser.post("/launch", form_values(browser.get("/launch")) | changes)
    run = Experiment.objects.get()
    assert [arm.policy for arm in run.arms.all()] == [{}, {"count_unread": True}]
    assert "Results count unread posts" in browser.get(response.url).text
    again = form_values(browser.get(f"/launch?again={run.pk}"))
    assert (again["arms[0].count_unread"], again["arms[1].count_unread"]) == ("", "true")
