"""A request that spends money, and is sent again with its key, spends once."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.db.models import F
from django.test import Client

from teams.actions import accounts, receipts
from teams.actions.checks.worker_checker import WorkerChecker
from teams.actions.lifecycle import background, deleting, launch
from teams.actions.scheduling import admission
from teams.models import Experiment, Launch, Receipt
from teams.planning import reruns
from teams.queries.problems import unpacked
from tests.support.records import arm, end, experiment
from verifiers.readiness import ReadyProblem, Trial

ARMS = [{"team_size": 1, "harness": "search"}]
SPEC = {"problem": "circle-packing", "time_limit": "1m", "arms": ARMS}
FORM = {"problem": "circle-packing", "time_limit": "1m", "arms[0].team_size": "1", "form_key": "k"}
ASYNC = {"Prefer": "respond-async"}


class Killed(BaseException):
    """The server's process ends here."""


@pytest.fixture(autouse=True)
def ready_at_once(monkeypatch):
    trial = Trial(floor=0, packages=None, judge_cost=0)
    monkeypatch.setattr(WorkerChecker, "try_starter", lambda self, problem: trial)
    monkeypatch.setattr(WorkerChecker, "require_environment", lambda self, problem: None)
    monkeypatch.setattr(receipts, "LONGEST_WAIT", 0)


def sender(user=None):
    token = accounts.issue_token(user or accounts.local_owner())

    def send(body=SPEC, key="k", path="/api/experiments", headers=()):
        keyed = {} if key is None else {"Idempotency-Key": key}
        sent = {"Authorization": f"Bearer {token}", **keyed, **dict(headers)}
        return Client().post(path, body, "application/json", headers=sent)

    return send


@pytest.fixture
def send(db):
    return sender()


@pytest.fixture
def prepare(monkeypatch):
    """Calling this does, in the test's own thread, what the last launch's thread would."""
    begun = []
    monkeypatch.setattr(background, "_start", lambda *launch: begun.append(launch))
    return lambda: background.carry_out(*begun.pop())


def killed_at(monkeypatch, owner, name, request):
    """Make the request, whose server ends at this function and tidies nothing up."""

    def end_here(*given, **named):
        raise Killed

    with monkeypatch.context() as patch:
        patch.setattr(owner, name, end_here)
        patch.setattr(receipts.Claim, "release", lambda self: None)
        with pytest.raises(Killed):
            request()


def fall_silent():
    Receipt.objects.update(seen_at=F("seen_at") - 2 * receipts.LOST_AFTER)


def test_the_same_key_and_json_give_the_same_experiment(send):
    spec = SPEC | {"max_cost": 5}
    first, again = send(spec), sender()(json.dumps(dict(reversed(spec.items())), indent=2))
    assert (first.status_code, again.status_code) == (201, 201)
    assert first.json() == again.json()
    assert first.json()["id"] == Experiment.objects.get().pk
    assert [each.get("Idempotent-Replayed") for each in (first, again)] == [None, "true"]


def test_another_key_or_person_or_no_key_launches_again(send):
    ada = sender(accounts.save_person(accounts.Person(name="ada", role="member")))
    answers = [send(), send(key="other"), ada(), send(key=None), send(key=None)]
    assert len({each.json()["id"] for each in answers}) == 5


def test_the_same_key_with_another_body_or_route_is_refused(send):
    extend = f"/api/experiments/{send().json()['id']}/extend"
    for refused in (send(SPEC | {"time_limit": "2m"}), send(path=extend)):
        [fault] = refused.json()["faults"]
        assert (refused.status_code, fault["field"]) == (422, "Idempotency-Key")
        assert "another body" in fault["message"]
    assert send().json()["id"] == Experiment.objects.get().pk


@pytest.mark.parametrize("key", ["", "k" * 256, "é", "a\tb"])
def test_a_key_out_of_bounds_is_refused(send, key):
    assert "1 to 255" in send(key=key).json()["detail"]
    assert not Experiment.objects.exists()


def test_a_refused_launch_uses_up_no_key(send):
    assert send(SPEC | {"problem": "none-such"}).status_code == 422
    assert send().status_code == 201


def test_a_key_lasts_a_week_and_outlives_its_experiment(send):
    first = send().json()["id"]
    end(Experiment.objects)
    deleting.delete(Experiment.objects.get())
    gone = send()
    assert (gone.status_code, f"experiment {first}," in gone.json()["detail"]) == (410, True)
    Receipt.objects.update(created_at=F("created_at") - 2 * receipts.KEPT)
    assert send().status_code == 201


def test_a_server_that_ends_once_the_run_is_stored_has_tied_it_to_the_key(send, monkeypatch):
    killed_at(monkeypatch, admission, "admit", send)
    assert send().json()["id"] == Experiment.objects.get().pk


def test_the_form_is_tied_to_its_run_in_the_same_way(db, monkeypatch):
    browser = Client()
    browser.force_login(accounts.local_owner())
    killed_at(monkeypatch, admission, "admit", lambda: browser.post("/launch", FORM))
    assert browser.post("/launch", FORM)["Location"].endswith(f"/{Experiment.objects.get().pk}")


def test_a_server_that_ends_sooner_holds_the_key_only_until_it_is_missed(send, monkeypatch):
    killed_at(monkeypatch, launch, "launch_all", send)
    early = send()
    assert (early.status_code, early["Retry-After"]) == (409, "5")
    fall_silent()
    assert send().json()["id"] == Experiment.objects.get().pk


def test_a_server_that_was_only_slow_stores_nothing_once_its_key_is_taken_over(send, monkeypatch):
    def overtaken(*given, launch_all=launch.launch_all):
        monkeypatch.setattr(launch, "launch_all", launch_all)
        fall_silent()
        assert send().status_code == 201
        return launch_all(*given)

    monkeypatch.setattr(launch, "launch_all", overtaken)
    assert send().status_code == 409
    assert send().json()["id"] == Experiment.objects.get().pk


@pytest.mark.django_db(transaction=True)
def test_of_two_that_race_one_waits_while_the_other_shows_that_it_is_alive(monkeypatch):
    waiting, beaten, senders = threading.Event(), threading.Event(), [sender(), sender()]

    def beat(claim, beat=receipts.Claim.beat):
        beat(claim)
        beaten.set()

    def launch_later(*given, launch_all=launch.launch_all):
        assert waiting.wait(30)
        assert beaten.wait(30)
        return launch_all(*given)

    def race(send):
        try:
            return send().json()["id"]
        finally:
            connection.close()

    monkeypatch.setattr(launch, "launch_all", launch_later)
    monkeypatch.setattr(receipts.Claim, "beat", beat)
    for name, value in {"_pause": waiting.set, "LONGEST_WAIT": 60, "BEAT_SECONDS": 0.01}.items():
        monkeypatch.setattr(receipts, name, value)
    with ThreadPoolExecutor() as pool:
        assert set(pool.map(race, senders)) == {Experiment.objects.get().pk}
    receipt = Receipt.objects.get()
    assert receipt.seen_at > receipt.created_at


def test_a_study_in_the_background_is_begun_once_however_it_is_asked_for(send, prepare):
    study = {"problems": ["circle-packing"], "time_limit": "1m", "arms": ARMS}
    begun = [send(study, headers=ASYNC).json()["id"] for _ in range(2)]
    assert begun == [Launch.objects.get().pk] * 2
    assert send(study).status_code == 409
    prepare()
    run = Experiment.objects.get().pk
    assert send(study, headers=ASYNC).json()["experiments"] == [run]
    assert [each["id"] for each in send(study).json()["experiments"]] == [run]


def test_a_launch_that_is_lost_in_the_background_frees_its_key(send, prepare):
    lost = send(headers=ASYNC).json()["id"]
    Launch.objects.update(seen_at=F("seen_at") - 2 * background.LOST_AFTER)
    assert send(headers=ASYNC).json()["id"] != lost
    prepare()
    prepare()
    assert Experiment.objects.count() == 1


def test_an_extension_adds_once_even_if_its_server_ends_before_it_answers(send, monkeypatch):
    run = experiment(arm(1, [1]), status="running")
    path = f"/api/experiments/{run.pk}/extend"
    killed_at(monkeypatch, admission, "admit", lambda: send({"time": 100}, path=path))
    assert send({"time": 100}, path=path).status_code == 200
    assert run.arms.get().time_limit == 3_700


def test_a_rescoring_is_begun_once(send, monkeypatch):
    run = experiment(arm(1, [1]))
    monkeypatch.setattr(reruns, "correction", lambda *_: ReadyProblem(unpacked(run.problem), 0))
    for _ in range(2):
        answer = send({"problem": "circle-packing"}, path=f"/api/experiments/{run.pk}/rescore")
        assert answer.status_code == 200
    assert Experiment.objects.get().rescorings == 1


def test_openapi_names_the_header_beside_a_routes_own_parameters(db):
    token = accounts.issue_token(accounts.local_owner())
    described = Client().get("/api/openapi.json", headers={"Authorization": f"Bearer {token}"})
    extend = described.json()["paths"]["/api/experiments/{id}/extend"]["post"]
    assert [each["name"] for each in extend["parameters"]] == ["id", "Idempotency-Key"]
