import hashlib
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from teams.actions import accounts
from teams.models import Account, ApiToken

pytestmark = pytest.mark.django_db


def call(token):
    return Client().get("/api/experiments", headers={"Authorization": f"Bearer {token}"})


def test_a_token_works_for_its_life_and_then_says_that_it_expired(admin_client, monkeypatch):
    page = admin_client.post("/account", {"token": "ci", "expires": "2d"})
    assert "expires <time" in page.text
    token, start = page.context["token"], timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: start + timedelta(hours=47))
    assert call(token).status_code == 200

    monkeypatch.setattr(timezone, "now", lambda: start + timedelta(hours=48))
    refusal = call(token)
    assert (refusal.status_code, refusal["WWW-Authenticate"]) == (401, "Bearer")
    assert "expired" in refusal.json()["detail"]
    assert "expired <time" in admin_client.get("/account").text


def test_a_token_that_is_only_a_digest_and_a_person_never_expires(admin_user, monkeypatch):
    ApiToken.objects.create(user=admin_user, digest=hashlib.sha256(b"pat_stored").hexdigest())
    later = timezone.now() + timedelta(days=4000)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert call("pat_stored").status_code == 200


def test_a_wrong_life_makes_no_token_and_keeps_what_was_typed(admin_client):
    page = admin_client.post("/account", {"token": "nightly", "expires": "2 years"})
    assert page.status_code == 422
    assert "366 days, such as" in page.text
    assert 'value="nightly"' in page.text
    assert "password was not changed" not in page.text
    assert not ApiToken.objects.exists()


def test_only_an_administrator_sees_and_revokes_the_tokens_of_others(admin_client, client):
    ada, bob = (accounts.save_person(accounts.Person(name=name)) for name in ("ada", "bob"))
    token = accounts.issue_token(ada, "nightly")
    revoke = f"/account/tokens/{ada.api_tokens.get().pk}/revoke"
    client.force_login(bob)
    assert "nightly" not in client.get("/account").text
    client.post(revoke)
    assert call(token).status_code == 200

    assert "nightly" in admin_client.get("/account").text
    admin_client.post(revoke)
    assert call(token).status_code == 401
    assert "revoked" in call(token).json()["detail"]


ROW = {"name": "ada", "role": "member", "quota": "", "active": "true"}
ROW |= {f"shown_{name}": ROW[name] for name in ("role", "quota", "active")}


def test_a_new_link_is_not_made_if_the_edits_beside_it_are_refused(admin_client):
    ada = accounts.save_person(accounts.Person(name="ada"))
    page = admin_client.post("/people", ROW | {"do": "link", "quota": "lots"})
    assert (page.status_code, page.context["link"]) == (422, None)
    assert not Account.objects.get(user=ada).link_digest


@pytest.mark.parametrize("do", ["link", "save"])
def test_an_old_page_neither_unlocks_a_person_nor_gives_them_a_link(admin_client, do):
    ada = accounts.save_person(accounts.Person(name="ada", role="viewer", quota=5, active=False))
    page = admin_client.post("/people", ROW | {"do": do}, follow=True)
    assert ("ada is locked" in page.text) == (do == "link")
    account = Account.objects.get(user=ada)
    assert (account.user.is_active, account.launches, account.quota) == (False, False, 5)
    assert not account.link_digest


def test_a_person_is_unlocked_and_given_a_link_by_one_press(admin_client):
    accounts.save_person(accounts.Person(name="ada", active=False))
    page = admin_client.post("/people", ROW | {"do": "link", "shown_active": "false"})
    assert "Sign in as ada" in Client().get(page.context["link"]).text


def test_the_link_of_a_locked_person_says_that_it_does_not_work(admin_client):
    link = accounts.issue_link(accounts.save_person(accounts.Person(name="ada")))
    accounts.save_person(accounts.Person(name="ada", active=False))
    for visitor in (Client(), admin_client):
        assert "its account was locked" in visitor.get(link, follow=True).text
