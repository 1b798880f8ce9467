import pytest

from teams.actions import accounts
from teams.models import ApiToken
from teams.queries import people
from tests.support.stack import Stack


@pytest.fixture
def pat(transactional_db, servers, tmp_path):
    return Stack(tmp_path, DATABASE_URL=servers.database_url, REDIS_URL=servers.redis_url).pat


@pytest.mark.heavy
def test_a_token_is_named_given_a_life_listed_and_revoked(pat):
    ada = accounts.save_person(accounts.Person(name="ada"))
    kept = accounts.issue_token(ada, "two\nlines\x1b[2J")
    (token,) = pat("token", "--name", "ci", "--expires", "30d").stdout.splitlines()
    assert people.user_of_token(token) == accounts.local_owner()
    row = ApiToken.objects.get(name="ci")
    assert (row.expires_at - row.created_at).total_seconds() == pytest.approx(30 * 86400, abs=60)

    listed = pat("token", "--list").stdout
    _, adas, owners = (line.split() for line in listed.splitlines())
    assert (adas[1], adas[-1]) == ("ada", "never")
    assert owners[:3] == [str(row.pk), "owner", "ci"]
    assert f"{row.expires_at:%Y-%m-%d}" in owners
    assert token not in listed
    assert "\x1b" not in listed
    assert "owner" not in pat("token", "--list", "--user", "ada").stdout

    assert pat("token", "--revoke", row.pk).returncode == 0
    assert (people.user_of_token(token), people.user_of_token(kept)) == (None, ada)
    again = pat("token", "--revoke", row.pk)
    assert again.returncode == 2
    assert "--list" in again.stderr


@pytest.mark.parametrize(
    "words", [("--expires", ""), ("--list", "--revoke", "1"), ("--list", "--expires", "1d")]
)
def test_options_that_make_no_sense_make_no_token(pat, words):
    done = pat("token", *words)
    assert (done.returncode, done.stdout) == (2, "")
    assert words[0].strip("-") in done.stderr
    assert not ApiToken.objects.exists()
