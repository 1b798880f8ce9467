from contextlib import ExitStack

import pytest
from django.conf import settings
from django.test import Client
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from teams.actions import accounts
from teams.actions.messages import events, posts
from tests.support.records import arm, experiment

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def cookie(stack):
    client = Client()
    client.force_login(accounts.local_owner())
    return f"{settings.SESSION_COOKIE_NAME}={client.session.session_key}"


def open_socket(stack, cookie, origin, path="/ws/teams/1"):
    address = stack.url.replace("http", "ws") + path
    return connect(address, origin=origin, additional_headers={"Cookie": cookie}, proxy=None)


def test_a_socket_needs_the_session_and_the_whole_origin(stack, cookie):
    other_origins = [
        None,
        "null",
        stack.url.replace("http", "https"),
        stack.url.replace("127.0.0.1", "localhost"),
        "http://127.0.0.1:1",
        "http://127.0.0.1",
    ]
    attempts = [(cookie, origin) for origin in other_origins]
    attempts += [("", stack.url), (cookie + "x", stack.url), (cookie, stack.url, "/ws/other")]
    for attempt in attempts:
        with pytest.raises(InvalidStatus, match="403"), open_socket(stack, *attempt):
            pass


def test_a_socket_hears_only_its_own_subject_and_outlasts_15_quiet_seconds(stack, cookie):
    with open_socket(stack, cookie, stack.url) as socket:
        events.changed(events.group("team", 2), events.group("agent", 1))
        with pytest.raises(TimeoutError):
            socket.recv(timeout=15)
        events.changed(events.group("team", 1))
        assert socket.recv(timeout=60) == "changed"


def test_a_crowd_is_sent_each_post_and_asked_to_fetch_less(stack, cookie):
    team = experiment(arm(2, [None]), status="running").teams.get()
    with ExitStack() as pages:
        for _ in range(25):
            socket = pages.enter_context(
                open_socket(stack, cookie, stack.url, f"/ws/teams/{team.pk}")
            )
        posts.post_as_person(team, accounts.local_owner(), "<b>Try</b>", "")
        heard = []
        while not ("changed" in heard and any("&lt;b&gt;Try" in each for each in heard)):
            heard.append(socket.recv(timeout=60))
    assert "rest 300" in heard


def test_a_socket_closes_once_its_reader_is_locked(stack):
    client = Client()
    client.force_login(accounts.save_person(accounts.Person(name="ada")))
    cookie = f"{settings.SESSION_COOKIE_NAME}={client.session.session_key}"
    with open_socket(stack, cookie, stack.url, "/ws/teams/999") as socket:
        accounts.save_person(accounts.Person(name="ada", active=False))
        with pytest.raises(ConnectionClosed):
            socket.recv(timeout=90)
