import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from django.db import connection
from django.test import Client
from django.urls import resolve

from forum.models import Post
from teams.actions import accounts, receipts
from teams.actions.messages import posts
from teams.models import ApiToken, Experiment, Receipt
from tests.support.records import arm, end, experiment
from tests.support.routes import routes

ROOT = Path(__file__).parents[3]
HINT = {"title": "Try 7", "body": "It is prime.", "form_key": "first"}
HARMLESS_TO_REPEAT = {
    "/launch/draft",
    "/launch/estimate",
    "/analyze",
    "/models/prices",
    "/experiments/1/look",
}


def signed_in(user=None, **options):
    client = Client(**options)
    client.force_login(user or accounts.local_owner())
    return client


@pytest.fixture
def owner(db):
    return signed_in()


def hint_address():
    return f"/teams/{experiment(arm(2, [1]), status='running').teams.get().pk}/hint"


def test_every_route_that_takes_a_form_is_guarded(owner, monkeypatch):
    def still_at_work(key, take_over):
        raise receipts.Unfinished

    monkeypatch.setattr(receipts, "_claim", still_at_work)
    pages = [path for method, path in routes({}) if method == "POST" and "/api/" not in path]
    sent = {"csrfmiddlewaretoken": "x"}
    unguarded = {path for path in pages if owner.post(path, sent).status_code != 409}
    assert unguarded == HARMLESS_TO_REPEAT | {"/sign-in"}  # a link works only once by itself


def test_every_form_that_writes_is_sent_by_the_script_that_guards_it():
    """htmx would send a form with no key of its own, so it may send only what changes nothing."""
    for template in (ROOT / "templates").rglob("*.html"):
        text = template.read_text()
        for tag, inside in re.findall(r"(?s)(<form\b[^>]*>)(.*?)</form>", text):
            assert 'method="post"' not in tag or "{% csrf_token %}" in inside, (template.name, tag)
        for tag in re.findall(
            r"<[^<>]*\b(?:hx-(?:post|put|patch|delete)|formmethod)=[^<>]*>", text
        ):
            harmless = re.search(r"""name="edit"|"edit":|{% url '(estimate|analyze)' %}""", tag)
            assert harmless, (template.name, tag)
    assert resolve("/launch").func.unguarded == "edit"


def test_a_refusal_that_another_tab_has_yet_to_show_lets_nothing_happen_twice(owner):
    address = hint_address()
    owner.post(f"/experiments/{Experiment.objects.get().pk}/archive")
    answers = [owner.post(address, HINT) for _ in range(2)]
    assert Post.objects.count() == 1
    shown = owner.get(answers[0]["Location"]).text
    assert (shown.count("flash error"), shown.count("See post #1")) == (1, 1)


@pytest.mark.parametrize("key", ["form_key", "csrfmiddlewaretoken"])
def test_a_hint_that_is_sent_twice_is_posted_once_and_confirmed_once(owner, key):
    address, sent = hint_address(), {"title": "Try 7", key: "first"}
    first, second = owner.post(address, sent), owner.post(address, sent)
    assert Post.objects.count() == 1
    assert second["Location"] == first["Location"]
    assert owner.get(first["Location"]).text.count('?from=1#post-1">See post #1</a>') == 1
    assert "See post #1" in owner.post(address, sent, follow=True).text


def test_another_key_or_text_or_person_makes_another_hint(owner, admin_client):
    address = hint_address()
    for sent in (HINT, HINT | {"form_key": "second"}, HINT | {"body": "It is odd."}):
        owner.post(address, sent)
    admin_client.post(address, HINT)
    assert Post.objects.count() == 4


def test_an_extension_that_is_sent_twice_adds_once(owner):
    run = experiment(arm(1, [1]), status="running")
    for key in ("first", "first", "second"):
        owner.post(f"/experiments/{run.pk}/extend", {"time": "100", "form_key": key})
    assert run.arms.get().time_limit == 3_800


def test_a_launch_that_is_sent_twice_leads_to_one_run(owner, checking_worker):
    sent = {"problem": "circle-packing", "time_limit": "1m", "arms[0].team_size": "1"}
    led_to = {owner.post("/launch", sent | {"form_key": "first"})["Location"] for _ in range(2)}
    assert led_to == {f"/experiments/{Experiment.objects.get().pk}"}


def test_a_delete_that_is_sent_twice_leads_to_the_list_both_times(owner):
    address = f"/experiments/{experiment(arm(1, [1])).pk}/delete"
    for _ in range(2):
        assert "was deleted" in owner.post(address, {"form_key": "first"}, follow=True).text


def test_a_form_that_was_refused_is_tried_anew(owner):
    run = experiment(arm(1, [1]), status="running")
    address, sent = f"/experiments/{run.pk}/archive", {"form_key": "first"}
    assert "has not ended" in owner.post(address, sent, follow=True).text
    assert owner.post(f"/experiments/{run.pk}/extend", sent).status_code == 422
    assert owner.post("/experiments/0/pause", sent).status_code == 404
    assert not Receipt.objects.exists()
    end(Experiment.objects)
    assert "was archived" in owner.post(address, sent, follow=True).text


@pytest.mark.parametrize(
    ("address", "sent"), [("/account", {"token": "ci"}), ("/people", {"do": "add", "name": "ada"})]
)
def test_a_reload_shows_the_same_secret_which_no_table_reveals(owner, address, sent):
    pages = [owner.post(address, sent | {"form_key": "first"}) for _ in range(2)]
    [secret] = {re.search(r'class="secret">([^<]+)', page.text)[1] for page in pages}
    assert "no-store" in pages[1]["Cache-Control"]
    assert ApiToken.objects.count() == ("token" in sent)
    assert secret[-20:] not in str(list(Receipt.objects.values()))


def test_a_form_whose_view_failed_after_it_wrote_is_not_carried_out_again(db, monkeypatch):
    def post_and_fail(*given, post=posts.post_as_person):
        post(*given)
        raise RuntimeError

    monkeypatch.setattr(posts, "post_as_person", post_and_fail)
    client, address = signed_in(raise_request_exception=False), hint_address()
    client.post(address, HINT)
    again = client.post(address, HINT)
    assert (again.status_code, Post.objects.count()) == (500, 1)
    assert "not carried out a second time" in again.text


@pytest.mark.django_db(transaction=True)
def test_a_repeat_that_comes_while_the_first_is_at_work_waits_for_its_answer(monkeypatch):
    address, clients, waiting = hint_address(), [signed_in(), signed_in()], threading.Event()

    def post_once_the_other_waits(*given, post=posts.post_as_person):
        assert waiting.wait(30)
        return post(*given)

    def send(client):
        try:
            return client.post(address, HINT).status_code
        finally:
            connection.close()

    monkeypatch.setattr(posts, "post_as_person", post_once_the_other_waits)
    monkeypatch.setattr(receipts, "_pause", waiting.set)
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(send, clients)) == [302, 302]
    assert Post.objects.count() == 1


def test_a_key_whose_server_stopped_is_refused_until_its_receipt_is_dropped(db, monkeypatch):
    key = receipts.Key(1, "first")
    with receipts.claimed(key, atomic=False):
        Receipt.objects.update(seen_at=Receipt.objects.get().seen_at - 2 * receipts.LOST_AFTER)
    monkeypatch.setattr(receipts, "LONGEST_WAIT", 0)
    with pytest.raises(receipts.Unfinished), receipts.claimed(key, atomic=False):
        pass
    Receipt.objects.update(created_at=Receipt.objects.get().created_at - 2 * receipts.KEPT)
    with receipts.claimed(key, atomic=False) as claim:
        assert claim.outcome is None
