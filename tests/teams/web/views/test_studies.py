"""A study is chosen in the form, prepared in the background, listed, reported and stopped."""

import re
from datetime import timedelta
from decimal import Decimal
from html import unescape

import pytest
from django.test import Client
from django.utils import timezone

from inputs.faults import InputError
from llm.model import ModelSpec
from llm.probe import Probe
from teams.actions import accounts
from teams.actions.checks import exchange
from teams.actions.checks.worker_checker import WorkerChecker
from teams.actions.lifecycle import background, endings
from teams.actions.lifecycle.launch import check_and_launch
from teams.actions.saved_models import save_model
from teams.models import Account, Experiment, Launch
from teams.planning import plans, preflight
from teams.runtime.worker import reconcile
from teams.spec import schema
from tests.support.experiments import write_problem
from tests.support.model_server import PRICE
from tests.support.records import arm, experiment
from verifiers.readiness import ReadyProblem, Trial

SLUGS = ["set-1", "set-2", "set-10"]


@pytest.fixture
def known(db, settings, tmp_path):
    settings.PAT_ADDED_PROBLEMS = tmp_path
    for slug in SLUGS:
        write_problem(tmp_path / slug, settings='benchmark = "Set"')
    save_model("mine", ModelSpec(name="m", base_url="http://127.0.0.1:9/v1", price=PRICE), "")
    return tmp_path


@pytest.fixture
def prepare(monkeypatch):
    """Calling this does, in the test's own thread, what the last launch's thread would."""
    begun = []
    monkeypatch.setattr(background, "_start", lambda *launch: begun.append(launch))
    return lambda: background.carry_out(*begun.pop())


@pytest.fixture
def form(browser, form_values, known):
    typed = {"problems": SLUGS, "study": "s & t", "max_cost": "30", "preflight": "false"}
    return form_values(browser.get("/launch?source=Set")) | typed


def ticked(page):
    return re.findall(r'name="problems" value="([^"]+)" checked', page.text)


def test_a_study_is_checked_once_and_shares_its_cap_and_the_checks_cost(
    browser, form, prepare, monkeypatch, form_values
):
    checks, cost = [], Decimal("0.1")
    passed = Probe(ok=True, message="", seconds=0, cost=cost)
    monkeypatch.setattr(preflight, "try_model", lambda *call: checks.append(call) or passed)
    assert ticked(browser.get("/launch?source=Set")) == SLUGS
    assert "for all 3 problems" in browser.post("/launch/estimate", form).text

    address = browser.post("/launch", form | {"preflight": ""}).url
    assert "0 of 3 problems checked" in browser.get(address).text
    assert "is being prepared" in browser.get("/experiments").text
    prepare()
    runs = list(Experiment.objects.order_by("pk"))
    assert [(run.problem.slug, run.max_cost) for run in runs] == [(slug, 10) for slug in SLUGS]
    assert (len(checks), sum(run.cost for run in runs)) == (1, cost)
    assert max(run.cost for run in runs) < cost / 2
    assert "3 queued" in browser.get(address, follow=True).text

    again = browser.get(f"/launch?again={runs[0].pk}&whole=study")
    assert (ticked(again), form_values(again)["max_cost"]) == (SLUGS, "30")

    wound = []
    monkeypatch.setattr(endings, "wind_up", wound.append)
    reconcile.reconcile()
    assert not wound, "runs that only wait cost the reconciler nothing"
    browser.post("/studies/stop", {"study": "s & t"})
    reconcile.reconcile()
    assert sorted(wound) == [run.pk for run in runs]


def test_a_refusal_names_every_problem_and_gives_the_form_back(
    browser, form, prepare, known, form_values
):
    for slug in ("set-1", "set-10"):
        with (known / slug / "problem.toml").open("a") as settings:
            settings.write('[prepare]\ncommand = "echo no data; exit 3"')
    address = browser.post("/launch", form).url
    prepare()
    assert "was not launched" in browser.get("/experiments").text
    page = browser.get(address, follow=True)
    assert re.findall(r'"(\S+)" is refused: \[prepare\]', unescape(page.text)) == SLUGS[::2]
    assert "Remove the 2 refused" in page.text
    assert form_values(page) | {"problems": ticked(page)} == form
    assert "Remove the 2 refused" in browser.get("/launch", follow=True).text
    assert not Experiment.objects.exists()
    assert "was not launched" not in browser.get("/experiments").text


def test_a_refused_study_pays_for_the_judge_of_every_starter_that_was_tried(known, monkeypatch):
    member = accounts.save_person(accounts.Person(name="m", role="member"))
    spec = {"problems": SLUGS, "model": "mine", "time_limit": 60, "arms": [{"team_size": 1}]}
    outlines = plans.outline_all(schema.parse(spec | {"preflight": False}), member)

    def ready_for(_, problem, *__):
        if problem.slug == SLUGS[1]:
            raise InputError("is broken", field="problem")
        return ReadyProblem(problem, 0, Decimal("0.25"))

    monkeypatch.setattr(plans, "ready_for", ready_for)
    with pytest.raises(InputError, match="is broken"):
        check_and_launch(outlines, WorkerChecker())
    assert Account.objects.get(user=member).spent_on_checks == 0.5


@pytest.mark.parametrize("ending", ["called off", "server stopped"])
def test_a_launch_that_is_given_up_at_the_last_moment_starts_nothing(
    browser, form, prepare, monkeypatch, ending
):
    address = browser.post("/launch", form).url

    def try_starter(_, problem):
        if problem.slug == SLUGS[-1] and ending == "called off":
            browser.post(address)
        elif problem.slug == SLUGS[-1]:
            Launch.objects.update(seen_at=timezone.now() - timedelta(hours=1))
            browser.get(address)
        return Trial(floor=0, packages=None, judge_cost=0)

    monkeypatch.setattr(WorkerChecker, "try_starter", try_starter)
    prepare()
    page = browser.get(address, follow=True)
    assert ending in page.text
    assert (ticked(page), Experiment.objects.exists()) == (SLUGS, False)


def test_the_api_need_not_wait_and_with_no_worker_it_tries_no_second_problem(
    known, prepare, monkeypatch
):
    monkeypatch.setattr(exchange, "JOINING_SECONDS", 0)
    token = accounts.issue_token(accounts.local_owner())
    api = Client(headers={"Authorization": f"Bearer {token}", "Prefer": "respond-async"})
    spec = {"problems": SLUGS, "model": "mine", "time_limit": 60, "arms": [{"team_size": 1}]}
    begun = api.post("/api/experiments", spec, content_type="application/json")
    assert (begun.status_code, begun.json()["state"]) == (202, "preparing")
    prepare()
    ended = api.get(f"/api/launches/{begun.json()['id']}").json()
    [fault] = ended["faults"]
    assert (ended["state"], fault["message"][:9]) == ("refused", "No worker")


def test_a_study_takes_200_and_tells_a_settings_fault_from_a_problems_own(known):
    member = accounts.save_person(accounts.Person(name="m", role="member"))
    spec = {"model": "mine", "time_limit": 60, "arms": [{"team_size": 1}]}

    def faults(**settings):
        with pytest.raises(InputError) as refused:
            plans.outline_all(schema.parse(spec | settings), member)
        return [str(fault) for fault in refused.value.faults]

    names = [f"gone-{n}" for n in range(201)]
    assert "200" in faults(problems=names)[0]
    assert [name.split('"')[1] for name in faults(problems=names[:200])] == names[:200]
    assert [each[:6] for each in faults(problems=SLUGS, model="lost")] == ["model:"]
    searching = [{"team_size": 1, "harness": "search"}]
    [own] = faults(problems=["circle-packing", "set-2"], arms=searching)
    assert own.startswith('problems[1]: "set-2" is refused: arms[0].harness')
    Account.objects.filter(user=member).update(quota=20)
    assert "at most $20.00" in faults(problems=SLUGS, max_cost=30)[0]


def test_a_member_stops_only_their_own_runs_of_a_study_and_sees_only_their_own_launch(db):
    member = accounts.save_person(accounts.Person(name="m", role="member"))
    mine, theirs = (experiment(arm(1, [1]), study="s", status="running") for _ in range(2))
    api = Client(headers={"Authorization": f"Bearer {accounts.issue_token(member)}"})
    assert api.post("/api/studies/s/stop").status_code == 403
    Experiment.objects.filter(pk=mine.pk).update(owner=member)
    assert [each["id"] for each in api.post("/api/studies/s/stop").json()["experiments"]] == [
        mine.pk
    ]
    assert list(Experiment.objects.filter(stop_requested=False)) == [theirs]

    launch = Launch.objects.create(owner=theirs.owner, problems=2)
    api.force_login(member)
    for path in (
        f"/launch/{launch.pk}",
        f"/api/launches/{launch.pk}",
    ):
        assert api.get(path).status_code == 404


def test_a_report_of_many_problems_has_the_table_in_place_of_their_figures(browser, monkeypatch):
    runs = [experiment(arm(1, [n]), problem=f"p{n}", study="s") for n in range(3)]
    assert 'id="problem-3-expected-best"' in browser.get("/report?study=s").text
    monkeypatch.setattr("teams.web.report_parts.MOST_DRAWN", 2)
    page = browser.get("/report?study=s&score=search").text
    assert "problem-3-" not in page
    assert f'href="/report?run={runs[2].pk}&amp;score=search">p2<' in page
    assert "p2 & 2.000" in browser.get("/report/table.tex?study=s").text
