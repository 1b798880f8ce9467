import re
from datetime import timedelta
from functools import partial

import pytest
from django.utils import timezone

from llm.model import ModelSpec
from teams.actions import drafts
from teams.actions.lifecycle import deleting
from teams.actions.saved_models import remove_model, save_model
from teams.models import Experiment, LaunchDraft
from teams.web import views
from tests.support import records
from tests.support.model_server import ModelServer, Raw

PRICED = {"base_url": "http://127.0.0.1:9/v1", "price": {"input": 50, "output": 50}}


def named(response):
    return [fault.field for fault in response.context["faults"]]


def at(version, form):
    return form | {"draft": f"{form['draft'].partition('.')[0]}.{version}"}


@pytest.fixture
def form_values(form_values):
    return partial(form_values, of_draft=True)


@pytest.fixture
def form(browser, form_values):
    return form_values(browser.get("/launch"))


@pytest.fixture
def opened(browser, form_values):
    return lambda address="/launch": form_values(browser.get(address, follow=True))


def test_a_filled_in_address_neither_shows_a_draft_nor_destroys_it(browser, form, opened, store):
    browser.post("/launch/draft", form | {"name": "mine"})
    run = store((1, 1), seed=5)
    again = browser.get(f"/launch?again={run.pk}")
    assert opened(f"/launch?again={run.pk}")["seed"] == "5"
    [first] = re.findall(r'href="(/launch\?draft=\w+)">mine<', again.text)

    edited = opened(f"/launch?again={run.pk}") | {"seed": "6"}
    browser.post(f"/launch/draft?again={run.pk}", edited)
    assert browser.get("/launch").url.startswith(f"/launch?again={run.pk}&draft=")
    assert (opened()["seed"], opened(first)["name"], opened("/launch?new")["name"]) == (
        "6",
        "mine",
        "",
    )


def test_a_draft_outlives_its_run_its_model_and_its_problem_and_names_what_is_gone(
    browser, form, opened
):
    model = save_model("mine", ModelSpec(name="m", **PRICED), "")
    sent = form | {"model": "mine", "problem": "gone", "max_cost": "9"}
    browser.post("/launch/draft?again=987654321", sent)
    remove_model(model)
    assert named(browser.get("/launch")) == ["problem", "model"]
    assert [opened()[name] for name in ("problem", "model", "max_cost")] == ["gone", "mine", "9"]


def test_a_late_save_undoes_neither_a_later_one_nor_a_launch(browser, form, opened):
    browser.post("/launch/draft", at(2, form) | {"name": "later"})
    browser.post("/launch/draft", at(1, form) | {"name": "earlier"})
    assert opened()["name"] == "later"
    browser.post("/launch", at(2, form) | {"name": "later"})
    browser.post("/launch/draft", at(2, form) | {"name": "later"})
    assert (Experiment.objects.get().name, opened()["name"]) == ("later", "")


def test_a_reload_while_a_launch_is_checked_says_so(browser, form, monkeypatch):
    pages, check_and_launch = [], views.launch.check_and_launch

    def reload_meanwhile(*args, **options):
        pages.append(browser.get("/launch").text)
        return check_and_launch(*args, **options)

    monkeypatch.setattr(views.launch, "check_and_launch", reload_meanwhile)
    browser.post("/launch", form)
    assert "is still being checked" in pages[0]


def test_a_page_that_does_not_know_of_its_drafts_launch_says_so_before_it_starts_another(
    browser, form, opened, form_values
):
    browser.post("/launch/draft", at(1, form))
    other_tab = opened()
    browser.post("/launch", at(1, form))
    told = browser.post("/launch", other_tab | {"name": "second"})
    assert f"run {Experiment.objects.get().pk}</a>" in told.text
    browser.post("/launch", form_values(told))
    assert Experiment.objects.latest("pk").name == "second"


def test_a_launched_draft_goes_with_its_run_or_after_a_week_and_an_open_one_stays(
    browser, form, opened
):
    browser.post("/launch/draft", form)
    browser.post("/launch", opened())
    records.end(Experiment.objects.all())
    deleting.delete(Experiment.objects.get())
    assert not LaunchDraft.objects.exists()

    browser.post("/launch", opened() | {"name": "launched"})
    browser.post("/launch/draft", opened() | {"name": "old"})
    LaunchDraft.objects.update(saved_at=timezone.now() - timedelta(days=8))
    browser.post("/launch/draft", opened("/launch?new") | {"name": "new"})
    assert sorted(each.values["name"] for each in LaunchDraft.objects.all()) == ["new", "old"]


def test_a_page_waits_for_a_save_that_is_on_its_way(browser, form, opened, monkeypatch):
    last = at(3, form) | {"name": "just typed"}
    browser.cookies["pat_draft"] = last["draft"]
    monkeypatch.setattr(views.drafts, "_pause", lambda: browser.post("/launch/draft", last))
    assert opened()["name"] == "just typed"


def test_a_draft_that_its_own_tab_has_changed_is_not_discarded_by_another(browser, form, opened):
    browser.post("/launch/draft", at(1, form))
    other_tab = opened()
    browser.post("/launch/draft", at(2, form) | {"name": "changed"})
    browser.post("/launch/discard", other_tab)
    assert opened()["name"] == "changed"
    browser.post("/launch/discard", opened())
    assert not LaunchDraft.objects.exists()


def test_drafts_are_limited_in_number_and_in_size(browser, opened, form_values, monkeypatch):
    monkeypatch.setattr(drafts, "MOST_KEPT", 2)
    for name in "abc":
        browser.post("/launch/draft", opened("/launch?new") | {"name": name})
    assert sorted(each.values["name"] for each in LaunchDraft.objects.all()) == ["b", "c"]
    monkeypatch.setattr(drafts, "MAX_CHARACTERS", 10)
    sent = opened() | {"name": "d"}
    assert browser.post("/launch/draft", sent).status_code == 422
    refused = browser.post("/launch", sent)
    assert "Shorten its texts" in refused.text
    assert form_values(refused) == sent


@pytest.mark.parametrize(
    "faults",
    [
        {"arms[1].team_size": "0", "time_limit": ""},
        {"max_cost": "-1", "arms[0].teams": "x", "arms[1].name": "a\0", "time_limit": ""},
        {"arms[1].schedule.keep": "most", "time_limit": "", "finish_by": "2001-01-01T08:00"},
        {"seed": "x", "max_running_agents": "2", "arms[0].cpus": "1024", "start_from": "987654"},
        {"problem": "", "arms[0].model": "gone", "arms[1].model": "gone too"},
        {"arms[0].memory": "8", "arms[0].team_note": "to a solo", "model": "gone"},
    ],
)
def test_the_faults_of_every_stage_are_named_at_once(browser, form, faults):
    halving = {"arms[1].schedule.kind": "halving"} if "arms[1].schedule.keep" in faults else {}
    assert sorted(named(browser.post("/launch", form | halving | faults))) == sorted(faults)


def test_a_missing_cap_is_named_beside_faults_that_leave_the_cost_as_it_is(browser, form):
    save_model("mine", ModelSpec(name="m", **PRICED), "")
    dear = form | {"model": "mine", "time_limit": "12h"}
    assert named(browser.post("/launch", dear | {"seed": "x"})) == ["seed", "max_cost"]
    assert named(browser.post("/launch", dear | {"max_steps": "x"})) == ["max_steps"]


def test_faults_are_shown_only_after_a_refusal_and_then_follow_their_rows(
    browser, form, form_values
):
    mixed = form_values(browser.post("/launch", form | {"edit": "add-members:1"}))
    mixed |= {"arms[1].members[1].count": "x"}
    assert named(browser.post("/launch", mixed | {"edit": "add"})) == []
    browser.post("/launch", mixed)
    edited = browser.post("/launch", mixed | {"edit": "remove-members:1:0"})
    assert named(edited) == ["arms[1].members[0].count"]


def test_a_failed_check_of_a_model_follows_its_arm_until_the_model_is_changed(
    browser, form, form_values
):
    with ModelServer(lambda request: Raw(401, {"error": "Wrong key"})) as server:
        save_model("mine", ModelSpec(**server.model()), "")
        sent = form | {"arms[1].model": "mine"}
        assert named(browser.post("/launch", sent)) == ["arms[1].model"]
    edited = browser.post("/launch", sent | {"edit": "remove:0"})
    assert named(edited) == named(browser.get("/launch")) == ["arms[0].model"]
    browser.post("/launch/draft", form_values(edited) | {"arms[0].model": ""})
    assert named(browser.get("/launch")) == []
