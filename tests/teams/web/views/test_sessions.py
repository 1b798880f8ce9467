import hashlib
import re

import pytest
from django.contrib.auth.models import User
from django.core import signing
from django.test import Client

from teams.actions import accounts

pytestmark = pytest.mark.django_db


@pytest.fixture
def link(admin_client):
    return admin_client.post("/people", {"do": "add", "name": "ada"}).context["link"]


def press_the_button(client, link):
    return client.post("/sign-in", {"key": link.partition("=")[2]})


def signed_in(client):
    return client.get("/account").status_code == 200


def test_a_preview_neither_signs_in_nor_uses_the_link_up(link):
    preview, person = Client(), Client()
    assert preview.head(link).status_code == 200
    assert "Sign in as ada" in preview.get(link).text
    assert not signed_in(preview)
    assert press_the_button(person, link).url == "/account"
    assert signed_in(person)


def test_a_link_works_once_and_then_says_how_to_get_another(link):
    press_the_button(Client(), link)
    late = Client()
    for page in (late.get(link), press_the_button(late, link)):
        assert page.status_code == 403
        assert "has been used" in page.text
        assert "pat people link" in page.text
    assert not signed_in(late)


def test_a_new_link_cancels_that_persons_old_one_and_nobody_elses(link, admin_client):
    other = admin_client.post("/people", {"do": "add", "name": "bob"}).context["link"]
    newer = admin_client.post("/people", {"do": "link", "name": "ada"}).context["link"]
    assert "newer" in Client().get(link).text
    statuses = [press_the_button(Client(), each).status_code for each in (link, newer, other)]
    assert statuses == [403, 302, 302]


def test_someone_signed_in_who_opens_a_spent_link_gets_on(link, client):
    press_the_button(client, link)
    assert client.get(link).url == press_the_button(client, link).url == "/"


def test_an_administrator_who_opens_an_invitation_is_told_whom_it_signs_out(link, admin_client):
    assert "signed in as <b>admin</b>" in admin_client.get(link).text


def test_opening_a_spent_link_does_not_count_as_guessing(link):
    press_the_button(Client(), link)
    statuses = {Client().get(link).status_code for _ in range(accounts.MAX_FAILURES + 1)}
    assert statuses == {403}


@pytest.mark.parametrize("ending", ["", "x"])
def test_a_links_page_tells_no_one_its_address_and_is_not_cached(link, client, ending):
    headers = client.get(link + ending).headers
    assert headers["Referrer-Policy"] == "strict-origin"
    assert "no-store" in headers["Cache-Control"]


def test_another_site_cannot_press_the_button(link):
    assert press_the_button(Client(enforce_csrf_checks=True), link).status_code == 403
    assert press_the_button(Client(), link).status_code == 302


def test_only_the_issued_key_signs_in_and_not_an_empty_changed_or_signed_one(link, client):
    owner = accounts.local_owner()
    accounts.save_person(accounts.Person(name="linkless"))
    mark = hashlib.sha256(owner.password.encode()).hexdigest()[:12]
    for key in (
        "",
        "\0",
        link.partition("=")[2][:-1],
        signing.dumps([owner.pk, mark], salt="sign-in"),
    ):
        client.get("/sign-in", {"key": key})
        assert client.post("/sign-in", {"key": key}).status_code == 403
    assert not signed_in(client)


def test_a_locked_person_gets_no_link_from_the_page(link, admin_client):
    admin_client.post("/people", {"do": "save", "name": "ada", "active": "false"})
    page = admin_client.post("/people", {"do": "link", "name": "ada"})
    assert (page.status_code, page.context["link"]) == (422, None)


@pytest.fixture
def with_password(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    User.objects.create_user("ada", password="a long enough one")
    return {"name": "ada", "password": "a long enough one"}


def asked_for(page):
    return dict(re.findall(r'name="(next)" value="(.*?)"', page.text))


def test_a_password_leads_to_the_page_that_was_refused_also_after_a_slip(client, with_password):
    refused = client.get("/experiments/3/digest?since=9h")
    slip = client.post("/sign-in", asked_for(refused) | with_password | {"password": "wrong"})
    answer = client.post("/sign-in", asked_for(slip) | with_password)
    assert answer.url == "/experiments/3/digest?since=9h"


def test_a_refused_form_and_an_address_with_no_page_are_not_gone_back_to(client):
    assert asked_for(client.post("/experiments/3/stop")) == asked_for(client.get("/nowhere")) == {}


def test_signing_in_never_leads_to_another_site(client, with_password):
    others = ("https://example.org/", "//example.org", "///example.org", "/\\example.org")
    for address in (*others, "/\t/example.org", "javascript:0", "sign-out", "/" + "a" * 20_000):
        assert client.post("/sign-in", with_password | {"next": address}).url == "/", address
