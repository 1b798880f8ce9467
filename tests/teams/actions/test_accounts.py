from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection
from django.utils import timezone

from inputs.faults import InputError
from inputs.schemas import validate
from teams.actions import accounts
from teams.models import Account
from teams.queries import people


@pytest.fixture
def ada(db):
    return accounts.save_person(accounts.Person(name="ada"))


def new_key(user):
    return accounts.issue_link(user).partition("=")[2]


def test_unlocking_a_person_revives_no_token_or_link(ada):
    token, key = accounts.issue_token(ada), new_key(ada)
    assert people.user_of_token(token) == people.user_of_link(key) == ada
    for active in (False, True):
        accounts.save_person(accounts.Person(name="ada", active=active))
    assert people.user_of_token(token) is None
    with pytest.raises(people.UnknownLink):
        accounts.use_link(key)


@pytest.mark.parametrize("issue", ["issue_link", "issue_token"])
def test_a_locked_person_is_given_nothing_that_unlocking_would_bring_to_life(ada, issue):
    accounts.save_person(accounts.Person(name="ada", active=False))
    with pytest.raises(InputError, match="ada is locked"):
        getattr(accounts, issue)(ada)


def test_setting_a_password_cancels_the_link_and_changing_a_quota_does_not(ada):
    key = new_key(ada)
    accounts.save_person(accounts.Person(name="ada", quota=5))
    assert people.user_of_link(key) == ada
    accounts.set_password(ada, "a long enough one")
    with pytest.raises(people.UnknownLink):
        accounts.use_link(key)


def test_nothing_that_is_stored_of_a_link_signs_in(ada):
    key = new_key(ada)
    for value in Account.objects.values_list().get():
        assert key not in str(value)
        with pytest.raises(people.UnknownLink):
            accounts.use_link(str(value))


def test_the_owners_link_lasts_an_hour_and_an_invitation_three_days(ada, monkeypatch):
    owners, adas = new_key(accounts.local_owner()), new_key(ada)
    start = timezone.now()
    for key, life in ((owners, timedelta(hours=1)), (adas, timedelta(days=3))):
        monkeypatch.setattr(timezone, "now", lambda life=life: start + life * 0.99)
        assert people.user_of_link(key)
        monkeypatch.setattr(timezone, "now", lambda life=life: start + life)
        with pytest.raises(people.BadLink, match="expired"):
            accounts.use_link(key)


def test_of_many_who_use_a_link_at_once_one_gets_in(transactional_db):
    together = Barrier(6)

    def use(key):
        try:
            connection.ensure_connection()
            together.wait(30)
            return bool(accounts.use_link(key))
        except people.BadLink:
            return False
        finally:
            connection.close()

    with ThreadPoolExecutor(together.parties) as pool:
        for _ in range(10):
            assert sum(pool.map(use, [new_key(accounts.local_owner())] * together.parties)) == 1


@pytest.mark.parametrize("life", ["", "soon", "1y", "0", "-1d", "367d"])
def test_a_wrong_life_for_a_token_is_answered_with_an_example_and_the_limit(life):
    with pytest.raises(InputError, match=r'expires: .*366 days.*"30d"'):
        validate(accounts.TokenTerms, {"expires": life})
