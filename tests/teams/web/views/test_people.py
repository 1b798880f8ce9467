import hashlib
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from teams.actions import accounts
from teams.models import ApiToken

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
